// bitsandbytes. A 4-bit `weight` is the flattened matrix, high nibble first, whose codes index `weight.quant_map` and
// are scaled by `weight.absmax`. JSON in another tensor gives the shape. An int8 `weight` is scaled by SCB / 127.

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/reader.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

constexpr std::string_view kNf4State = "weight.quant_state.bitsandbytes__nf4";
constexpr std::string_view kFp4State = "weight.quant_state.bitsandbytes__fp4";

Settings quantStateOf(const Layer& layer, std::string_view suffix) {
    constexpr std::int64_t kLongestState = 1 << 12;
    if (!layer.has(suffix, DType::UInt8)) fail("its 'weight.quant_state', which holds its shape, is missing");
    std::string text;
    for (const double byte : layer.firstNumbers(suffix, kLongestState))
        text += static_cast<char>(static_cast<int>(byte));
    return concerning("its 'weight.quant_state'", [&] { return parseSettings(text); });
}

std::int64_t blockSizeIn(const Settings& state, const char* key) {
    const std::int64_t size = wholeSetting(state, key).value_or(0);
    if (size < 1) fail("its 'weight.quant_state' gives no {}", key);
    return size;
}

std::vector<float> codeBookOf(const Layer& layer, std::string_view suffix, int bits) {
    static_cast<void>(layer.floats(suffix, {1 << bits}, fmt::format("codes of {} bits", bits)));
    const std::vector<double> levels = layer.firstNumbers(suffix, layer.withData ? 1 << bits : 0);
    return {levels.begin(), levels.end()};
}

Quantisation describeBnb4Bit(const Layer& layer) {
    const bool isFp4 = layer.has(kFp4State);
    const Settings state = quantStateOf(layer, isFp4 ? kFp4State : kNf4State);
    const Shape shape = sizesSetting(state, "shape");
    if (shape.empty() || shape.size() > kMaxLogicalRank) fail("its 'weight.quant_state' gives no usable shape");
    const StoredArray bytes = layer.codes(1, 2);
    const std::int64_t count = elementCount(shape);
    expectCodes({.shape = {elementCount(bytes.shape)}}, {ceilDiv(count * 4, bitsOf(bytes.dtype))},
                "a weight " + shapeText(shape));

    const std::int64_t blockSize = blockSizeIn(state, "blocksize");
    const Shape blocks{ceilDiv(count, blockSize)};
    const std::string reason = fmt::format("blocks of {}", blockSize);
    Quantisation weight{.name = isFp4 ? "bitsandbytes FP4" : "NF4", .shape = shape};
    weight.codes = {.words = bytes, .bits = 4, .order = {1, 0}};
    weight.block = shape.back() % blockSize == 0 ? groupsOf(shape, blockSize) : Shape{blockSize};
    weight.codeBook = codeBookOf(layer, "weight.quant_map", 4);
    if (!state.contains("nested_blocksize")) {
        weight.scales = layer.floats("weight.absmax", blocks, reason);
        return weight;
    }
    const auto offset = state.find("nested_offset");
    if (offset == state.end() || !offset->is_number()) fail("its 'weight.quant_state' gives no nested_offset");
    const std::int64_t blocksEach = blockSizeIn(state, "nested_blocksize");
    weight.scales = layer.narrowFloats("weight.absmax", DType::UInt8, blocks, reason);
    weight.scaleBook = codeBookOf(layer, "weight.nested_quant_map", 8);
    weight.secondScale = {.scales = layer.floats("weight.nested_absmax", {ceilDiv(blocks[0], blocksEach)}, reason),
                          .blocksEach = blocksEach,
                          .offset = offset->get<double>()};
    return weight;
}

Quantisation describeBnbInt8(const Layer& layer) {
    constexpr float kLargestCode = 127;
    if (layer.has("weight_format") && layer.firstNumbers("weight_format", 1)[0] != 0)
        fail("its codes are in one of the tiled orders of older bitsandbytes, which are not supported");
    const StoredArray codes = layer.codes();
    const StoredArray largestCode{
        .storage = Buffer::copyOf(std::as_bytes(std::span(&kLargestCode, 1))), .dtype = DType::Float32, .shape = {1}};
    return {.name = "bitsandbytes int8",
            .shape = codes.shape,
            .codes = Fields::of(codes),
            .block = groupsOf(codes.shape, -1),
            .scales = layer.floats("SCB", {codes.shape[0]}, "a scale for each row"),
            .secondScale = SecondScale{.scales = Fields::of(largestCode), .divides = true}};
}

}  // namespace

const CheckpointScheme kBitsAndBytes{
    .title = "bitsandbytes",
    .methods = "bitsandbytes",
    .codes = "weight",
    .parts =
        "SCB weight_format weight.absmax weight.quant_map weight.nested_absmax weight.nested_quant_map "
        "weight.quant_state.bitsandbytes__nf4 weight.quant_state.bitsandbytes__fp4",
    // The bytes of 4-bit codes may be labelled as any float.
    .holdsCodes =
        [](const Layer& layer) {
            return layer.codesAre(DType::Int8) || layer.codesAre(DType::UInt8) ||
                   layer.parts.size() > (layer.has("weight_format") ? 1U : 0U);
        },
    .isEvident = [](const Layer& layer) { return !layer.parts.empty(); },
    .describe =
        [](const Layer& layer) {
            return layer.codesAre(DType::Int8) && !layer.has("weight.absmax") ? describeBnbInt8(layer)
                                                                              : describeBnb4Bit(layer);
        }};

}  // namespace layoutscope::schemes
