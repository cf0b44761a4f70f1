// optimum-quanto. `weight._data` holds int8 or FP8 codes, and `weight._scale` a scale for each output.
//
// Codes of 2 and 4 bits lie in `weight._data._data`, one group to a row. The first half or quarter of the groups is in
// the lowest bits of the bytes, and so on. No file records the weight's shape, so it is read as [groups, group
// size], which has its values in their own order. A weight with one group for each output keeps its shape.

#include "core/base/fail.h"
#include "core/io/schemes/checkpoint_scheme.h"
#include "core/tensor/computed_storage.h"

namespace layoutscope::schemes {
namespace {

Quantisation describeWholeQuanto(const Layer& layer) {
    const StoredArray codes = layer.codes(2, kMaxLogicalRank);
    Quantisation weight{.name = scaledName(codes.dtype), .shape = codes.shape, .codes = Fields::of(codes)};
    weight.block = codes.shape;
    if (elementCount(layer.part("weight._scale").shape) > 1) weight.block[0] = 1;
    weight.scales = layer.floats("weight._scale", weight.blockCounts(), "a scale for each output");
    return weight;
}

Fields negated(Fields floats) {
    if (!floats.words.storage) return floats;
    std::vector<double> values(elementCount(floats.words.shape));
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = -valueOf(floats.words.bitsAt(i), floats.dtype);
    return Fields::of({.storage = Buffer::copyOf(std::as_bytes(std::span(values))),
                       .dtype = DType::Float64,
                       .shape = floats.words.shape});
}

/// Two groups fill one row at either width. The second reaches its highest code, which shows where it lies.
int bitsOfQuanto(const Layer& layer, std::int64_t rows, std::int64_t groups) {
    const bool fitsFour = rows == (groups + 1) / 2;
    if (!fitsFour && rows != (groups + 3) / 4)
        fail("its {} rows of bytes are not a half or a quarter of its {} groups", rows, groups);
    if (groups > 2) return fitsFour ? 4 : 2;
    const StoredArray bytes = layer.codesEntry.load();
    std::uint64_t used = 0;
    for (std::int64_t i = 0; i < elementCount(bytes.shape); ++i) used |= bytes.bitsAt(i);
    return used >> 2 * groups != 0 ? 4 : 2;
}

/// A byte for each code.
StoredArray unpacked(const StoredArray& bytes, int bits, const Shape& shape) {
    if (!bytes.storage) return {.dtype = DType::UInt8, .shape = shape};
    const auto compute = [bytes, bits, size = elementCount(bytes.shape)](std::int64_t first, std::int64_t count,
                                                                         std::byte* out) {
        for (std::int64_t at = first; at < first + count; ++at)
            *out++ = static_cast<std::byte>(bytes.bitsAt(at % size) >> at / size * bits & ((1U << bits) - 1));
    };
    return computedArray(DType::UInt8, shape, compute, bytes.storage);
}

Quantisation describePackedQuanto(const Layer& layer) {
    const StoredArray bytes = layer.codes(2, kMaxLogicalRank);
    const std::int64_t groups = elementCount(layer.part("weight._scale").shape);
    const int bits = bitsOfQuanto(layer, bytes.shape[0], groups);
    Quantisation weight{.name = fmt::format("quanto {}-bit", bits), .shape = bytes.shape};
    weight.shape[0] = groups;
    weight.codes = Fields::of(unpacked(bytes, bits, weight.shape));
    weight.rangeBits = bits;
    weight.lacksShape = bytes.shape.size() == 2;
    weight.block = {elementCount(bytes.shape) / bytes.shape[0]};
    constexpr std::string_view kReason = "one for each group";
    weight.scales = layer.floats("weight._scale", {groups}, kReason);
    if (isFloat(layer.part("weight._shift").dtype)) {
        weight.biases = negated(layer.floats("weight._shift", {groups}, kReason));
    } else {
        weight.zeros = Fields::of(layer.part("weight._shift", layer.part("weight._scale").shape, kReason));
    }
    return weight;
}

}  // namespace

const CheckpointScheme kQuanto{.title = "quanto",
                               .methods = "quanto",
                               .codes = "weight._data weight._data._data",
                               .parts = "weight._scale weight._shift",
                               .holdsCodes = [](const Layer& layer) { return bitsOf(*layer.codesEntry.dtype) == 8; },
                               .isEvident = [](const Layer& layer) { return layer.has("weight._scale"); },
                               .describe =
                                   [](const Layer& layer) {
                                       return layer.codesEntry.name.ends_with("._data._data")
                                                  ? describePackedQuanto(layer)
                                                  : describeWholeQuanto(layer);
                                   },
                               .lackedVariant =
                                   [](const Settings& settings) {
                                       return unlessAmong(textSetting(settings, "weights"), "int2 int4 int8 float8");
                                   }};

}  // namespace layoutscope::schemes
