// The MXFP4 experts of gpt-oss. `X_blocks` is [E, N, K/32, 16] and `X_scales` [E, N, K/32], while the float tensor `X`
// is [E, K, N]. The weight is described in that order, since nothing else tells where a square one's axes went.

#include "core/io/schemes/checkpoint_scheme.h"
#include "core/io/schemes/microscaling.h"

namespace layoutscope::schemes {
namespace {

constexpr std::int64_t kBytesInMxFp4Group = 16;

Quantisation describeGptOss(const Layer& layer) {
    const StoredArray blocks = layer.codes(3, kMaxLogicalRank);
    Shape counts(blocks.shape.begin(), blocks.shape.end() - 1);
    if (blocks.shape.back() != kBytesInMxFp4Group)
        fail("its codes are {}, but a block of MXFP4 has {} bytes", shapeText(blocks.shape), kBytesInMxFp4Group);
    Fields scales = layer.narrowFloats("scales", kMxFp4.scales, counts, kMxFp4.name);
    scales = rowStreams(scales.words, scales.bits, scales.dtype);
    Fields codes = rowStreams(blocks, bitsOf(kMxFp4.codes), kMxFp4.codes);
    codes.strideBits.erase(codes.strideBits.end() - 2);  // A row's blocks are one stream.

    Shape shape = std::move(counts);
    shape.back() *= kMxFp4.groupSize;
    Shape block = groupsOf(shape, kMxFp4.groupSize);
    for (Shape* each : {&shape, &block}) std::iter_swap(each->end() - 2, each->end() - 1);
    return {.name = std::string(kMxFp4.name),
            .shape = shape,
            .codes = transposed(codes),
            .block = block,
            .scales = transposed(scales)};
}

}  // namespace

const CheckpointScheme kGptOss{.title = "MXFP4",
                               .methods = "mxfp4",
                               .codes = "blocks",
                               .parts = "scales",
                               .weight = "",
                               .holdsCodes = [](const Layer& layer) { return layer.codesAre(DType::UInt8); },
                               .isEvident =
                                   [](const Layer& layer) {
                                       const Shape& shape = layer.codesEntry.shape;
                                       return layer.has("scales", DType::UInt8) && shape.size() > 2 &&
                                              shape.back() == kBytesInMxFp4Group;
                                   },
                               .describe = describeGptOss};

}  // namespace layoutscope::schemes
