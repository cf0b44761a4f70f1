#include "core/analysis/measure/whole_numbers.h"

#include <cmath>

#include "core/analysis/element_stream.h"
#include "core/analysis/measure/masks.h"
#include "core/base/wide_vectors.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

/// Of the values that are finite and not zero.
struct Evidence {
    bool anyOther = false;  ///< A fraction, or a value that is too large.
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;

    void add(const Evidence& more) {
        *this = {anyOther || more.anyOther, std::min(lowest, more.lowest), std::max(highest, more.highest)};
    }
};

/// From `tooLarge` on, neighbouring floats are more than 1 apart.
template <typename T>
LAYOUTSCOPE_WIDEST_VECTORS Evidence evidenceOf(const T* values, std::int64_t count, T tooLarge) {
    constexpr T kNone = std::numeric_limits<T>::infinity();
    T others = 0, lowest = kNone, highest = -kNone;
#pragma omp simd reduction(+ : others) reduction(min : lowest) reduction(max : highest)
    for (std::int64_t i = 0; i < count; ++i) {
        const T value = std::abs(values[i]) < kNone ? values[i] : 0;
        others += value != std::trunc(value) ? 1 : 0;
        others += std::abs(value) >= tooLarge ? 1 : 0;
        const T low = value == 0 ? kNone : value;
        const T high = value == 0 ? -kNone : value;
        lowest = low < lowest ? low : lowest;
        highest = high > highest ? high : highest;
    }
    return {others > 0, lowest, highest};
}

template <typename T>
Evidence evidenceOf(const Values& values, double tooLarge) {
    Evidence all;
    const auto scan = [&](SlotRange range) -> std::function<void()> {
        if (all.anyOther) return [] {};
        std::vector<T> chunk(range.size());
        values.read(range, chunk.data());
        return [&all, part = evidenceOf(chunk.data(), range.size(), static_cast<T>(tooLarge))] { all.add(part); };
    };
    reduceChunks(values.count(), scan, {});
    return all;
}

}  // namespace

bool holdsWholeNumbers(const Values& values, const Sample& sample) {
    const double tooLarge = 2 / Spacing(values.dtype()).relative;
    if (evidenceOf(sample.values.data(), std::ssize(sample.values), tooLarge).anyOther) return false;
    const Evidence all =
        fitsFloat32(values.dtype()) ? evidenceOf<float>(values, tooLarge) : evidenceOf<double>(values, tooLarge);
    return !all.anyOther && (all.lowest < all.highest || all.highest > kWeakestMask);
}

}  // namespace layoutscope
