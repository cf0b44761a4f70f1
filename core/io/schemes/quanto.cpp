// optimum-quanto. `weight._data` holds int8 or FP8 codes, and `weight._scale` a scale for each output. Its packed codes
// of 2 and 4 bits are not read, since they are stored by groups and the file does not record the weight's shape.

#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

Quantisation describeQuanto(const Layer& layer) {
    const StoredArray codes = layer.codes(2, kMaxLogicalRank);
    Quantisation weight{.name = scaledName(codes.dtype), .shape = codes.shape, .codes = Fields::of(codes)};
    weight.block = codes.shape;
    if (elementCount(layer.part("weight._scale").shape) > 1) weight.block[0] = 1;
    weight.scales = layer.floats("weight._scale", weight.blockCounts(), "a scale for each output");
    return weight;
}

}  // namespace

const CheckpointScheme kQuanto{
    .title = "quanto",
    .methods = "quanto",
    .codes = "weight._data",
    .parts = "weight._scale",
    .holdsCodes = [](const Layer& layer) { return bitsOf(*layer.codesEntry.dtype) == 8; },
    .isEvident = [](const Layer& layer) { return layer.has("weight._scale"); },
    .describe = describeQuanto,
    .lackedVariant =
        [](const Settings& settings) { return unlessAmong(textSetting(settings, "weights"), "int8 float8"); }};

}  // namespace layoutscope::schemes
