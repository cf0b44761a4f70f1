#include "core/values/quantisation.h"

#include <array>

#include "core/io/formats/gguf_blocks.h"
#include "core/values/block_grid.h"
#include "core/values/spacing.h"

namespace layoutscope {
namespace {

/// A code may be clamped by a step when its zero point was rounded.
constexpr double kIntegerSteps = 1;
constexpr double kFloatSteps = 0.51;
/// GPTQ moves each rounding error into later columns: up to 1.2 steps were seen at 4 bits, and 3.2 at 8.
constexpr double kCarriedStepsPerBit = 0.5;
/// With an importance matrix, ggml fits each scale to the columns that matter, and may stretch or clip all the rest.
constexpr double kWeightedSteps = 1.5;
constexpr double kUnimportantSteps = 36;
/// The scale is a float16, and the largest level multiplies its rounding. The K types multiply it twice.
constexpr double kLeastBlockStep = 128 * 0x1p-25;
constexpr double kLeastSuperblockStep = 32 * kLeastBlockStep;
constexpr int kSuperblockValues = 256;

std::vector<float> floatsOf(const StoredArray& array) {
    std::vector<float> floats(elementCount(array.shape));
    array.storage->verifyChecksum();
    Values(Tensor(array)).read({0, std::ssize(floats)}, floats.data());
    return floats;
}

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

Values valuesOf(const Quantisation& quantisation) {
    const auto& [scaleArray, zeroArray, block] = quantisation.scales;
    const Values codes(quantisation.codes);
    const DType dtype = codes.dtype();
    const Spacing spacing(dtype);
    const Scheme scheme{.name = "scaled " + std::string(nameOf(dtype)),
                        .block = block,
                        .bits = std::min(bitsOf(dtype), 8),
                        .usualSteps = isFloat(dtype) ? kFloatSteps : kIntegerSteps,
                        .outlierSteps = isFloat(dtype) ? 0 : kCarriedStepsPerBit * std::min(bitsOf(dtype), 8),
                        .relativeStep = spacing.relative};
    const auto scales = std::make_shared<const std::vector<float>>(floatsOf(scaleArray));
    const auto zeros = std::make_shared<const std::vector<float>>(zeroArray ? floatsOf(*zeroArray)
                                                                            : std::vector<float>(scales->size()));
    const auto decode = [=, grid = BlockGrid(codes.shape(), block)](SlotRange range, float* values, float* steps) {
        if (range.size() == 1) *values = static_cast<float>(codes.at(range.begin));
        if (range.size() > 1) codes.read(range, values);
        grid.forEachRun(range, [&](std::int64_t begin, std::int64_t end, std::int64_t number) {
            const float scale = (*scales)[number];
            const float zero = (*zeros)[number];
            for (std::int64_t i = begin; steps != nullptr && i < end; ++i)
                steps[i] = std::abs(scale) * static_cast<float>(spacing.at(values[i]));
            for (std::int64_t i = begin; i < end; ++i) values[i] = (values[i] - zero) * scale;
        });
    };
    return {codes.shape(), scheme, quantisation.codes.stored().storage, decode};
}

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
