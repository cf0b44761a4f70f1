// torchao, as Transformers saves it in safetensors. `_weight_qdata` holds a byte for each code, whatever its width, and
// `_weight_scale` and `_weight_zero_point` have one number for each block.

#include "core/base/fail.h"
#include "core/base/text.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

/// torchao writes each object as its `_type` and its `_data`.
const Settings& torchaoConfigIn(const Settings& settings) {
    return groupSetting(groupSetting(settings, "quant_type"), "default");
}

std::string torchaoSetting(const Settings& settings, const char* key) {
    return textSetting(groupSetting(groupSetting(torchaoConfigIn(settings), "_data"), key), "_data");
}

Quantisation describeTorchao(const Layer& layer) {
    const StoredArray codes = layer.codes(2, kMaxLogicalRank);
    const StoredArray scales = layer.part("_weight_scale");
    Shape block = codes.shape;
    for (std::size_t axis = 0; axis < block.size() && elementCount(scales.shape) > 1; ++axis) {
        if (scales.shape.size() != block.size() || block[axis] % scales.shape[axis] != 0)
            fail("its scales {} do not divide its codes {}", shapeText(scales.shape), shapeText(codes.shape));
        block[axis] /= scales.shape[axis];
    }
    Quantisation weight{
        .name = scaledName(codes.dtype), .shape = codes.shape, .codes = Fields::of(codes), .block = block};
    weight.scales = layer.floats("_weight_scale", weight.blockCounts(), "a scale for each block");
    if (layer.has("_weight_zero_point"))
        weight.zeros = Fields::of(layer.part("_weight_zero_point", scales.shape, "a zero point for each scale"));
    const std::string type = torchaoSetting(layer.settings(), "weight_dtype");
    const std::int64_t bits = type.starts_with("int") ? parseInteger(type.substr(3)).value_or(0) : 0;
    if (bits > 0 && bits < 8) {
        weight.name = fmt::format("torchao {}-bit", bits);
        weight.rangeBits = static_cast<int>(bits);
    }
    return weight;
}

std::string lackedTorchaoVariant(const Settings& settings) {
    const std::string type = textSetting(torchaoConfigIn(settings), "_type");
    const std::string lacked = unlessAmong(type,
                                           "int8weightonlyconfig int8dynamicactivationint8weightconfig "
                                           "float8weightonlyconfig float8dynamicactivationfloat8weightconfig "
                                           "intxweightonlyconfig int8dynamicactivationintxweightconfig");
    if (type.empty() || !lacked.empty()) return type.empty() ? "with no default type" : lacked;
    return unlessAmong(torchaoSetting(settings, "intx_packing_format"), "unpacked_to_int8");
}

}  // namespace

const CheckpointScheme kTorchao{.title = "torchao",
                                .methods = "torchao",
                                .codes = "_weight_qdata",
                                .parts = "_weight_scale _weight_zero_point",
                                .holdsCodes = [](const Layer& layer) { return bitsOf(*layer.codesEntry.dtype) == 8; },
                                // Only its config tells whole codes from packed ones.
                                .isEvident = [](const Layer&) { return false; },
                                .describe = describeTorchao,
                                .lackedVariant = lackedTorchaoVariant};

}  // namespace layoutscope::schemes
