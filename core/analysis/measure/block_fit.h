#pragma once

// At 2 bits a doubled scale moves no value by more than a step, and where errors are carried no single value tells
// anything. But a wrong scale or zero point moves all the values of its block alike, which rounding does not.

#include <span>

#include "core/analysis/measure/carried_errors.h"

namespace layoutscope {

/// With fewer values, rounding can mimic a gain.
constexpr std::int64_t kShortestFittedBlock = 32;

/// Whether the block has an error that rounding to nearest cannot leave.
template <typename T>
[[nodiscard]] inline bool goesBeyondRounding(const T* xs, const T* ys, const float* steps, std::int64_t count) {
    constexpr float kRoundedSteps = 0.55F;
    int beyond = 0;
    for (std::int64_t i = 0; i < count; ++i) beyond |= int{std::abs(ys[i] - xs[i]) > kRoundedSteps * steps[i]};
    return beyond != 0;
}

/// Whether a gain or an offset accounts for the errors of a block that goes beyond rounding.
[[nodiscard]] inline bool hasWrongScaleOrZero(const RunSums& block, double harmlessOffsetSteps) {
    // A gain that is far off need account for less of the squared error. On SmolLM2, GPTQ reached a share of 0.24.
    constexpr double kSlightGainError = 0.15;
    constexpr double kSlightShare = 0.8;
    constexpr double kGrossGainError = 0.45;
    constexpr double kGrossShare = 0.4;
    constexpr double kLeastStandardErrors = 5.5;
    // Values below half a step round to zero, which is a gain too, but leaves less than this.
    constexpr double kLeastShrunkSteps = 0.5;
    constexpr double kLeastOffsetSteps = 0.7;
    constexpr double kOffsetShare = 0.6;

    const double squaredError = block.squaredError();
    if (std::abs(block.error) > (kLeastOffsetSteps + harmlessOffsetSteps) * block.widestStep * block.count &&
        block.error * block.error > kOffsetShare * squaredError * block.count)
        return true;
    if (block.xx == 0 || squaredError <= 0) return false;
    const double gainError = block.xy / block.xx - 1;
    if (gainError < 0 && std::sqrt(squaredError / block.count) < kLeastShrunkSteps * block.widestStep) return false;
    const double share = gainError * gainError * block.xx / squaredError;
    return std::abs(gainError) > kSlightGainError &&
           share > (std::abs(gainError) > kGrossGainError ? kGrossShare : kSlightShare) &&
           share * (block.count - 1) > kLeastStandardErrors * kLeastStandardErrors * (1 - share);
}

/// A quantiser may clip a block's largest values to the ends of its range, to give the rest a finer step. If that left
/// less error than a step that covers them all would, their steps widen until they are `allowedSteps` off.
/// `size` is the largest magnitude in the reference's whole block.
template <typename T>
void excuseClipping(const T* xs, const T* ys, float* steps, const RunSums& block, float size, int bits,
                    float allowedSteps) {
    const auto count = static_cast<std::int64_t>(block.count);
    const auto pays = [&](double step) { return block.squaredError() <= block.count * step * step / 12; };
    const double gaps = (1 << bits) - 1;
    if (!pays(2 * size / (gaps - 1))) return;
    const auto [lowest, highest] = std::ranges::minmax(std::span(ys, count));
    const auto [least, most] = std::ranges::minmax(std::span(xs, count));
    // Codes that reach no end of their range may only seem clipped, so they must beat an asymmetric quantiser too.
    const bool either =
        highest - lowest > (gaps - 1.5) * block.widestStep || pays(static_cast<double>(most - least) / gaps);
    const auto isSymmetricEnd = [&](T end) { return std::abs(std::abs(end) / block.widestStep - gaps / 2) < 1; };
    const bool top = either || isSymmetricEnd(highest);
    const bool bottom = either || isSymmetricEnd(lowest);
    for (std::int64_t i = 0; i < count; ++i) {
        if ((top && ys[i] == highest && xs[i] > highest) || (bottom && ys[i] == lowest && xs[i] < lowest))
            steps[i] = std::max(steps[i], static_cast<float>(std::abs(xs[i] - ys[i])) / allowedSteps);
    }
}

}  // namespace layoutscope
