// Runs of values go through a loop that the compiler vectorises. Only a run with a mismatch, or with a value that is
// not finite, is gone through again one element at a time.

#include "core/analysis/audit/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/analysis/compare/clusters.h"
#include "core/base/arithmetic.h"
#include "core/base/wide_vectors.h"
#include "core/values/value_decoder.h"

namespace layoutscope::auditing {
namespace {

constexpr std::int64_t kRun = 256;
constexpr std::int64_t kMostLocated = std::int64_t{1} << 22;
constexpr std::size_t kMostExamples = 32;
/// An importance matrix lets the quantiser clip so many values of a run, by so many times their bound.
constexpr std::int64_t kMostClipped = 24;
constexpr double kFarthestClipped = 24;

struct Tally {
    Check check;
    std::vector<std::int64_t> wrongSlots;
};

template <typename T>
struct Chunk {
    std::int64_t firstSlot = 0;
    std::span<T> reference;
    std::span<T> other;
    std::span<float> bounds;
    bool mixesSigns = false;  ///< Of int64 and uint64, whose bits mean the same only below 2^63.

    [[nodiscard]] bool isExactAt(std::int64_t i) const {
        return reference[i] == other[i] && !(mixesSigns && other[i] < 0);
    }
};

/// False, with nothing added, unless all values are finite and agree.
template <typename T>
LAYOUTSCOPE_WIDE_VECTORS bool addQuickly(const Chunk<T>& chunk, std::int64_t begin, std::int64_t end,
                                         Tolerance tolerance, Check& check) {
    const T* reference = chunk.reference.data();
    const T* other = chunk.other.data();
    const float* bounds = chunk.bounds.data();
    const auto relative = static_cast<T>(tolerance.relative);
    T excess = -1;
    T largest = 0;
    T errors = 0;
    T values = 0;
#pragma omp simd reduction(max : excess, largest) reduction(+ : errors, values)
    for (std::int64_t i = begin; i < end; ++i) {
        const T error = std::abs(other[i] - reference[i]);
        const T beyond = error - (bounds[i] + relative * std::abs(reference[i]));
        excess = excess > beyond ? excess : beyond;
        largest = largest > error ? largest : error;
        errors += error * error;
        values += reference[i] * reference[i];
    }
    if (!std::isfinite(errors + values) || excess > 0) return false;
    check.maxAbsError = std::max<double>(check.maxAbsError, largest);
    check.squaredError += errors;
    check.squaredReference += values;
    return true;
}

template <typename T>
void addSlowly(const Chunk<T>& chunk, std::int64_t begin, std::int64_t end, Tolerance tolerance, bool clips,
               Tally& tally) {
    Check& check = tally.check;
    const std::size_t before = tally.wrongSlots.size();
    for (std::int64_t i = begin; i < end; ++i) {
        const auto reference = static_cast<double>(chunk.reference[i]);
        const auto other = static_cast<double>(chunk.other[i]);
        const double error = std::abs(other - reference);
        if (std::isfinite(error)) {
            check.maxAbsError = std::max(check.maxAbsError, error);
            check.squaredError += error * error;
            check.squaredReference += reference * reference;
        }
        tolerance.absolute = chunk.bounds[i];
        if (std::is_integral_v<T> ? chunk.isExactAt(i) : tolerance.admits(reference, other)) continue;
        tally.wrongSlots.push_back(chunk.firstSlot + i);
        clips = clips && error <= kFarthestClipped * chunk.bounds[i];
    }
    if (clips && std::cmp_less_equal(tally.wrongSlots.size() - before, kMostClipped)) tally.wrongSlots.resize(before);
}

/// Turns one row's levels into the reference's units, by least squares. A row that is unrelated to the reference gets
/// a scale near zero, and so is allowed next to no error; one that no scale suits stays as it is.
template <typename T>
void fitScale(std::span<const T> reference, std::span<T> levels, std::span<float> bounds, DType dtype) {
    const auto mean = [&](std::span<const T> values) {
        return isFloat(dtype) ? 0 : std::reduce(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    };
    const double referenceMean = mean(reference);
    const double levelMean = mean(levels);
    double products = 0;
    double squares = 0;
    for (std::size_t i = 0; i < levels.size(); ++i) {
        products += (reference[i] - referenceMean) * (levels[i] - levelMean);
        squares += (levels[i] - levelMean) * (levels[i] - levelMean);
    }
    if (squares == 0 && levelMean != 0) std::ranges::fill(levels, static_cast<T>(referenceMean));
    if (!(products > 0)) return;
    const double scale = products / squares;
    const Spacing spacing(dtype);
    for (std::size_t i = 0; i < levels.size(); ++i) {
        // Half a step for the rounding, and as much again for the fit.
        bounds[i] = static_cast<float>(
            scale * (spacing.at(levels[i]) + std::abs(levels[i] - levelMean) * (isFloat(dtype) ? 0.03 : 0.002)));
        levels[i] = static_cast<T>((levels[i] - levelMean) * scale + referenceMean);
    }
}

class Pass {
public:
    Pass(const Operand& reference, const Layout& layout, const Operand& other, const Passage& passage)
        : m_reference(reference), m_layout(layout), m_other(other), m_passage(passage), m_cells(other.shape()) {
        if (!passage.through && !passage.fitsScales) m_tolerance = castTolerance(reference, other);
        // A short row would fit any scale.
        constexpr std::int64_t kShortestRow = 16;
        if (passage.fitsScales) m_unit = m_cells.columns >= kShortestRow ? m_cells.columns : other.count();
    }

    Check run(const PassControl& control) const {
        const DType dtype = m_other.dtype();
        const bool narrow = fitsFloat32(m_reference.dtype()) && fitsFloat32(dtype);
        const bool longIntegers = isWideInteger(m_reference.dtype()) && isWideInteger(dtype);
        Check total{.slots = m_other.count()};
        Clusters clusters(m_other.shape(), axisNames());
        const auto summarise = [&](SlotRange range) {
            const SlotRange slots{std::min(roundUp(range.begin, m_unit), total.slots),
                                  std::min(roundUp(range.end, m_unit), total.slots)};
            return [&, tally = narrow         ? tallyOf<float>(slots, DType::Float32)
                               : longIntegers ? tallyOf<std::int64_t>(slots, dtype)
                                              : tallyOf<double>(slots, DType::Float64)] {
                merge(tally, total);
                if (total.mismatched <= kMostLocated) clusters.add(tally.wrongSlots);
            };
        };
        reduceChunks(total.slots, summarise, control);
        if (total.mismatched <= kMostLocated) total.where = clusters.text();
        return total;
    }

private:
    [[nodiscard]] std::vector<std::string> axisNames() const {
        if (m_other.shape().size() == 2) return {"h", "w"};
        std::vector<std::string> names(m_other.shape().size());
        for (std::size_t axis = 0; axis < names.size(); ++axis) names[axis] = fmt::format("axis {}", axis);
        return names;
    }

    static void merge(const Tally& tally, Check& total) {
        total.mismatched += std::ssize(tally.wrongSlots);
        total.zeroed += tally.check.zeroed;
        total.notFinite += tally.check.notFinite;
        total.maxAbsError = std::max(total.maxAbsError, tally.check.maxAbsError);
        total.squaredError += tally.check.squaredError;
        total.squaredReference += tally.check.squaredReference;
        total.wrongCells |= tally.check.wrongCells;
        const std::size_t stride = 1 + tally.wrongSlots.size() / kMostExamples;
        for (std::size_t i = 0; i < tally.wrongSlots.size() && total.examples.size() < kMostExamples; i += stride) {
            total.examples.push_back(tally.wrongSlots[i]);
        }
    }

    template <typename T>
    [[nodiscard]] Chunk<T> read(SlotRange slots, DType dtype, std::vector<T>& values,
                                std::vector<float>& bounds) const {
        const auto count = static_cast<std::size_t>(slots.size());
        values.resize(std::max(values.size(), 2 * count));
        bounds.assign(count, static_cast<float>(m_tolerance.absolute));
        const Chunk<T> chunk{slots.begin,
                             {values.data(), count},
                             {values.data() + count, count},
                             bounds,
                             m_reference.dtype() != m_other.dtype()};
        if (m_passage.through) {
            std::vector<std::byte> rounded(bytesFor(*m_passage.through, slots.size()));
            m_reference.read(m_layout, slots, *m_passage.through, rounded, bounds.data());
            const ValueDecoder decoder(*m_passage.through);
            for (std::int64_t i = 0; i < slots.size(); ++i)
                chunk.reference[i] = static_cast<T>(decoder(rounded.data(), i));
        } else {
            m_reference.read(m_layout, slots, dtype, std::as_writable_bytes(chunk.reference), bounds.data());
        }
        m_other.read(m_other.plain(), slots, dtype, std::as_writable_bytes(chunk.other), bounds.data());
        return chunk;
    }

    template <typename T>
    [[nodiscard]] Tally tallyOf(SlotRange slots, DType dtype) const {
        Tally tally;
        if (slots.size() == 0) return tally;
        // Kept between chunks. They are taken for the while, since a thread that waits may start on another chunk.
        thread_local std::pair<std::vector<T>, std::vector<float>> spare;
        auto scratch = std::move(spare);
        const Chunk<T> chunk = read(slots, dtype, scratch.first, scratch.second);
        for (std::int64_t begin = 0; m_passage.fitsScales && begin < slots.size(); begin += m_unit) {
            fitScale<T>(chunk.reference.subspan(begin, m_unit), chunk.other.subspan(begin, m_unit),
                        chunk.bounds.subspan(begin, m_unit), m_other.dtype());
        }
        const auto passes = [&](std::int64_t begin, std::int64_t end) {
            if constexpr (std::is_integral_v<T>) {
                return false;
            } else {
                return addQuickly(chunk, begin, end, m_tolerance, tally.check);
            }
        };
        const bool allPass = passes(0, slots.size());
        for (std::int64_t begin = 0; !allPass && begin < slots.size(); begin += kRun) {
            const std::int64_t end = std::min(begin + kRun, slots.size());
            if (passes(begin, end)) continue;
            addSlowly(chunk, begin, end, m_tolerance, m_reference.isWeighted() || m_other.isWeighted(), tally);
        }
        for (const std::int64_t slot : tally.wrongSlots) {
            const auto value = static_cast<double>(chunk.other[slot - slots.begin]);
            tally.check.zeroed += value == 0 ? 1 : 0;
            tally.check.notFinite += std::isfinite(value) ? 0 : 1;
            tally.check.wrongCells.set(m_cells.cellAt(slot));
        }
        spare = std::move(scratch);
        return tally;
    }

    const Operand& m_reference;
    const Layout& m_layout;
    const Operand& m_other;
    Passage m_passage;
    Cells m_cells;
    Tolerance m_tolerance;
    std::int64_t m_unit = 1;  ///< Slots that stay in one chunk.
};

}  // namespace

Cells::Cells(const Shape& shape) {
    const std::int64_t count = std::max<std::int64_t>(elementCount(shape), 1);
    const auto first = std::ranges::find_if(shape, [](std::int64_t extent) { return extent > 1; });
    rows = first == shape.end() || *first >= count ? 1 : *first;
    columns = count / rows;
    height = static_cast<int>(std::min<std::int64_t>(rows, kSide));
    width = static_cast<int>(std::min<std::int64_t>(columns, kSide));
}

int Cells::cellAt(std::int64_t position) const {
    return static_cast<int>(position / columns * height / rows * width + position % columns * width / columns);
}

std::int64_t Cells::positionOf(int cell) const {
    return ceilDiv(cell / width * rows, height) * columns + ceilDiv(cell % width * columns, width);
}

double Check::relativeError() const {
    if (squaredError == 0) return 0;
    const double ratio = squaredError / squaredReference;
    return std::isfinite(ratio) ? std::sqrt(ratio) : 1;
}

Check checkAll(const Operand& reference, const Layout& layout, const Operand& other, const Passage& passage,
               const PassControl& control) {
    return Pass(reference, layout, other, passage).run(control);
}

Tolerance castTolerance(const Operand& reference, const Operand& other) {
    const DType from = reference.dtype();
    const DType to = other.dtype();
    const auto lastPlace = [](DType dtype) {
        return isFloat(dtype) ? std::ldexp(1.0, -formatOf(dtype).fractionBits) : 0;
    };
    if (reference.isQuantized() || other.isQuantized()) {
        // A block's own numbers are float16, and its source may have been rounded apart from this copy.
        return {.relative = lastPlace(DType::Float16) + std::max(lastPlace(from), lastPlace(to)) / 2};
    }
    if (from == to || !isFloat(to)) return {};
    const bool loses = isFloat(from) ? lastPlace(to) > lastPlace(from) : bitsOf(from) > formatOf(to).fractionBits;
    const double least = Spacing(to).at(0);
    // A whole last place of an 8-bit float would hide real faults, and nothing truncates to one.
    const double share = bitsOf(to) > 8 ? 1 : 0.51;
    return {.relative = loses ? share * lastPlace(to) : 0, .absolute = least > Spacing(from).at(0) ? share * least : 0};
}

}  // namespace layoutscope::auditing
