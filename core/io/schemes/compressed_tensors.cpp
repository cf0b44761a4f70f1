// compressed-tensors. `weight_scale` has a scale for each block of a strategy, and the codes are in one of these:
//   `weight_packed`, int32  a stream along each row, offset by 2^(b-1). `weight_shape` holds [N, K].
//   `weight_packed`, uint8  NVFP4, whose `weight_global_scale` divides, or MXFP4
//   `weight`                int8 or float8

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/schemes/checkpoint_scheme.h"
#include "core/io/schemes/microscaling.h"

namespace layoutscope::schemes {
namespace {

constexpr int kPackedWordBits = 32;
constexpr std::string_view kCompressedFormats =
    "dense mixed-precision pack-quantized int-quantized float-quantized naive-quantized nvfp4-pack-quantized "
    "mxfp4-pack-quantized mxfp8-quantized";

/// The config's groups that may hold the layer: one that names it, else the first whose pattern matches, else all
/// that name a class, which a checkpoint does not record.
std::vector<const Settings*> configGroupsOf(const Layer& layer) {
    const std::string path = layer.path();
    const Settings* byPattern = nullptr;
    std::vector<const Settings*> byClass;
    for (const Settings& group : groupSetting(layer.settings(), "config_groups")) {
        if (groupSetting(group, "weights").empty() || !group.contains("targets")) continue;
        for (const Settings& target : group.at("targets")) {
            const std::string text = target.is_string() ? target.get<std::string>() : "";
            if (text == path) return {&group};
            if (!text.empty() && isUpper(text[0])) byClass.push_back(&group);
            if (byPattern == nullptr && text.starts_with("re:") && matchesStart(text.substr(3), path))
                byPattern = &group;
        }
    }
    if (byPattern != nullptr) return {byPattern};
    if (byClass.empty()) fail("none of the config's groups holds it");
    return byClass;
}

Shape blockOfStrategy(const Layer& layer, const Settings& weights, const Shape& shape) {
    const std::string strategy = textSetting(weights, "strategy");
    if (strategy == "block") {
        Shape block = sizesSetting(weights, "block_structure");
        if (block.size() != 2) fail("the config's block_structure is not two sizes");
        return block;
    }
    if (strategy == "channel") return groupsOf(shape, -1);
    if (const auto size = wholeSetting(weights, "group_size")) return groupsOf(shape, *size);
    const std::int64_t scales = elementCount(layer.part("weight_scale").shape);
    if (strategy == "tensor" || scales == 1) return shape;
    return groupsOf(shape, evenGroupSize(shape[1], ceilDiv(scales, shape[0])));
}

/// How many bits of each word are used, if `count` codes take `words` words. Up to version 0.12, no code straddled
/// two. Empty if neither packing fits.
std::optional<int> usedBitsOfWords(std::int64_t count, int bits, std::int64_t words) {
    const int whole = kPackedWordBits / bits;
    const bool fitsStream = ceilDiv(count * bits, kPackedWordBits) == words;
    const bool fitsWhole = ceilDiv(count, whole) == words;
    if (fitsStream && fitsWhole && kPackedWordBits % bits != 0 && count > whole)
        fail("{} codes of {} bits take {} words in both of the library's packings", count, bits, words);
    return fitsStream ? kPackedWordBits : fitsWhole ? std::optional(whole * bits) : std::nullopt;
}

/// `words` has a row for each stream of `count` codes.
Fields packedRows(const StoredArray& words, std::int64_t count, int bits, std::string_view what) {
    const std::optional<int> used = usedBitsOfWords(count, bits, words.shape[1]);
    if (!used)
        fail("its {} take {} words, which does not suit {} numbers of {} bits", what, words.shape[1], count, bits);
    Fields fields = rowStreams(words, bits);
    fields.strideBits[0] = words.shape[1] * *used;
    fields.spareBits = kPackedWordBits - *used;
    return fields;
}

int packedBitsOf(const Settings& weights, std::int64_t columns, std::int64_t words) {
    std::vector<std::int64_t> widths;
    for (int bits = 1; bits <= 8 && !weights.contains("num_bits"); ++bits) {
        if (usedBitsOfWords(columns, bits, words)) widths.push_back(bits);
    }
    const std::int64_t bits = wholeSetting(weights, "num_bits").value_or(widths.size() == 1 ? widths[0] : 0);
    if (bits < 1 || bits > 8) fail("neither its shapes nor a config give it codes of 1 to 8 bits");
    return static_cast<int>(bits);
}

Quantisation packedIntegers(const Layer& layer, const Settings& weights) {
    const StoredArray words = layer.codes();
    static_cast<void>(layer.part("weight_shape", {2}, "a matrix"));
    Shape shape;
    for (const double extent : layer.firstNumbers("weight_shape", 2)) {
        if (std::isnan(extent) || extent < 1 || extent > static_cast<double>(kMaxSize))
            fail("its 'weight_shape' holds {}", extent);
        shape.push_back(static_cast<std::int64_t>(extent));
    }
    expectCodes(words, {shape[0], words.shape[1]}, "a weight " + shapeText(shape));
    const int bits = packedBitsOf(weights, shape[1], words.shape[1]);
    return {.name = fmt::format("packed int{}", bits),
            .shape = shape,
            .codes = packedRows(words, shape[1], bits, "rows"),
            .zeroPoint = static_cast<double>(1 << (bits - 1))};
}

Quantisation wholeElements(const Layer& layer, const Settings& weights) {
    const StoredArray codes = layer.codes();
    const std::int64_t bits = wholeSetting(weights, "num_bits").value_or(8);
    const std::string type = textSetting(weights, "type");
    if (bits < 1 || bits > 8 || (!type.empty() && (type == "float") != isFloat(codes.dtype)))
        fail("its codes are {}, but the config has {} bits of {}", nameOf(codes.dtype), bits, excerpt(type));
    return {.name = bits == 8 ? scaledName(codes.dtype) : fmt::format("scaled int{}", bits),
            .shape = codes.shape,
            .codes = Fields::of(codes),
            .rangeBits = static_cast<int>(bits)};
}

/// Packed zero points have the codes' offset in them, and their streams run down the columns.
void addZeroPoints(const Layer& layer, std::string_view reason, Quantisation& weight) {
    const Shape counts = weight.blockCounts();
    const StoredArray zeros = layer.part("weight_zero_point");
    if (zeros.dtype == DType::Int32 && layer.codesAre(DType::Int32) && zeros.shape.size() == 2) {
        const StoredArray words = layer.part("weight_zero_point", {zeros.shape[0], counts[1]}, reason);
        weight.zeros =
            transposed(packedRows(layoutscope::transposed(words), counts[0], weight.codes.bits, "zero points"));
        weight.zeroPoint = 0;
    } else {
        const bool single = elementCount(zeros.shape) == 1 && elementCount(counts) == 1;
        weight.zeros = Fields::of(single ? zeros : layer.part("weight_zero_point", counts, reason));
    }
}

Quantisation describeInGroup(const Layer& layer, const Settings& group) {
    const Settings& weights = groupSetting(group, "weights");
    const std::string format = textSetting(group, "format");
    if (!unlessAmong(format, kCompressedFormats).empty()) fail("the format {} is not supported", excerpt(format));
    const std::optional<std::int64_t> groupSize = wholeSetting(weights, "group_size");
    if (layer.part("weight_scale").dtype == DType::UInt8)
        return (layer.codesAre(DType::UInt8) ? kMxFp4 : kMxFp8)
            .describe(layer, layer.codes(), "weight_scale", groupSize);
    if (layer.codesAre(DType::UInt8)) {
        Quantisation weight = kNvFp4.describe(layer, layer.codes(), "weight_scale", groupSize);
        weight.secondScale = {.scales = layer.floats("weight_global_scale", {}, "NVFP4"), .divides = true};
        return weight;
    }

    Quantisation weight = layer.codesAre(DType::Int32) ? packedIntegers(layer, weights) : wholeElements(layer, weights);
    weight.block = blockOfStrategy(layer, weights, weight.shape);
    const std::string reason = "blocks of " + shapeText(weight.block);
    weight.scales = layer.floats("weight_scale", weight.blockCounts(), reason);
    if (!flagSetting(weights, "symmetric").value_or(!layer.has("weight_zero_point")))
        addZeroPoints(layer, reason, weight);
    const bool reordered = weights.value("actorder", Settings()) == "group";
    // An index that was never filled in holds -1.
    if ((reordered || layer.has("weight_g_idx")) && layer.firstNumbers("weight_g_idx", 1)[0] >= 0)
        weight.groupIndex = Fields::of(layer.part("weight_g_idx", {weight.shape[1]}, "its columns"));
    return weight;
}

Quantisation describeCompressedTensors(const Layer& layer) {
    if (!layer.isConfigured()) return describeInGroup(layer, Settings::object());
    std::string firstProblem;
    for (const Settings* group : configGroupsOf(layer)) {
        try {
            Quantisation weight = describeInGroup(layer, *group);
            // Only GPTQ has an order of activations.
            const Settings order = groupSetting(*group, "weights").value("actorder", Settings());
            weight.carriesErrors = layer.config->recipeHasGptq || order.is_string();
            return weight;
        } catch (const Error& error) {
            if (firstProblem.empty()) firstProblem = error.what();
        }
    }
    throw Error(firstProblem);
}

std::string lackedCompressedFormat(const Settings& settings) {
    const std::string sparsity = unlessAmong(textSetting(groupSetting(settings, "sparsity_config"), "format"), "dense");
    return sparsity.empty() ? unlessAmong(textSetting(settings, "format"), kCompressedFormats) : sparsity;
}

bool isPacked(const Layer& layer) {
    return layer.codesEntry.name.ends_with("_packed");
}

bool holdsCompressedCodes(const Layer& layer) {
    if (isPacked(layer)) return layer.codesAre(DType::Int32) || layer.codesAre(DType::UInt8);
    return (layer.codesAre(DType::Int8) || layer.codesAre(DType::Float8E4M3Fn)) && layer.codesEntry.shape.size() == 2;
}

}  // namespace

const CheckpointScheme kCompressedTensors{
    .title = "compressed-tensors",
    .methods = "compressed-tensors compressed_tensors",
    .codes = "weight_packed weight",
    .parts = "weight_scale weight_zero_point weight_shape weight_g_idx weight_global_scale",
    .holdsCodes = holdsCompressedCodes,
    // With no config, the scales of whole elements are found by their names.
    .isEvident = isPacked,
    .describe = describeCompressedTensors,
    .lackedVariant = lackedCompressedFormat};

}  // namespace layoutscope::schemes
