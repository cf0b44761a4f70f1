#include "core/values/quantisation.h"

#include <array>

#include "core/io/formats/gguf_blocks.h"

namespace layoutscope {
namespace {

/// With an importance matrix, ggml fits each scale to the columns that matter, and may stretch or clip all the rest.
constexpr double kWeightedSteps = 1.5;
constexpr double kUnimportantSteps = 36;
/// The scale is a float16, and the largest level multiplies its rounding. The K types multiply it twice.
constexpr double kLeastBlockStep = 128 * 0x1p-25;
constexpr double kLeastSuperblockStep = 32 * kLeastBlockStep;
constexpr int kSuperblockValues = 256;

void decodeBlocks(const QuantizedBlocks& blocks, SlotRange range, float* values, float* steps) {
    const int size = blocks.blockValues();
    std::array<float, kSuperblockValues> edge;
    std::array<float, kSuperblockValues> groupSteps;
    for (std::int64_t done = 0, count = 0; done < range.size(); done += count) {
        const std::int64_t skipped = (range.begin + done) % size;
        const std::int64_t whole =
            skipped > 0 ? 0 : std::min(range.size() - done, std::ssize(groupSteps) * kStepGroup) / size;
        count = whole > 0 ? whole * size : std::min(size - skipped, range.size() - done);
        blocks.decode((range.begin + done) / size, std::max<std::int64_t>(whole, 1),
                      whole > 0 ? values + done : edge.data(), steps != nullptr ? groupSteps.data() : nullptr);
        for (std::int64_t group = 0; steps != nullptr && group < whole * size / kStepGroup; ++group)
            std::fill_n(steps + done + group * kStepGroup, kStepGroup, groupSteps[group]);
        for (std::int64_t i = 0; whole == 0 && i < count; ++i) {
            values[done + i] = edge[skipped + i];
            if (steps != nullptr) steps[done + i] = groupSteps[(skipped + i) / kStepGroup];
        }
    }
}

}  // namespace

Values valuesOf(const QuantizedBlocks& blocks, const Shape& shape) {
    const GgmlType& type = *blocks.type;
    Scheme scheme{.name = std::string(type.name),
                  .block = Shape(shape.size(), 1),
                  .bits = type.codeBits,
                  .usualSteps = blocks.weighted ? kWeightedSteps : type.usualSteps,
                  .outlierSteps = blocks.weighted ? kUnimportantSteps : 0,
                  .keepsOrder = true,
                  .leastStep = type.blockValues == kSuperblockValues ? kLeastSuperblockStep : kLeastBlockStep,
                  .gain = type.gain};
    scheme.block.back() = type.blockValues;
    return {shape, scheme, blocks.bytes,
            [blocks](SlotRange range, float* values, float* steps) { decodeBlocks(blocks, range, values, steps); }};
}

}  // namespace layoutscope
