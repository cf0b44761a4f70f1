#include "core/session/example_comparisons.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "core/analysis/probe/probe_code.h"
#include "core/base/fail.h"
#include "core/convert/converter.h"
#include "core/examples/examples.h"
#include "core/io/input.h"
#include "core/io/tensor_writer.h"
#include "core/values/values.h"

namespace layoutscope {
namespace {

Tensor converted(const Tensor& tensor, const TargetDescription& target) {
    return Converter("cpu").convert(makeConversion(tensor, target)).tensor;
}

std::filesystem::path writeAs(const Tensor& tensor, const TargetDescription& target,
                              const std::filesystem::path& path) {
    std::error_code error;
    if (std::filesystem::create_directories(path.parent_path(), error); error)
        fail("{}: {}", path.parent_path().string(), error.message());
    const Tensor result = converted(tensor, target);
    TensorWriter writer(path, "", result.dtype(), result.layout(), {});
    writer.write(result.stored().footprint());
    writer.commit();
    return path;
}

Tensor floatsOf(const Shape& shape, const std::function<double(const Index&)>& valueAt) {
    std::vector<float> values(elementCount(shape));
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<float>(valueAt(unflatten(shape, i)));
    return Tensor(
        {.storage = Buffer::copyOf(std::as_bytes(std::span(values))), .dtype = DType::Float32, .shape = shape});
}

Tensor testCardTensor() {
    return readTensor(findTensor(exampleListing(), "test card")).tensor;
}

/// A device dump in which one tile is too dark.
Settings twoTensors(const std::filesystem::path& folder) {
    const Tensor card = converted(testCardTensor(), {.cast = "float32", .scale = "1/255"});
    const Tensor damaged = floatsOf(card.shape(), [&](const Index& at) {
        return valueOf(card.bitsAt(at), card.dtype()) * (at[2] / 16 == 1 && at[3] / 16 == 3 ? 0.7 : 1);
    });
    return {.path = writeAs(damaged, {.to = "NC1HWC0_C04", .cast = "float16"}, folder / "device.bin"),
            .comparison = ComparisonSettings{.referencePath = writeAs(card, {}, folder / "host.npy")}};
}

/// A converter that transposes and casts. It forgets one square matrix, and loses the last rows of another.
Settings twoCheckpoints(const std::filesystem::path& folder) {
    constexpr int kLayers = 12;
    const std::pair<const char*, Shape> roles[] = {
        {"q_proj", {48, 48}}, {"up_proj", {64, 48}}, {"down_proj", {48, 64}}};
    std::minstd_rand random;
    std::normal_distribution<double> normal(0, 0.02);
    for (int layer = 0; layer < kLayers; ++layer) {
        for (const auto& [role, shape] : roles) {
            const std::string name = fmt::format("layers/{}/{}.npy", layer, role);
            const Tensor weights =
                floatsOf(shape, [&](const Index& at) { return normal(random) * (at[1] % 11 == 3 ? 2 : 1); });
            const Tensor arrived = floatsOf(shape, [&](const Index& at) {
                return name == "layers/4/up_proj.npy" && at[0] >= 56 ? 0 : valueOf(weights.bitsAt(at), weights.dtype());
            });
            writeAs(weights, {}, folder / "original" / name);
            writeAs(arrived, {.to = name == "layers/9/q_proj.npy" ? "plain" : "o i -> i o", .cast = "float16"},
                    folder / "converted" / name);
        }
    }
    return {
        .path = folder / "converted",
        .comparison = ComparisonSettings{.kind = ComparisonKind::Checkpoints, .referencePath = folder / "original"}};
}

/// Each of `channels` maps mixes the 3×3 neighbourhoods of all of `x`. Outside it are zeros, or else its edge.
Tensor convolved(const Tensor& x, std::int64_t channels, int seed, bool repeatsEdge) {
    const Shape& shape = x.shape();
    std::minstd_rand random(seed);
    std::normal_distribution<double> normal(0, 1.4 / std::sqrt(9 * shape[1]));
    std::vector<double> weights(channels * shape[1] * 9);
    for (double& weight : weights) weight = normal(random);
    std::vector<float> inputs(elementCount(shape));
    Values(x).read({0, std::ssize(inputs)}, inputs.data());
    return floatsOf({1, channels, shape[2], shape[3]}, [&](const Index& at) {
        double sum = 0;
        for (std::int64_t tap = 0; tap < shape[1] * 9; ++tap) {
            const std::int64_t row = at[2] + tap % 9 / 3 - 1;
            const std::int64_t column = at[3] + tap % 3 - 1;
            const std::int64_t inRow = std::clamp<std::int64_t>(row, 0, shape[2] - 1);
            const std::int64_t inColumn = std::clamp<std::int64_t>(column, 0, shape[3] - 1);
            if (repeatsEdge || (row == inRow && column == inColumn))
                sum += weights[at[1] * shape[1] * 9 + tap] * inputs[(tap / 9 * shape[2] + inRow) * shape[3] + inColumn];
        }
        return sum;
    });
}

/// A small network, and a device that fuses its ReLUs, computes in float16 and pads one convolution wrongly.
Settings twoRuns(const std::filesystem::path& folder) {
    constexpr int kLayers = 10;
    constexpr int kFaultyLayer = 7;
    constexpr std::int64_t kChannels = 6;
    const auto rectified = [](const Tensor& x) {
        return floatsOf(x.shape(), [&](const Index& at) { return std::max(valueOf(x.bitsAt(at), x.dtype()), 0.0); });
    };
    const Tensor card = converted(testCardTensor(), {.cast = "float32", .scale = "1/255"});
    Tensor host = floatsOf({1, 3, card.shape()[2] / 2, card.shape()[3] / 2}, [&](const Index& at) {
        return valueOf(card.bitsAt({0, at[1], 2 * at[2], 2 * at[3]}), card.dtype());
    });
    Tensor device = host;
    for (int layer = 1; layer <= kLayers; ++layer) {
        host = convolved(host, kChannels, layer, false);
        writeAs(host, {}, folder / "pytorch" / fmt::format("{:02}_conv{}.npy", 2 * layer - 2, layer));
        host = rectified(host);
        writeAs(host, {}, folder / "pytorch" / fmt::format("{:02}_relu{}.npy", 2 * layer - 1, layer));
        device = converted(rectified(convolved(device, kChannels, layer, layer == kFaultyLayer)), {.cast = "float16"});
        writeAs(device, {.to = "NC1HWC0"}, folder / "board" / fmt::format("{}_ConvRelu_out0.bin", layer));
    }
    return {.path = folder / "board",
            .comparison = ComparisonSettings{.kind = ComparisonKind::Runs, .referencePath = folder / "pytorch"}};
}

/// A packer that puts the channel blocks outside the batch.
Settings probedPacker(const std::filesystem::path& folder) {
    const Tensor probe = ProbeCode({2, 20, 4, 6}, DType::Float16).probe(0);
    return {.path = writeAs(probe, {.to = "n (c1 c0) h w -> c1 n h w c0, c0=16"}, folder / "packed.bin"),

            .comparison = ComparisonSettings{.kind = ComparisonKind::Probe,
                                             .reference = {.dtype = "float16", .shape = "2,20,4,6", .from = "NC1HWC0"},
                                             .asStored = true}};
}

Settings unknownBytes(const std::filesystem::path& folder) {
    return {.path =
                writeAs(testCardTensor(), {.to = "NHWC", .cast = "float16", .scale = "1/255"}, folder / "unknown.bin")};
}

}  // namespace

std::span<const ExampleComparison> exampleComparisons() {
    static constexpr ExampleComparison kAll[] = {{"Two Tensors", twoTensors},
                                                 {"Two Runs", twoRuns},
                                                 {"Two Checkpoints", twoCheckpoints},
                                                 {"A Probed Packer", probedPacker},
                                                 {"Unknown Bytes", unknownBytes}};
    return kAll;
}

}  // namespace layoutscope
