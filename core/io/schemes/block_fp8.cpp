// FP8 as DeepSeek and Transformers write it. `weight_scale_inv` has a scale for each block, and despite its name it
// multiplies. Blocks at the edges are short, so their size comes from the config. Without blocks, `weight_scale` is
// for the tensor or for each row.

#include <algorithm>

#include "core/base/fail.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

Quantisation describeBlockFp8(const Layer& layer) {
    const StoredArray codes = layer.codes(2, kMaxLogicalRank);
    if (!isFloat(codes.dtype)) fail("its codes are {}, which FP8 does not have", nameOf(codes.dtype));
    const Shape size = sizesSetting(layer.settings(), "weight_block_size");
    const std::string_view scales = layer.has("weight_scale") ? "weight_scale" : "weight_scale_inv";
    if (size.empty()) return byTensorOrRow(layer, codes, scales);
    if (size.size() != 2) fail("the config's weight_block_size is {}, not two sizes", shapeText(size));
    Quantisation weight{.name = scaledName(codes.dtype),
                        .shape = codes.shape,
                        .codes = Fields::of(codes),
                        .block = Shape(codes.shape.size(), 1)};
    std::ranges::copy(size, weight.block.end() - 2);
    const std::string reason = "blocks of " + shapeText(size);
    weight.scales = layer.has(scales, DType::UInt8)
                        ? layer.narrowFloats(scales, DType::Float8E8M0Fnu, weight.blockCounts(), reason)
                        : layer.floats(scales, weight.blockCounts(), reason);
    return weight;
}

}  // namespace

const CheckpointScheme kBlockFp8{
    .title = "FP8",
    .methods = "fp8 fbgemm_fp8",
    .codes = "weight",
    .parts = "weight_scale_inv weight_scale",
    .holdsCodes =
        [](const Layer& layer) { return bitsOf(*layer.codesEntry.dtype) == 8 && layer.codesEntry.shape.size() > 1; },
    // With no config, the scales are found by their names.
    .isEvident = [](const Layer&) { return false; },
    .describe = describeBlockFp8};

}  // namespace layoutscope::schemes
