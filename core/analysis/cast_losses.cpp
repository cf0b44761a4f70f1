#include "core/analysis/cast_losses.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/base/wide_vectors.h"
#include "core/tensor/scalar_cast.h"

namespace layoutscope {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

/// The largest finite magnitude that `holds`, or zero. @pre It holds for all smaller ones too.
template <typename Predicate>
double largestWhere(const Predicate& holds) {
    std::uint64_t low = 0;
    for (auto high = std::bit_cast<std::uint64_t>(kInfinite); high - low > 1;) {
        const std::uint64_t middle = low + (high - low) / 2;
        (holds(std::bit_cast<double>(middle)) ? low : high) = middle;
    }
    return std::bit_cast<double>(low);
}

/// Whether `value` is in the range of `dtype` once it is rounded.
bool roundsIntoRange(double value, DType dtype, Rounding rounding) {
    const NumberFormat format = formatOf(dtype);
    if (dtype == DType::Bool) return true;
    if (isFloat(dtype)) {
        return format.specials == Specials::None ? std::abs(value) <= valueOf(highestBits(dtype), dtype)
                                                 : std::isfinite(valueOf(encode(fromDouble(value), format, {}), dtype));
    }
    const double whole = rounding.nearestInteger ? std::nearbyint(value) : std::trunc(value);
    const double pastHighest = std::ldexp(1.0, format.bits - (format.kind == NumberKind::Signed ? 1 : 0));
    return whole >= valueOf(lowestBits(dtype), dtype) && whole < pastHighest;
}

/// The largest T that is no more than `limit`.
template <typename T>
T atMost(double limit) {
    const auto nearest =
        static_cast<T>(std::clamp<double>(limit, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()));
    return nearest > limit ? std::nextafter(nearest, std::numeric_limits<T>::lowest()) : nearest;
}

/// `isLost` has no branches, so that the count vectorises.
template <typename T, typename Predicate>
LAYOUTSCOPE_WIDEST_VECTORS Loss lossAmong(std::span<const T> values, std::int64_t firstPosition,
                                          const Predicate& isLost) {
    // As wide as the values, so that the lanes match. SSE2 cannot select 64-bit integers by comparing doubles.
    using Count = std::conditional_t<std::is_same_v<T, float>, std::int32_t, T>;
    Count count = 0;
#pragma omp simd reduction(+ : count)
    for (std::size_t i = 0; i < values.size(); ++i) count += isLost(values[i]) ? Count{1} : Count{0};
    if (count == 0) return {};
    return {static_cast<std::int64_t>(count), firstPosition + (std::ranges::find_if(values, isLost) - values.begin())};
}

}  // namespace

void CastLosses::merge(const CastLosses& later) {
    for (const auto kind : {&CastLosses::overflowed, &CastLosses::clamped, &CastLosses::flushed, &CastLosses::lostNan,
                            &CastLosses::newNan}) {
        Loss& total = this->*kind;
        if (total.count == 0) total.firstPosition = (later.*kind).firstPosition;
        total.count += (later.*kind).count;
    }
}

LossCounter::LossCounter(DType from, DType to, const CastOptions& cast)
    : m_intended(RunDecoder::ofIntended(from, cast)),
      m_comparesBits(from == DType::UInt64 && to == DType::Int64 && !cast.rescale) {
    const ScalarCast scalar = makeScalarCast(from, to, cast);
    const auto fits = [&](double value) { return roundsIntoRange(value, to, scalar.rounding); };
    const auto result = [&](double value) {
        const Rounding unwrapped{.saturate = cast.saturate, .nearestInteger = scalar.rounding.nearestInteger};
        return valueOf(encode(fromDouble(value), scalar.to, unwrapped), to);
    };
    m_highest = largestWhere(fits);
    m_lowest =
        fits(0) ? -largestWhere([&](double size) { return fits(-size); }) : std::numeric_limits<double>::denorm_min();
    m_largestFlushed = largestWhere([&](double size) { return result(size) == 0; });
    m_keepsInfinity = to == DType::Bool || std::isinf(result(kInfinite));
    m_keepsNan = std::isnan(result(kNotANumber));
    m_overflowsToNan = std::isnan(result(kInfinite));
    m_clamps = std::isfinite(result(kInfinite)) && (isFloat(to) || !scalar.rounding.wrap);

    const double smallest = std::min(valueOf(1, from), valueOf(0, from) > 0 ? valueOf(0, from) : kInfinite);
    const bool holdsAll = fits(valueOf(lowestBits(from), from)) && fits(valueOf(highestBits(from), from)) &&
                          smallest > m_largestFlushed && (m_keepsNan || scalar.from.specials == Specials::None) &&
                          (m_keepsInfinity || scalar.from.specials != Specials::Ieee);
    m_canLose = !scalar.copiesBits && (scalar.rescales || !holdsAll);
}

template <typename T>
CastLosses LossCounter::countIn(std::span<const T> values, std::int64_t firstPosition) const {
    CastLosses losses;
    Loss& outside = m_clamps ? losses.clamped : losses.overflowed;
    if constexpr (std::is_integral_v<T>) {
        outside = lossAmong(values, firstPosition, [](T value) { return value >> 63 != 0; });
    } else {
        const T lowest = -atMost<T>(-m_lowest);
        const T highest = atMost<T>(m_highest);
        const T flushed = atMost<T>(m_largestFlushed);
        const T largestLost = m_keepsInfinity ? std::numeric_limits<T>::max() : std::numeric_limits<T>::infinity();
        // NOLINTBEGIN(readability-implicit-bool-conversion): && and || would branch.
        outside = lossAmong(values, firstPosition, [=](T value) -> bool {
            return ((value < lowest) | (value > highest)) & (std::abs(value) <= largestLost);
        });
        losses.flushed = lossAmong(values, firstPosition,
                                   [=](T value) -> bool { return (value != 0) & (std::abs(value) <= flushed); });
        // NOLINTEND(readability-implicit-bool-conversion)
        if (!m_keepsNan) losses.lostNan = lossAmong(values, firstPosition, [](T value) { return std::isnan(value); });
    }
    if (m_overflowsToNan) losses.newNan = outside;
    return losses;
}

CastLosses LossCounter::count(const Elements& elements) const {
    if (!m_canLose) return {};
    if (m_comparesBits) {
        const std::span bits(reinterpret_cast<const std::uint64_t*>(elements.data), elements.positions.size());
        return countIn(bits, elements.positions.begin);
    }
    CastLosses total;
    m_intended.forEach(elements, [&](auto values, std::int64_t position) { total.merge(countIn(values, position)); });
    return total;
}

CastLosses countLosses(const Conversion& conversion, const PassControl& control) {
    const LossCounter counter(conversion.source.dtype(), conversion.dtype, conversion.cast);
    CastLosses total;
    if (!counter.canLose()) return total;
    const auto countChunk = [&](std::span<const Elements> chunks) {
        return [&total, part = counter.count(chunks.front())] { total.merge(part); };
    };
    reduceElements({&conversion.source, 1}, countChunk, control);
    return total;
}

}  // namespace layoutscope
