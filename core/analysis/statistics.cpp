#include "core/analysis/statistics.h"

#include <algorithm>
#include <cmath>

namespace layoutscope {

Statistics Statistics::of(std::span<const double> values) {
    Statistics result;
    double low = std::numeric_limits<double>::infinity();
    double high = -low;
    long double sum = 0;  // Its range holds any sum of float64 values.
    for (const double value : values) {
        if (std::isfinite(value)) {
            low = std::min(low, value);
            high = std::max(high, value);
            sum += value;
        } else {
            ++(std::isnan(value) ? result.nanCount : result.infiniteCount);
        }
    }
    result.finiteCount = std::ssize(values) - result.nanCount - result.infiniteCount;
    if (result.finiteCount > 0) {
        result.min = low;
        result.max = high;
        result.mean = static_cast<double>(sum / static_cast<long double>(result.finiteCount));
    }
    return result;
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

namespace {

Statistics ofEveryElement(const Tensor& tensor, const PassControl& control) {
    const ElementStream stream(tensor);
    Statistics total;
    reduceChunks(
        tensor.layout().elementCount(),
        [&](SlotRange chunk) { return [&total, part = Statistics::of(stream.values(chunk))] { total.merge(part); }; },
        control);
    return total;
}

}  // namespace

Statistics computeStatistics(const Tensor& tensor, const PassControl& control) {
    tensor.stored().storage->verifyChecksum();
    return ofEveryElement(tensor, control);
}

Statistics sampleStatistics(const Tensor& tensor) {
    constexpr std::int64_t kRuns = 64;
    constexpr std::int64_t kRunElems = std::int64_t{1} << 14;
    const std::int64_t count = tensor.layout().elementCount();
    if (count <= kRuns * kRunElems) return ofEveryElement(tensor, {});

    const ElementStream stream(tensor);
    const std::int64_t evenStep = count / kRuns / 2 * 2;
    Statistics total;
    for (std::int64_t run = 0; run < kRuns; ++run) {
        total.merge(Statistics::of(stream.values({run * evenStep, run * evenStep + kRunElems})));
    }
    return total;
}

}  // namespace layoutscope
