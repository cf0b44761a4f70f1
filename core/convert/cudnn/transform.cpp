#include "core/convert/cudnn/transform.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "core/convert/cuda/nest_geometry.h"

namespace layoutscope::gpu {
namespace {

constexpr std::size_t kMinRank = 4;
constexpr std::size_t kMaxRank = 8;
constexpr std::size_t kMaxTransforms = 64;

Nest inBytes(Nest nest, int elementBytes) {
    for (Loop& loop : nest.loops) {
        loop.sourceStride *= elementBytes;
        loop.targetStride *= elementBytes;
    }
    nest.loops.push_back({.extent = elementBytes, .targetStride = 1, .sourceStride = 1});
    nest.sourceStart *= elementBytes;
    nest.targetStart *= elementBytes;
    return simplified(nest);
}

/// Names the formats if the loops are a dense batch of transposes, which cuDNN has kernels of its own for.
void nameFormats(Transform& transform, std::vector<Loop> loops) {
    if (loops.size() != 2 && loops.size() != 3) return;
    const Loop rows = loops[loops.size() - 2];
    const Loop columns = loops.back();
    const std::int64_t matrix = rows.extent * columns.extent;
    const Loop batch = loops.size() == 3 ? loops.front() : Loop{1, matrix, matrix};
    if (columns.targetStride != 1 || rows.targetStride != columns.extent || rows.sourceStride != 1 ||
        columns.sourceStride != rows.extent || batch.targetStride != matrix || batch.sourceStride != matrix) {
        return;
    }
    // Either reading describes the same bytes. The shorter loop is taken for the channels.
    const bool toChannelsLast = columns.extent <= rows.extent;
    const auto [channels, pixels] = std::minmax(columns.extent, rows.extent);
    // cuDNN 9 refuses vectors of 32 in both directions. One such vector has the bytes of NHWC.
    const bool vectors = transform.source.dtype == DType::Int8 && transform.target.dtype == DType::Int8 &&
                         channels == 4 && transform.source.offsetBytes % channels == 0 &&
                         transform.target.offsetBytes % channels == 0;
    (toChannelsLast ? transform.source : transform.target).format = TensorFormat::Nchw;
    (toChannelsLast ? transform.target : transform.source).format =
        vectors ? TensorFormat::NchwVectC : TensorFormat::Nhwc;
    for (TensorDescription* side : {&transform.source, &transform.target}) {
        side->extents = {static_cast<int>(batch.extent), static_cast<int>(channels), static_cast<int>(pixels), 1};
        side->strides.clear();
    }
}

TensorDescription describe(const LinearForm& form, const Nest& nest, DType dtype) {
    const std::int64_t span = rangeOf(form, nest).size();
    if (span > INT32_MAX)
        decline(fmt::format("takes tensors that span under 2^31 elements, and this one spans {}", span));
    TensorDescription description{.dtype = dtype, .offsetBytes = bytesFor(dtype, form.start)};
    for (std::size_t l = nest.loops.size(); l < kMinRank; ++l) {
        description.extents.push_back(1);
        description.strides.push_back(static_cast<int>(span));
    }
    for (std::size_t l = 0; l < nest.loops.size(); ++l) {
        description.extents.push_back(static_cast<int>(nest.loops[l].extent));
        description.strides.push_back(nest.loops[l].extent == 1 ? 1 : static_cast<int>(form.steps[l]));
    }
    return description;
}

Transform transformOf(const Nest& nest, TransformTypes types) {
    if (nest.loops.size() > kMaxRank) {
        decline(fmt::format("takes up to {} axes, and this conversion needs {}", kMaxRank, nest.loops.size()));
    }
    std::int64_t covered = 1;
    for (const std::size_t l : loopsInSourceOrder(nest)) {
        const Loop& loop = nest.loops[l];
        if (loop.extent == 1) continue;
        if (loop.sourceStride < covered)
            decline("cannot flip or repeat elements: its strides must not overlap or be negative");
        covered += loop.sourceStride * (loop.extent - 1);
    }
    Transform transform{describe(sourceForm(nest), nest, types.source), describe(targetForm(nest), nest, types.target)};
    nameFormats(transform, nest.loops);
    return transform;
}

void addTransforms(const Nest& nest, TransformTypes types, std::vector<Transform>& transforms) {
    if (isAllPadding(nest)) return;
    if (nest.bounds.empty() && transforms.size() < kMaxTransforms) {
        transforms.push_back(transformOf(types.perElement == 1 ? nest : inBytes(nest, types.perElement), types));
        return;
    }
    std::vector<Nest> pieces;
    if (!nest.bounds.empty()) {
        const std::vector<std::int64_t>& steps = nest.bounds.front().position.steps;
        const auto furthest = std::ranges::max_element(steps, {}, [](std::int64_t step) { return std::abs(step); });
        pieces = cutAtBound(nest, nest.bounds.front(), furthest - steps.begin());
    }
    if (pieces.empty()) decline("moves boxes of elements, and this padding does not leave a few boxes");
    for (const Nest& piece : pieces) addTransforms(piece, types, transforms);
}

}  // namespace

std::vector<Transform> planTransforms(const Nest& nest, TransformTypes types) {
    if (!nest.tables.empty()) decline("follows strides, and no strides describe this order of elements");
    std::vector<Transform> transforms;
    addTransforms(simplified(nest), types, transforms);
    return transforms;
}

}  // namespace layoutscope::gpu
