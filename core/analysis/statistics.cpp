#include "core/analysis/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/element_runs.h"
#include "core/analysis/statistics_tally.h"
#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

/// Each lane takes every kLanes-th value, so no sum depends on how wide the processor's vectors are.
constexpr std::size_t kLanes = 16;

template <typename T>
struct Lanes {
    static constexpr T kInfinite = std::numeric_limits<T>::infinity();

    std::array<T, kLanes> low;
    std::array<T, kLanes> high;
    std::array<double, kLanes> sum{};
    std::array<double, kLanes> lost{};  ///< To rounding. Floats need none, as their sums have 29 bits to spare.

    Lanes() {
        low.fill(kInfinite);
        high.fill(-kInfinite);
    }

    [[gnu::always_inline]] void add(std::size_t lane, T value, bool counts) {
        const T forLow = counts ? value : kInfinite;
        const T forHigh = counts ? value : -kInfinite;
        low[lane] = low[lane] < forLow ? low[lane] : forLow;
        high[lane] = high[lane] > forHigh ? high[lane] : forHigh;
        const double term = counts ? value : 0;
        const double next = sum[lane] + term;
        if constexpr (std::is_same_v<T, double>) {
            const double taken = next - sum[lane];
            lost[lane] += (sum[lane] - (next - taken)) + (term - taken);
        }
        sum[lane] = next;
    }

    [[nodiscard]] long double total() const {
        long double all = 0;
        for (const double each : sum) all += each;
        for (std::size_t lane = 0; std::is_same_v<T, double> && lane < kLanes; ++lane) all += lost[lane];
        return all;
    }
};

/// Without `kSkipsOdd`, a value that is not finite makes the total so too.
template <bool kSkipsOdd, typename T>
LAYOUTSCOPE_WIDEST_VECTORS Lanes<T> lanesOf(std::span<const T> values) {
    const auto counts = [](T value) { return !kSkipsOdd || std::abs(value) < Lanes<T>::kInfinite; };
    Lanes<T> lanes;
    std::size_t at = 0;
    for (; at + kLanes <= values.size(); at += kLanes) {
#pragma omp simd
        for (std::size_t lane = 0; lane < kLanes; ++lane) lanes.add(lane, values[at + lane], counts(values[at + lane]));
    }
    Lanes<T> result = lanes;  // A copy, since an index that varies would keep the lanes out of registers.
    for (; at < values.size(); ++at) result.add(at % kLanes, values[at], counts(values[at]));
    return result;
}

template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS void countOdd(std::span<const T> values, Statistics& result) {
    T nans = 0;
    T infinities = 0;
#pragma omp simd reduction(+ : nans, infinities)
    for (std::size_t i = 0; i < values.size(); ++i) {
        nans += std::isnan(values[i]) ? T{1} : T{0};
        infinities += std::abs(values[i]) == Lanes<T>::kInfinite ? T{1} : T{0};
    }
    result.nanCount = static_cast<std::int64_t>(nans);
    result.infiniteCount = static_cast<std::int64_t>(infinities);
}

StatisticsTally tallyOf(const Elements& elements, const RunDecoder& decoder) {
    StatisticsTally tally;
    decoder.forEach(elements, [&](auto values, std::int64_t /*position*/) { tally.add(values); });
    return tally;
}

Statistics ofEveryElement(const Tensor& tensor, const PassControl& control) {
    const RunDecoder decoder(tensor.dtype());
    StatisticsTally total;
    reduceUnordered(
        tensor, [&](const Elements& chunk) { return [&total, part = tallyOf(chunk, decoder)] { total.merge(part); }; },
        control);
    return total.result();
}

}  // namespace

template <typename T>
void StatisticsTally::add(std::span<const T> values) {
    StatisticsTally part;
    Lanes<T> lanes = lanesOf<false>(values);
    part.m_sum = lanes.total();
    if (!std::isfinite(part.m_sum)) {
        countOdd(values, part.m_found);
        lanes = lanesOf<true>(values);
        part.m_sum = lanes.total();
    }
    if (!std::isfinite(part.m_sum)) {
        part.m_sum = 0;  // A lane overflowed.
        for (const T value : values) part.m_sum += std::isfinite(value) ? value : 0;
    }
    part.m_found.finiteCount = std::ssize(values) - part.m_found.nanCount - part.m_found.infiniteCount;
    part.m_found.min = std::ranges::min(lanes.low);
    part.m_found.max = std::ranges::max(lanes.high);
    merge(part);
}

template void StatisticsTally::add(std::span<const float>);
template void StatisticsTally::add(std::span<const double>);

void StatisticsTally::merge(const StatisticsTally& other) {
    m_found.merge(other.m_found);
    m_sum += other.m_sum;
}

Statistics StatisticsTally::result() const {
    Statistics found = m_found;
    if (found.finiteCount > 0) found.mean = static_cast<double>(m_sum / static_cast<long double>(found.finiteCount));
    return found;
}

Statistics Statistics::of(std::span<const double> values) {
    StatisticsTally tally;
    tally.add(values);
    return tally.result();
}

void Statistics::merge(const Statistics& other) {
    nanCount += other.nanCount;
    infiniteCount += other.infiniteCount;
    if (other.finiteCount == 0) return;
    const double share = static_cast<double>(other.finiteCount) / static_cast<double>(finiteCount + other.finiteCount);
    mean = finiteCount == 0 ? other.mean : std::lerp(mean, other.mean, share);
    min = std::fmin(min, other.min);
    max = std::fmax(max, other.max);
    finiteCount += other.finiteCount;
}

Statistics computeStatistics(const Tensor& tensor, const PassControl& control) {
    tensor.stored().storage->verifyChecksum();
    return ofEveryElement(tensor, control);
}

Statistics sampleStatistics(const Tensor& tensor) {
    constexpr std::int64_t kSamples = 64;
    constexpr std::int64_t kSampleElems = std::int64_t{1} << 14;
    const std::int64_t count = tensor.layout().elementCount();
    if (count <= kSamples * kSampleElems) return ofEveryElement(tensor, {});

    const RunDecoder decoder(tensor.dtype());
    const std::int64_t evenStep = count / kSamples / 2 * 2;
    std::unique_ptr<Buffer> room;
    StatisticsTally total;
    for (std::int64_t begin = 0; begin < kSamples * evenStep; begin += evenStep)
        total.merge(tallyOf(elementsAt(tensor, {begin, begin + kSampleElems}, room), decoder));
    tensor.stored().storage->checkIntact();
    return total.result();
}

}  // namespace layoutscope
