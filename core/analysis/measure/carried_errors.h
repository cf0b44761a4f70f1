#pragma once

// GPTQ moves each rounding error into later columns, so a run of values may be off by several steps. Size alone does
// not tell that from a fault. But carried errors are noise: they follow neither the reference nor one direction, and
// they leave the values related to it. The limits are those of llmcompressor's GPTQ on SmolLM2 at 2, 4 and 8 bits.

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace layoutscope {

/// Sums over a run of the reference x and the other tensor y.
struct RunSums {
    double xx = 0;
    double yy = 0;
    double xy = 0;
    double error = 0;
    double widestStep = 0;
    double count = 0;

    RunSums() = default;
    template <typename T>
    RunSums(const T* xs, const T* ys, const float* steps, std::int64_t length) : count(static_cast<double>(length)) {
        for (std::int64_t i = 0; i < length; ++i) {
            const auto x = static_cast<double>(xs[i]);
            const auto y = static_cast<double>(ys[i]);
            xx += x * x;
            yy += y * y;
            xy += x * y;
            error += y - x;
            widestStep = std::max<double>(widestStep, steps[i]);
        }
    }

    [[nodiscard]] double squaredError() const { return xx + yy - 2 * xy; }
    [[nodiscard]] bool hasCosineOf(double least) const { return xy > least * std::sqrt(xx * yy); }
};

/// Whether the errors of `group`, which lies in `row`, can have been carried there.
[[nodiscard]] inline bool looksCarried(const RunSums& group, const RunSums& row) {
    // A wrong scale or zero point accounts for most of the squared error. Carried errors reached 0.51 of it.
    constexpr double kMostExplainedShare = 0.7;
    constexpr double kHarmlessGainError = 0.3;
    // Small values can drown in the errors from a block with a wider step, but not a whole row.
    constexpr double kLeastGroupCosine = 0.3;
    constexpr double kMostDrowningSteps = 0.75;
    constexpr double kLeastRowCosine = 0.5;

    const double explained = kMostExplainedShare * group.squaredError();
    const double alongReference = group.xy - group.xx;
    const bool rescaled = std::abs(alongReference) > kHarmlessGainError * group.xx &&
                          alongReference * alongReference > explained * group.xx;
    const bool shifted = group.error * group.error > explained * group.count;
    const bool unrelated = !group.hasCosineOf(kLeastGroupCosine) &&
                           std::sqrt(group.squaredError() / group.count) > kMostDrowningSteps * row.widestStep;
    return !rescaled && !shifted && !unrelated && row.hasCosineOf(kLeastRowCosine);
}

/// A "super weight", tens of times the size of the others, meets a huge activation. Its rounding error then floods its
/// row: with noise 2.3 and 3.3 times the row's own size in two of SmolLM2's. If that weight arrived, and the row
/// kept its gain under the noise, this widens the row's steps to admit it. `spread` is that of the whole tensor.
template <typename T>
void admitFloodedRow(const T* xs, const T* ys, float* steps, std::int64_t length, double spread) {
    constexpr double kLeastSuperWeight = 25;
    constexpr double kMostGainError = 0.3;
    constexpr double kLeastFloodSteps = 0.6;
    const auto least = static_cast<T>(kLeastSuperWeight * spread);
    int superWeights = 0;
    for (std::int64_t i = 0; i < length; ++i) superWeights += int{std::abs(xs[i]) >= least};
    if (superWeights == 0) return;
    const std::int64_t peak =
        std::max_element(xs, xs + length, [](T a, T b) { return std::abs(a) < std::abs(b); }) - xs;
    const auto largest = static_cast<double>(std::abs(xs[peak]));
    if (!(std::abs(ys[peak] - xs[peak]) <= kMostGainError * largest)) return;
    const RunSums row(xs, ys, steps, length);
    if (std::abs(row.xy - row.xx) <= kMostGainError * row.xx &&
        std::sqrt(row.squaredError() / row.count) > kLeastFloodSteps * row.widestStep)
        std::fill_n(steps, length, static_cast<float>(2 * largest));
}

}  // namespace layoutscope
