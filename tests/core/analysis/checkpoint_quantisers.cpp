#include "tests/core/analysis/checkpoint_quantisers.h"

#include <fmt/core.h>

#include <numeric>

#include "tests/support/packed_samples.h"

namespace layoutscope {
namespace {

using namespace samples;
using Floats = std::vector<float>;
using Codes = std::vector<int>;

/// The value of each code of a float with a sign bit. Those above `largest` are NaN, and never the nearest.
Floats floatLevels(int exponentBits, int fractionBits, float largest) {
    Floats levels;
    const int bias = (1 << (exponentBits - 1)) - 1;
    for (const float sign : {1.0F, -1.0F}) {
        for (int code = 0; code < 1 << (exponentBits + fractionBits); ++code) {
            const int exponent = code >> fractionBits;
            const int fraction = code % (1 << fractionBits) + (exponent > 0 ? 1 << fractionBits : 0);
            const float size = std::ldexp(static_cast<float>(fraction), std::max(exponent, 1) - bias - fractionBits);
            levels.push_back(size > largest ? HUGE_VALF : sign * size);
        }
    }
    return levels;
}

Floats e2m1() {
    return floatLevels(2, 1, 6);
}

Floats e4m3() {
    return floatLevels(4, 3, 448);
}

/// `count` levels from -1 to 1 that crowd around zero, as those of bitsandbytes do.
Floats crowdedLevels(int count) {
    Floats levels;
    for (int code = 0; code < count; ++code) {
        const float even = static_cast<float>(2 * code) / static_cast<float>(count - 1) - 1;
        levels.push_back(even * (0.6F + 0.4F * even * even));
    }
    return levels;
}

Floats int8Levels() {
    Floats levels;
    for (int code = 0; code < 256; ++code) levels.push_back(static_cast<float>(code < 128 ? code : code - 256));
    return levels;
}

int nearestCode(const Floats& levels, float value) {
    return static_cast<int>(std::ranges::min_element(levels, {}, [&](float level) { return std::abs(level - value); }) -
                            levels.begin());
}

using BlockOf = std::function<std::int64_t(std::int64_t position)>;

BlockOf runsOf(std::int64_t size) {
    return [size](std::int64_t position) { return position / size; };
}

Floats largestOfBlocks(const Floats& values, const BlockOf& blockOf) {
    Floats largest(blockOf(std::ssize(values) - 1) + 1);
    for (std::int64_t i = 0; i < std::ssize(values); ++i)
        largest[blockOf(i)] = std::max(largest[blockOf(i)], std::abs(values[i]));
    return largest;
}

Floats dividedBy(Floats values, float divisor) {
    for (float& value : values) value /= divisor;
    return values;
}

struct Rounded {
    Codes codes;
    Floats values;

    Rounded(const Floats& source, const Floats& levels, const Floats& scales, const BlockOf& blockOf) {
        for (std::int64_t i = 0; i < std::ssize(source); ++i) {
            codes.push_back(nearestCode(levels, source[i] / scales[blockOf(i)]));
            values.push_back(levels[codes.back()] * scales[blockOf(i)]);
        }
    }

    [[nodiscard]] std::string packed(int bits) const {
        return packedStreams(codes, std::ssize(codes), bits).substr(0, codes.size() * bits / 8);
    }
};

SampleTensor floatTensor(const std::string& suffix, const Shape& shape, const Floats& values) {
    return {"up." + suffix, "F32", shape, bytesOf(values)};
}

QuantisedLayer gptqLayer(const Weights& weights, const Grouping& how, int version) {
    const GroupedWeight weight = quantisedInGroups(weights.values, weights.rows, how);
    QuantisedLayer layer{gptqTensors("up", weight, version), gptqConfig(weight, version), weight.values(),
                         !how.symmetric};
    if (!how.shuffled) layer.tensors.pop_back();
    return layer;
}

QuantisedLayer awqLayer(const Weights& weights) {
    const GroupedWeight weight = quantisedInGroups(weights.values, weights.rows, {});
    return {awqTensors("up", weight), awqConfig(weight), weight.values()};
}

std::string compressedConfig(const std::string& format, const std::string& weights) {
    return quantisationConfig(
        "compressed-tensors",
        fmt::format(R"("format": "{}", "config_groups": {{"g": {{"targets": ["Linear"], "weights": {{{}}}}}}})", format,
                    weights));
}

/// With `wholeFields`, as versions up to 0.12 pack them.
QuantisedLayer packedLayer(const Weights& weights, const Grouping& how, bool wholeFields = false) {
    const GroupedWeight weight = quantisedInGroups(weights.values, weights.rows, how);
    std::string words;
    const std::int64_t run = wholeFields ? 32 / how.bits : weights.columns;
    for (auto row = weight.codes.begin(); row != weight.codes.end(); row += weights.columns) {
        for (std::int64_t first = 0; first < weights.columns; first += run) {
            const Codes some(row + first, row + std::min(first + run, weights.columns));
            words += packedStreams(some, std::ssize(some), how.bits);
        }
    }
    QuantisedLayer layer{
        {{"up.weight_packed", "I32", {weights.rows, std::ssize(words) / 4 / weights.rows}, words},
         floatTensor("weight_scale", {weights.rows, weight.groups()}, weight.scales),
         {"up.weight_shape", "I64", {2}, bytesOf(Shape{weights.rows, weights.columns})}},
        compressedConfig(
            "pack-quantized",
            fmt::format(R"("num_bits": {}, "strategy": "group", "group_size": {}, "symmetric": {}, "actorder": {})",
                        how.bits, how.groupSize, how.symmetric, how.shuffled ? R"("group")" : "null")),
        weight.values()};
    if (!how.symmetric) {
        layer.tensors.push_back({"up.weight_zero_point",
                                 "I32",
                                 {weights.rows * how.bits / 32, weight.groups()},
                                 packedDownColumns(weight.zeros, weights.rows, how.bits)});
    }
    if (how.shuffled)
        layer.tensors.push_back({"up.weight_g_idx", "I32", {weights.columns}, bytesOf(weight.groupOfColumn)});
    return layer;
}

/// int8 or float8, whose largest code is `top`, with a scale for each row.
QuantisedLayer rowScaledLayer(const Weights& weights, const std::string& type, float top, const std::string& config) {
    const Floats scales = dividedBy(largestOfBlocks(weights.values, runsOf(weights.columns)), top);
    const Rounded rounded(weights.values, type == "I8" ? int8Levels() : e4m3(), scales, runsOf(weights.columns));
    return {{{"up.weight", type, {weights.rows, weights.columns}, rounded.packed(8)},
             floatTensor("weight_scale", {weights.rows, 1}, scales)},
            config,
            rounded.values};
}

/// Blocks are [16, 128], so those at the right edge may be short.
QuantisedLayer blockFp8Layer(const Weights& weights, const std::string& scalesSuffix, const std::string& config) {
    const std::int64_t across = (weights.columns + 127) / 128;
    const BlockOf blockOf = [&](std::int64_t i) {
        return i / weights.columns / 16 * across + i % weights.columns / 128;
    };
    const Floats scales = dividedBy(largestOfBlocks(weights.values, blockOf), 448);
    const Rounded rounded(weights.values, e4m3(), scales, blockOf);
    return {{{"up.weight", "F8_E4M3", {weights.rows, weights.columns}, rounded.packed(8)},
             floatTensor(scalesSuffix, {weights.rows / 16, across}, scales)},
            config,
            rounded.values};
}

/// Codes of `bits`, in words of `type`, and a power of two for each 32.
QuantisedLayer mxLayer(const Weights& weights, int bits, const std::string& codesName, const std::string& type,
                       const std::string& scalesName, const std::string& config) {
    Floats scales = largestOfBlocks(weights.values, runsOf(32));
    std::string exponents;
    for (float& scale : scales) {
        const int exponent = bits == 4 ? std::ilogb(scale) - 2 : std::ilogb(scale / 448) + 1;
        exponents += static_cast<char>(exponent + 127);
        scale = std::ldexp(1.0F, exponent);
    }
    const Rounded rounded(weights.values, bits == 4 ? e2m1() : e4m3(), scales, runsOf(32));
    return {{{codesName, type, {weights.rows, weights.columns * bits / (type == "U32" ? 32 : 8)}, rounded.packed(bits)},
             {scalesName, "U8", {weights.rows, weights.columns / 32}, exponents}},
            config,
            rounded.values};
}

QuantisedLayer gptOssLayer(const Weights& weights) {
    const Weights stored = weights.transposed();
    QuantisedLayer layer = mxLayer(stored, 4, "up_blocks", "U8", "up_scales", quantisationConfig("mxfp4"));
    layer.tensors[0].shape = {stored.rows, stored.columns / 32, 16};
    layer.values = transposedMatrix(layer.values, stored.rows);
    layer.floatName = "up";
    return layer;
}

enum class NvFp4Form { ModelOpt, CompressedTensors, Mlx };

QuantisedLayer nvFp4Layer(const Weights& weights, NvFp4Form form) {
    const Floats wanted = dividedBy(largestOfBlocks(weights.values, runsOf(16)), 6);
    const float outer = form == NvFp4Form::Mlx ? 1 : std::ranges::max(wanted) / 448;
    const Rounded scales(wanted, e4m3(), {outer}, runsOf(std::ssize(wanted)));
    const Rounded rounded(weights.values, e2m1(), scales.values, runsOf(16));
    const SampleTensor stored{"up.weight_scale", "F8_E4M3", {weights.rows, weights.columns / 16}, scales.packed(8)};
    const Shape bytes{weights.rows, weights.columns / 2};
    if (form == NvFp4Form::ModelOpt) {
        return {{{"up.weight", "U8", bytes, rounded.packed(4)}, stored, floatTensor("weight_scale_2", {}, {outer})},
                quantisationConfig("modelopt", R"("quant_algo": "NVFP4")"),
                rounded.values};
    }
    if (form == NvFp4Form::CompressedTensors) {
        return {{{"up.weight_packed", "U8", bytes, rounded.packed(4)},
                 stored,
                 floatTensor("weight_global_scale", {1}, {1 / outer})},
                compressedConfig("nvfp4-pack-quantized", R"("num_bits": 4, "group_size": 16)"),
                rounded.values};
    }
    return {{{"up.weight", "U32", {weights.rows, weights.columns / 8}, rounded.packed(4)},
             {"up.scales", "U8", stored.shape, stored.data}},
            R"({"quantization": {"bits": 4, "group_size": 16, "mode": "nvfp4"}})",
            rounded.values};
}

/// The config gives the layer its own settings. Every other group has a negative scale.
QuantisedLayer mlxLayer(const Weights& weights, int bits, bool needsConfig) {
    GroupedWeight weight = quantisedInGroups(weights.values, weights.rows, {.bits = bits});
    const Floats values = weight.values();
    const int top = (1 << bits) - 1;
    Floats biases;
    for (std::size_t block = 0; block < weight.scales.size(); ++block) {
        const bool flipped = block % 2 == 1;
        biases.push_back(static_cast<float>((flipped ? top : 0) - weight.zeros[block]) * weight.scales[block]);
        if (flipped) weight.scales[block] *= -1;
        for (std::size_t i = block * 32; flipped && i < block * 32 + 32; ++i) weight.codes[i] = top - weight.codes[i];
    }
    const Shape groups{weights.rows, weight.groups()};
    return {{{"up.weight",
              "U32",
              {weights.rows, weights.columns * bits / 32},
              packedStreams(weight.codes, weights.columns, bits)},
             floatTensor("scales", groups, weight.scales),
             floatTensor("biases", groups, biases)},
            fmt::format(
                R"({{"quantization": {{"bits": 2, "group_size": 64, "up": {{"bits": {}, "group_size": 32}}}}}})", bits),
            values,
            needsConfig};
}

/// Blocks of 64 run across the ends of rows.
QuantisedLayer bnb4BitLayer(const Weights& weights, bool nested) {
    const Floats absmax = largestOfBlocks(weights.values, runsOf(64));
    const Floats book = crowdedLevels(16);
    Rounded rounded(weights.values, book, absmax, runsOf(64));
    std::string bytes;
    for (std::size_t i = 0; i < rounded.codes.size(); i += 2)
        bytes += static_cast<char>(rounded.codes[i] << 4 | rounded.codes[i + 1]);
    QuantisedLayer layer{{{"up.weight", nested ? "BF16" : "U8", {std::ssize(bytes) / (nested ? 2 : 1), 1}, bytes},
                          floatTensor("weight.quant_map", {16}, book),
                          floatTensor("weight.absmax", {std::ssize(absmax)}, absmax)},
                         quantisationConfig("bitsandbytes"),
                         rounded.values};
    std::string state = fmt::format(R"({{"blocksize": 64, "shape": [{}, {}])", weights.rows, weights.columns);
    if (nested) {
        const float offset = std::reduce(absmax.begin(), absmax.end()) / static_cast<float>(absmax.size());
        Floats centred = absmax;
        for (float& each : centred) each -= offset;
        const Floats outer = largestOfBlocks(centred, runsOf(32));
        const Rounded scales(centred, crowdedLevels(256), outer, runsOf(32));
        layer.tensors.back() = {"up.weight.absmax", "U8", {std::ssize(absmax)}, scales.packed(8)};
        layer.tensors.push_back(floatTensor("weight.nested_absmax", {std::ssize(outer)}, outer));
        layer.tensors.push_back(floatTensor("weight.nested_quant_map", {256}, crowdedLevels(256)));
        for (std::size_t i = 0; i < layer.values.size(); ++i)
            layer.values[i] = book[rounded.codes[i]] * (scales.values[i / 64] + offset);
        state += fmt::format(R"(, "nested_blocksize": 32, "nested_offset": {})", offset);
    }
    state += "}";
    layer.tensors.push_back({"up.weight.quant_state.bitsandbytes__nf4", "U8", {std::ssize(state)}, state});
    return layer;
}

QuantisedLayer bnbInt8Layer(const Weights& weights) {
    QuantisedLayer layer = rowScaledLayer(weights, "I8", 127, quantisationConfig("bitsandbytes"));
    layer.tensors[1] = floatTensor("SCB", {weights.rows}, largestOfBlocks(weights.values, runsOf(weights.columns)));
    return layer;
}

}  // namespace

const std::map<std::string, std::function<QuantisedLayer(const Weights&)>>& checkpointQuantisers() {
    const auto with = [](auto quantiser, auto... settings) {
        return
            [quantiser, ... kept = std::move(settings)](const Weights& weights) { return quantiser(weights, kept...); };
    };
    static const std::map<std::string, std::function<QuantisedLayer(const Weights&)>> all{
        {"Gptq2", with(gptqLayer, Grouping{.bits = 2}, 1)},
        {"Gptq3", with(gptqLayer, Grouping{.bits = 3}, 1)},
        {"Gptq3Symmetric", with(gptqLayer, Grouping{.bits = 3, .symmetric = true}, 2)},
        {"Gptq4Symmetric", with(gptqLayer, Grouping{.symmetric = true}, 1)},
        {"Gptq4ShortLastGroup", with(gptqLayer, Grouping{.groupSize = 64}, 1)},
        {"Gptq4V2ActOrder", with(gptqLayer, Grouping{.shuffled = true}, 2)},
        {"Gptq8", with(gptqLayer, Grouping{.bits = 8}, 1)},
        {"Awq", awqLayer},
        {"Packed4", with(packedLayer, Grouping{.symmetric = true}, false)},
        {"Packed4Asymmetric", with(packedLayer, Grouping{}, false)},
        {"Packed4ActOrder", with(packedLayer, Grouping{.symmetric = true, .shuffled = true}, false)},
        {"Packed3Asymmetric", with(packedLayer, Grouping{.bits = 3}, false)},
        {"Packed3WholeFields", with(packedLayer, Grouping{.bits = 3, .symmetric = true}, true)},
        {"CompressedInt8", with(rowScaledLayer, "I8", 127.0F,
                                compressedConfig("int-quantized", R"("num_bits": 8, "strategy": "channel")"))},
        {"CompressedFp8Blocks",
         with(blockFp8Layer, "weight_scale",
              compressedConfig("float-quantized",
                               R"("type": "float", "strategy": "block", "block_structure": [16, 128])"))},
        {"CompressedMxFp4", with(mxLayer, 4, "up.weight_packed", "U8", "up.weight_scale",
                                 compressedConfig("mxfp4-pack-quantized", R"("group_size": 32)"))},
        {"CompressedNvFp4", with(nvFp4Layer, NvFp4Form::CompressedTensors)},
        {"Bnb4", with(bnb4BitLayer, false)},
        {"Bnb4Nested", with(bnb4BitLayer, true)},
        {"BnbInt8", bnbInt8Layer},
        {"Mlx4", with(mlxLayer, 4, true)},
        {"Mlx5", with(mlxLayer, 5, false)},
        {"MlxMxFp4",
         with(mxLayer, 4, "up.weight", "U32", "up.scales", R"({"quantization": {"group_size": 32, "mode": "mxfp4"}})")},
        {"MlxMxFp8",
         with(mxLayer, 8, "up.weight", "U32", "up.scales", R"({"quantization": {"group_size": 32, "mode": "mxfp8"}})")},
        {"MlxNvFp4", with(nvFp4Layer, NvFp4Form::Mlx)},
        {"BlockFp8",
         with(blockFp8Layer, "weight_scale_inv", quantisationConfig("fp8", R"("weight_block_size": [16, 128])"))},
        {"GptOss", gptOssLayer},
        {"ModelOptFp8",
         with(rowScaledLayer, "F8_E4M3", 448.0F, quantisationConfig("modelopt", R"("quant_algo": "FP8")"))},
        {"ModelOptNvFp4", with(nvFp4Layer, NvFp4Form::ModelOpt)}};
    return all;
}

}  // namespace layoutscope
