// optimum-quanto. `weight._data` holds int8 or FP8 codes, and `weight._scale` a scale for each output.
//
// Codes of 2 and 4 bits lie in `weight._data._data`, one group to a row. The first half or quarter of the groups is in
// the lowest bits of the bytes, and so on. No file records the weight's shape, so it is read as [parts, rows, group
// size], which has its values in their own order.

#include "core/base/fail.h"
#include "core/io/schemes/checkpoint_scheme.h"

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

Quantisation describePackedQuanto(const Layer& layer) {
    const StoredArray bytes = layer.codes();
    const std::int64_t groups = elementCount(layer.part("weight._scale").shape);
    const std::int64_t parts = groups / bytes.shape[0];
    if ((parts != 2 && parts != 4) || groups != parts * bytes.shape[0])
        fail("its {} rows of bytes are not a half or a quarter of its {} groups", bytes.shape[0], groups);
    const int bits = parts == 2 ? 4 : 2;
    Quantisation weight{.name = fmt::format("quanto {}-bit", bits), .shape = {parts, bytes.shape[0], bytes.shape[1]}};
    weight.codes = {.words = bytes, .bits = bits, .strideBits = {bits, checkedMultiply(bytes.shape[1], 8), 8}};
    weight.lacksShape = true;
    weight.block = {1, 1, bytes.shape[1]};
    constexpr std::string_view kReason = "one for each group";
    weight.scales = layer.floats("weight._scale", {groups}, kReason);
    if (isFloat(layer.part("weight._shift").dtype)) {
        weight.biases = negated(layer.floats("weight._shift", {groups}, kReason));
    } else {
        weight.zeros = Fields::of(layer.part("weight._shift", {groups, 1}, kReason));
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
