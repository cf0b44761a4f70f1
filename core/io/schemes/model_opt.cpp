// NVIDIA's ModelOpt. NVFP4 has `weight` [N, K/2], `weight_scale` [N, K/16], and one `weight_scale_2` that multiplies
// them all. FP8 has a scale for the tensor or for each row.

#include "core/io/schemes/checkpoint_scheme.h"
#include "core/io/schemes/microscaling.h"

namespace layoutscope::schemes {
namespace {

Quantisation describeModelOpt(const Layer& layer) {
    const StoredArray codes = layer.codes(2, kMaxLogicalRank);
    if (layer.codesAre(DType::Float8E4M3Fn)) return byTensorOrRow(layer, codes, "weight_scale");
    Quantisation weight = kNvFp4.describe(layer, codes, "weight_scale", wholeSetting(layer.settings(), "group_size"));
    weight.secondScale = {.scales = layer.floats("weight_scale_2", {}, "NVFP4")};
    return weight;
}

}  // namespace

const CheckpointScheme kModelOpt{
    .title = "ModelOpt",
    .methods = "modelopt modelopt_fp4",
    .codes = "weight",
    .parts = "weight_scale weight_scale_2",
    .holdsCodes =
        [](const Layer& layer) { return layer.codesAre(DType::UInt8) || layer.codesAre(DType::Float8E4M3Fn); },
    .isEvident =
        [](const Layer& layer) {
            return layer.codesAre(DType::UInt8) &&
                   (layer.has("weight_scale_2") || layer.has("weight_scale", DType::Float8E4M3Fn));
        },
    .describe = describeModelOpt,
    .lackedVariant =
        [](const Settings& settings) {
            return unlessAmong(textSetting(settings, "quant_algo"), "nvfp4 w4a16_nvfp4 fp8 fp8_per_channel_per_token");
        }};

}  // namespace layoutscope::schemes
