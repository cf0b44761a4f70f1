#include "core/view/pool_kernels.h"

#include <cmath>

#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

template <typename T>
constexpr T kEndless = std::numeric_limits<T>::infinity();

template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void flagEach(std::span<const T> values, T fill, bool holdsAnything,
                                         std::uint8_t* __restrict flags) {
    const std::uint8_t dirty = CellSummary::kPadding | (holdsAnything ? 0 : CellSummary::kDirtyPadding);
    const bool fillIsNan = std::isnan(fill);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const bool isFill = fillIsNan ? std::isnan(values[i]) : values[i] == fill;
        const std::uint8_t ofPadding = isFill ? CellSummary::kPadding : dirty;
        flags[i] = flags[i] != 0 ? 0 : ofPadding;
    }
}

LAYOUTSCOPE_WIDEST_VECTORS void subtractEach(std::span<const double> before, const double* results, Rescale rescale,
                                             bool nanEqualsNan, double* __restrict errors) {
    const double ofTwoNans = nanEqualsNan ? 0 : NAN;
    for (std::size_t i = 0; i < before.size(); ++i) {
        const double intended = before[i] * rescale.scale + rescale.bias;
        const double error = results[i] == intended ? 0 : results[i] - intended;
        const double ofNanResult = std::isnan(intended) ? ofTwoNans : error;
        errors[i] = std::isnan(results[i]) ? ofNanResult : error;
    }
}

/// Leaves out padding and numbers that are not finite. Returns whether there were any of the latter.
template <bool kFlagged, typename T>
LAYOUTSCOPE_WIDEST_VECTORS bool widenRanges(std::span<const T> numbers, const std::uint8_t* flags, std::int64_t width,
                                            T* __restrict low, T* __restrict high, std::uint8_t* __restrict seen) {
    std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t> odd = 0;
    for (std::int64_t first = 0; first < std::ssize(numbers); first += width) {
        for (std::int64_t i = 0; i < width; ++i) {
            T size = std::abs(numbers[first + i]);
            odd |= size < kEndless<T> ? 0 : 1;
            if constexpr (kFlagged) {
                size = (flags[first + i] & CellSummary::kPadding) != 0 ? kEndless<T> : size;
                seen[i] |= flags[first + i];
            }
            const T forLow = size < kEndless<T> ? numbers[first + i] : kEndless<T>;
            const T forHigh = size < kEndless<T> ? numbers[first + i] : -kEndless<T>;
            low[i] = low[i] < forLow ? low[i] : forLow;
            high[i] = high[i] > forHigh ? high[i] : forHigh;
        }
    }
    return odd != 0;
}

template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void flagOdd(const T* numbers, const std::uint8_t* flags, std::int64_t count,
                                        std::uint8_t* __restrict seen) {
    for (std::int64_t i = 0; i < count; ++i) {
        const std::uint8_t odd = (std::isnan(numbers[i]) ? CellSummary::kNan : 0) |
                                 (numbers[i] == kEndless<T> ? CellSummary::kPlusInfinity : 0) |
                                 (numbers[i] == -kEndless<T> ? CellSummary::kMinusInfinity : 0);
        seen[i] |= flags != nullptr && (flags[i] & CellSummary::kPadding) != 0 ? 0 : odd;
    }
}

}  // namespace

template <typename T>
void flagPadding(std::span<const T> values, T fill, bool holdsAnything, std::uint8_t* flags) {
    flagEach(values, fill, holdsAnything, flags);
}

void subtractIntended(std::span<const double> before, const double* results, const std::optional<Rescale>& rescale,
                      bool nanEqualsNan, double* errors) {
    subtractEach(before, results, rescale.value_or(Rescale{}), nanEqualsNan, errors);
}

template <typename T>
void ColumnSummaries<T>::clear() {
    m_low.fill(kEndless<T>);
    m_high.fill(-kEndless<T>);
    m_flags.fill(0);
}

template <typename T>
void ColumnSummaries<T>::add(std::span<const T> numbers, const std::uint8_t* flags, std::int64_t firstColumn,
                             std::int64_t width) {
    T* const low = &m_low[firstColumn];
    T* const high = &m_high[firstColumn];
    std::uint8_t* const seen = &m_flags[firstColumn];
    const bool hasOdd = flags != nullptr ? widenRanges<true>(numbers, flags, width, low, high, seen)
                                         : widenRanges<false>(numbers, flags, width, low, high, seen);
    for (std::int64_t first = 0; hasOdd && first < std::ssize(numbers); first += width)
        flagOdd(&numbers[first], flags != nullptr ? flags + first : nullptr, width, seen);
}

template <typename T>
void ColumnSummaries<T>::addTo(CellSummary& summary, std::int64_t begin, std::int64_t end) const {
    T low = kEndless<T>;
    T high = -kEndless<T>;
    std::uint8_t flags = 0;
    for (std::int64_t i = begin; i < end; ++i) {
        low = std::min(low, m_low[i]);
        high = std::max(high, m_high[i]);
        flags |= m_flags[i];
    }
    summary.low = std::min<double>(summary.low, low);
    summary.high = std::max<double>(summary.high, high);
    summary.flags |= flags;
}

template void flagPadding(std::span<const float>, float, bool, std::uint8_t*);
template void flagPadding(std::span<const double>, double, bool, std::uint8_t*);
template class ColumnSummaries<float>;
template class ColumnSummaries<double>;

}  // namespace layoutscope
