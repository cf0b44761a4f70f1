#include "core/examples/quantised_examples.h"

#include <algorithm>
#include <cmath>

#include "core/io/formats/gguf_blocks.h"
#include "core/io/schemes/checkpoint_scheme.h"
#include "core/tensor/element.h"
#include "core/tensor/scalar.h"
#include "core/values/ggml_values.h"

namespace layoutscope {
namespace {

constexpr int kHighestCode = 15;
/// Q4_K's outer scale: a float16 of which 63 · 15 reach just past 2.
constexpr double kScaleUnit = 0.002197265625;

/// Ripples whose height changes along each row, so that neighbouring blocks need different scales.
double rippleAt(std::int64_t row, std::int64_t column) {
    const auto x = static_cast<double>(column);
    const auto y = static_cast<double>(row);
    return (0.85 + 0.15 * std::sin(x / 23 + y / 3)) * std::sin(x / 2.6 + y * 0.55);
}

std::uint64_t halfBitsOf(double value) {
    return encode(fromDouble(value), formatOf(DType::Float16), {});
}

int nearestCode(double steps, int highest) {
    return std::clamp(static_cast<int>(std::lround(steps)), 0, highest);
}

/// Each run of 32 values spans its own range. The ranges are rounded to 6-bit multiples of two float16 units.
void packQ4K(std::int64_t row, std::span<std::byte> block) {
    constexpr int kRun = 32;
    constexpr int kMostUnits = 63;
    constexpr double kMinimumUnit = 0x1p-6;
    const auto setBits = [&](int byte, int bits) { block[byte] |= static_cast<std::byte>(bits); };
    storeElement(block.data(), 0, 16, halfBitsOf(kScaleUnit));
    storeElement(block.data(), 1, 16, halfBitsOf(kMinimumUnit));
    for (int run = 0; run < 8; ++run) {
        std::array<double, kRun> values{};
        for (int i = 0; i < kRun; ++i) values[i] = rippleAt(row, run * kRun + i);
        const auto [low, high] = std::ranges::minmax(values);
        const int scale = nearestCode((high - low) / kHighestCode / kScaleUnit, kMostUnits);
        const int minimum = nearestCode(-low / kMinimumUnit, kMostUnits);
        setBits(4 + run % 4, run < 4 ? scale : scale >> 4 << 6);
        setBits(8 + run % 4, run < 4 ? minimum : minimum >> 4 << 6);
        if (run >= 4) setBits(8 + run, (scale & 15) | (minimum & 15) << 4);
        for (int i = 0; i < kRun; ++i) {
            const int code = nearestCode((values[i] + minimum * kMinimumUnit) / (scale * kScaleUnit), kHighestCode);
            setBits(16 + run / 2 * kRun + i, code << run % 2 * 4);
        }
    }
}

std::shared_ptr<Buffer> zeroedBuffer(std::int64_t sizeBytes) {
    auto buffer = std::make_shared<Buffer>(sizeBytes);
    std::ranges::fill(buffer->writable(), std::byte{0});
    return buffer;
}

TensorEntry q4KExample(bool isSound) {
    constexpr std::int64_t kRows = 48;
    constexpr std::int64_t kBadRow = 9;
    const GgmlType& type = *findGgmlType(12);
    const auto bytes = zeroedBuffer(kRows * type.blockBytes);
    for (std::int64_t row = 0; row < kRows; ++row)
        packQ4K(row, bytes->writable().subspan(row * type.blockBytes, type.blockBytes));
    if (!isSound) storeElement(&bytes->writable()[kBadRow * type.blockBytes], 0, 16, halfBitsOf(2 * kScaleUnit));
    const QuantizedBlocks blocks{&type, bytes};
    const Shape shape{kRows, type.blockValues};
    return {.name = isSound ? "Q4_K weight" : "Q4_K, one bad scale",
            .dtype = DType::Float32,
            .shape = shape,
            .encoding = std::string(type.name),
            .load = [=] { return quantisedOf(blocks, shape)->part(WeightPart::Values).whole().stored(); },
            .blocks = [blocks]() -> const QuantizedBlocks& { return blocks; }};
}

/// `fieldAt` gives the fields of `bits` that fill the array, by their place in it.
TensorEntry filledEntry(DType dtype, const Shape& shape, int bits,
                        const std::function<std::uint64_t(std::int64_t)>& fieldAt) {
    const auto buffer = zeroedBuffer(bytesFor(dtype, elementCount(shape)));
    for (std::int64_t i = 0; i < elementCount(shape) * bitsOf(dtype) / bits; ++i)
        storeElement(buffer->writable().data(), i, bits, fieldAt(i));
    return {.dtype = dtype, .shape = shape, .load = [=] {
                return StoredArray{.storage = buffer, .dtype = dtype, .shape = shape};
            }};
}

TensorEntry int32Example(bool isAwq) {
    constexpr std::int64_t kOutputs = 16;
    constexpr std::int64_t kInputs = 16;
    constexpr std::int64_t kGroup = 8;
    static constexpr int kZero = 8;
    const auto scaleOf = [](std::int64_t output, std::int64_t group) {
        double largest = 0;
        for (std::int64_t i = 0; i < kGroup; ++i)
            largest = std::max(largest, std::abs(rippleAt(output, group * kGroup + i)));
        return largest / (kHighestCode - kZero);
    };
    const auto codeAt = [&](std::int64_t nibble) {
        constexpr std::array kAwqOutputs{0, 2, 4, 6, 1, 3, 5, 7};
        const std::int64_t word = nibble / 8;
        const std::int64_t output = isAwq ? word * 8 % kOutputs + kAwqOutputs[nibble % 8] : word % kOutputs;
        const std::int64_t input = isAwq ? nibble / kOutputs : word / kOutputs * 8 + nibble % 8;
        return nearestCode(rippleAt(output, input) / scaleOf(output, input / kGroup) + kZero, kHighestCode);
    };
    const auto scaleAt = [&](std::int64_t i) { return halfBitsOf(scaleOf(i % kOutputs, i / kOutputs)); };
    const schemes::Layer layer{
        .config = std::make_shared<schemes::Config>(),
        .codesEntry =
            filledEntry(DType::Int32, isAwq ? Shape{kInputs, kOutputs / 8} : Shape{kInputs / 8, kOutputs}, 4, codeAt),
        .parts = {{"qzeros",
                   filledEntry(DType::Int32, {kInputs / kGroup, kOutputs / 8}, 4, [](auto) { return kZero; })},
                  {"scales", filledEntry(DType::Float16, {kInputs / kGroup, kOutputs}, 16, scaleAt)}},
        .withData = true};
    const Quantisation described = (isAwq ? schemes::kAwq : schemes::kGptq).describe(layer);
    TensorEntry entry = layer.codesEntry;
    entry.name = isAwq ? "AWQ weight" : "GPTQ weight";
    entry.quantised = std::make_shared<const QuantisedWeight>(QuantisedWeight{
        .scheme = described.name, .shape = described.shape, .describe = [described]() -> const Quantisation& {
            return described;
        }});
    return entry;
}

}  // namespace

std::vector<TensorEntry> quantisedExamples() {
    return {q4KExample(true), q4KExample(false), int32Example(false), int32Example(true)};
}

}  // namespace layoutscope
