// The numbers cover what ggml's quantisers left on normal, uniform, heavy-tailed and unevenly scaled random weights,
// and on SmolLM2-135M-Instruct with and without an importance matrix.

#include "core/values/ggml_schemes.h"

#include <algorithm>

#include "core/io/formats/gguf_blocks.h"

namespace layoutscope {
namespace {

/// A float16 scale below 2^-25 becomes zero, and with it the largest level, which is at most so many times larger.
constexpr double kLeastBlockStep = 128 * 0x1p-25;
constexpr double kLeastBookStep = 512 * 0x1p-25;
constexpr double kLeastSuperblockStep = 32 * kLeastBlockStep;
/// NVFP4's scale becomes zero below 2^-10, where the largest value is 6 times that. It counts as half a step.
constexpr double kLeastNvFp4Step = 2 * 6 * 0x1p-10;

/// Half a step, and the rounding of the scale.
constexpr double kNearestSteps = 0.51;
/// A scale that was searched for may leave the largest values outside the levels.
constexpr double kSearchedSteps = 1.5;
/// With an importance matrix, ggml fits each scale to the columns that matter, and may stretch or clip all the rest.
constexpr double kUnimportantSteps = 36;
/// Where a level lies very near zero or an offset is fitted too, small values that matter can shrink the scale further:
/// 153 were seen.
constexpr double kClippedSteps = 256;
/// A code book may lack the entry that a value needs, and some types flip a sign to make the number of signs even.
constexpr double kMissingEntrySteps = 4;
/// A step of E2M1 is up to half of its level.
constexpr double kFp4RelativeStep = 0.5;

struct Quantiser {
    std::string_view type;
    Scheme plain;
    std::optional<Scheme> weighted;  ///< Empty if an importance matrix has no say.
};

Quantiser rounding(std::string_view type, double steps) {
    return {type, {.usualSteps = steps, .leastStep = kLeastBlockStep}};
}

/// With an importance matrix, it still keeps the order of the values under whatever scale it chose.
Quantiser searching(std::string_view type, double steps, double leastStep, double gain = 1,
                    double unimportantSteps = kUnimportantSteps) {
    return {type,
            {.usualSteps = steps, .leastStep = leastStep, .gain = gain},
            Scheme{.usualSteps = kSearchedSteps,
                   .outlierSteps = unimportantSteps,
                   .keepsOrder = true,
                   // It is multiplied like any step, and must not let more vanish where outliers reach farther.
                   .leastStep = leastStep * kUnimportantSteps / unimportantSteps,
                   .gain = gain}};
}

/// With an importance matrix, it fits the scale once more after it has chosen the codes.
Quantiser refitting(std::string_view type, double steps, double unimportantSteps = kUnimportantSteps) {
    Quantiser quantiser = searching(type, steps, kLeastBlockStep, 1, unimportantSteps);
    quantiser.weighted->takesNearestLevels = false;
    return quantiser;
}

/// What three quarters of each run of values stay within, and the gain.
struct BookErrors {
    double steps = 1;
    double gain = 1;
    double gainSpread = 0;
};

Quantiser withBook(std::string_view type, BookErrors plain, BookErrors weighted) {
    const auto schemeWith = [](BookErrors errors, double outlierSteps, bool clipsMany) {
        return Scheme{.usualSteps = errors.steps,
                      .outlierSteps = outlierSteps,
                      .clipsMany = clipsMany,
                      .leastStep = kLeastBookStep,
                      .gain = errors.gain,
                      .gainSpread = errors.gainSpread,
                      .takesNearestLevels = false};
    };
    return {type, schemeWith(plain, kMissingEntrySteps, false), schemeWith(weighted, kClippedSteps, true)};
}

Quantiser ternary(std::string_view type) {
    return {type, {.usualSteps = kNearestSteps, .leastStep = kLeastBlockStep, .gainRule = GainRule::FewLevels}};
}

const std::vector<Quantiser>& quantisers() {
    static const std::vector<Quantiser> all{
        // The 8-bit types multiply the rounding of their scale by 127.
        rounding("Q8_0", 0.57),
        rounding("Q8_1", 0.57),
        {"Q8_K", {.usualSteps = kNearestSteps}},
        // Q4_0 and Q5_0 have one level fewer on one side, so their error reaches a whole step.
        refitting("Q4_0", 1.02),
        refitting("Q5_0", 1.02),
        refitting("Q4_1", 0.55, kClippedSteps),
        refitting("Q5_1", 0.55, kClippedSteps),
        searching("Q2_K", kSearchedSteps, kLeastSuperblockStep, 0.93),
        searching("Q3_K", kSearchedSteps, kLeastSuperblockStep, 0.98),
        searching("Q4_K", kSearchedSteps, kLeastSuperblockStep),
        searching("Q5_K", kSearchedSteps, kLeastSuperblockStep),
        searching("Q6_K", kSearchedSteps, kLeastSuperblockStep),
        searching("IQ4_NL", 1.1, kLeastBlockStep, 1, kClippedSteps),
        searching("IQ4_XS", 1.1, kLeastSuperblockStep, 1, kClippedSteps),
        withBook("IQ3_S", {1, 1.03}, {2.2, 1.01}),
        withBook("IQ3_XXS", {1, 1.01}, {2.2, 0.98}),
        withBook("IQ2_S", {0.8, 1.02}, {1.4, 0.96}),
        withBook("IQ2_XS", {0.8, 1}, {1.1, 0.96}),
        withBook("IQ2_XXS", {0.8, 0.98}, {1, 0.93, 0.02}),
        withBook("IQ1_M", {0.65, 1.05}, {0.65, 0.87, 0.05}),
        withBook("IQ1_S", {0.55, 0.94}, {0.6, 0.84, 0.08}),
        {"MXFP4", {.usualSteps = kNearestSteps, .relativeStep = kFp4RelativeStep, .gain = 0.97}},
        {"NVFP4", {.usualSteps = kNearestSteps, .relativeStep = kFp4RelativeStep, .leastStep = kLeastNvFp4Step}},
        ternary("TQ1_0"),
        ternary("TQ2_0"),
        ternary("Q2_0"),
        // One value may hold all of its block's magnitude, which is 128 times the mean.
        {"Q1_0",
         {.usualSteps = 0.35,
          .outlierSteps = 43,
          .keepsOrder = true,
          .leastStep = kLeastBlockStep,
          .gainRule = GainRule::LeastSquares}},
    };
    return all;
}

}  // namespace

Scheme schemeOf(const QuantizedBlocks& blocks, std::size_t rank) {
    const GgmlType& type = *blocks.type;
    const Quantiser& quantiser = *std::ranges::find(quantisers(), type.name, &Quantiser::type);
    Scheme scheme = blocks.weighted ? quantiser.weighted.value_or(quantiser.plain) : quantiser.plain;
    scheme.name = type.name;
    // An outer scale moves the point of underflow, but may not widen the tolerance.
    if (!blocks.outerScales.empty()) scheme.leastStep *= std::min(1.0F, std::abs(std::ranges::max(blocks.outerScales)));
    scheme.bits = type.codeBits;
    scheme.block = Shape(rank, 1);
    scheme.block.back() = type.blockValues;
    return scheme;
}

}  // namespace layoutscope
