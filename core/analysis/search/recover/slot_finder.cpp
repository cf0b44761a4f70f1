#include "core/analysis/search/recover/slot_finder.h"

#include <bit>

#include "core/base/wide_vectors.h"
#include "core/convert/when_read.h"
#include "core/values/in_place.h"

namespace layoutscope::search {
namespace {

constexpr std::int64_t kDensitySample = 1 << 15;  ///< Slots drawn to estimate how rare a value is.
constexpr std::int64_t kBlockSlots = 32;          ///< Slots tested at once, with no branch.
constexpr std::int64_t kRangeWork = 200;          ///< Charged to the budget for making a range.
constexpr std::int64_t kFoundWork = 24;           ///< Charged for each slot that a search returns.
constexpr double kDominantShare = 0.2;            ///< A value that fills more of the reference than this is `common`.
constexpr float kCommonBits = 0.5F;               ///< The most evidence that a match on such a value gives.
constexpr float kInfinity = std::numeric_limits<float>::infinity();

Tensor asFloatsIfSmall(const SlotValues& slots, const std::stop_token& stop) {
    Tensor flat(slots.array({slots.count()}));
    if (valuesInPlace<float>(flat) != nullptr || bytesFor(DType::Float32, slots.count()) > 2 * kMostHeldBytes)
        return flat;
    return Converter("cpu").convert({.source = flat, .layout = flat.layout(), .dtype = DType::Float32}, stop).tensor;
}

/// `values` starts with the slot `begin`.
LAYOUTSCOPE_WIDE_VECTORS void appendMatches(const float* values, std::int64_t begin, std::int64_t end,
                                            const ValueRange range, std::vector<std::int64_t>& slots) {
    static constexpr auto kBits = [] {
        std::array<std::uint32_t, kBlockSlots> bits{};
        for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = std::uint32_t{1} << i;
        return bits;
    }();
    for (; begin + kBlockSlots <= end; begin += kBlockSlots, values += kBlockSlots) {
        // A loop of fixed length with no branch, which the compiler turns into vector code.
        std::uint32_t hits = 0;
        for (int i = 0; i < kBlockSlots; ++i)
            hits |= kBits[i] & -static_cast<std::uint32_t>(values[i] >= range.least) &
                    -static_cast<std::uint32_t>(values[i] <= range.most);
        for (; hits != 0; hits &= hits - 1) slots.push_back(begin + std::countr_zero(hits));
    }
    for (; begin < end; ++begin) {
        if (range.matches(*values++)) slots.push_back(begin);
    }
}

}  // namespace

SlotFinder::SlotFinder(const SearchInput& input, const ByteReading& reading)
    : m_input(input),
      m_reading(reading),
      m_slots(input.slots(reading)),
      m_floats(asFloatsIfSmall(m_slots, input.control.stop)),
      m_values(valuesInPlace<float>(m_floats)),
      m_sorted(sortedSample(m_slots, kDensitySample)),
      m_model(reading.dtype, {}, input.sample) {}

void SlotFinder::startAttempt(const Rescale& rescale, double looseness, std::int64_t budget) {
    m_model = ValueModel(m_reading.dtype, rescale, m_input.sample);
    m_model.truncates = true;
    m_model.noise.level = looseness;
    m_budget = budget;
}

ValueRange SlotFinder::rangeFor(std::int64_t position) {
    spend(kRangeWork);
    const double reference = m_input.referenceValues[position];
    const double wanted = m_model.expected(reference);
    if (std::isnan(wanted)) return {.least = -kInfinity, .most = kInfinity, .common = true};
    const double held = std::clamp(wanted, m_model.lowest, m_model.highest);
    const bool whole = !isFloat(m_reading.dtype) && m_model.rescale == Rescale{} && wanted == std::trunc(wanted);
    const double reach =
        m_model.limitAt(held, held) - (whole ? 1 : 0) + std::abs(held) * std::numeric_limits<float>::epsilon();
    ValueRange range{.least = wanted < held ? -kInfinity : static_cast<float>(held - reach),
                     .most = wanted > held ? kInfinity : static_cast<float>(held + reach),
                     .common = reference == m_input.sample.mode && m_input.sample.modeShare > kDominantShare};
    const auto within =
        std::ranges::upper_bound(m_sorted, range.most) - std::ranges::lower_bound(m_sorted, range.least);
    const double share =
        std::max(static_cast<double>(within), 0.5) / static_cast<double>(std::min(size(), kDensitySample));
    range.bits = std::isinf(range.least) || std::isinf(range.most) ? 1 : static_cast<float>(-std::log2(share));
    if (range.common) range.bits = std::min(range.bits, kCommonBits);
    return range;
}

void SlotFinder::find(const ValueRange& range, std::int64_t begin, std::int64_t end, std::vector<std::int64_t>& slots) {
    begin = std::max<std::int64_t>(begin, 0);
    end = std::min(end, size());
    const std::size_t before = slots.size();
    for (std::int64_t at = begin; at < end;) {
        const std::span<const float> values = stretchFrom(at, end);
        appendMatches(values.data(), at, at + std::ssize(values), range, slots);
        at += std::ssize(values);
    }
    spend(std::max<std::int64_t>(end - begin, 0) / 2 + kFoundWork * static_cast<std::int64_t>(slots.size() - before));
}

bool SlotFinder::isUniform(std::int64_t begin, std::int64_t end) const {
    if (end <= begin) return true;
    const float first = (*this)[begin];
    if (end - begin == 1) return first == 0 || std::isnan(first);
    for (std::int64_t at = begin; at < end;) {
        const std::span<const float> values = stretchFrom(at, end);
        if (!std::ranges::all_of(values, [&](float value) { return Tolerance{}.admits(first, value); })) return false;
        at += std::ssize(values);
    }
    return true;
}

std::span<const float> SlotFinder::stretchFrom(std::int64_t begin, std::int64_t end) const {
    if (m_values != nullptr) return {m_values + begin, m_values + end};
    m_stretch.resize(std::min(end - begin, kChunkElems));
    m_floats.readUnchecked({begin, begin + std::ssize(m_stretch)}, m_stretch.data());
    return m_stretch;
}

std::int64_t SlotFinder::budget() const {
    m_input.throwIfStopped();
    return m_budget;
}

}  // namespace layoutscope::search
