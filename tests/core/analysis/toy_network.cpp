#include "tests/core/analysis/toy_network.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "core/io/open.h"
#include "core/report/reports.h"

namespace layoutscope {
namespace {

constexpr std::int64_t kChannels = 20;
constexpr std::int64_t kRows = 10;
constexpr std::int64_t kColumns = 12;

std::uint16_t bfloat16Of(float value) {
    return static_cast<std::uint16_t>((std::bit_cast<std::uint32_t>(value) + 0x8000) >> 16);
}

void roundTo(ToyPrecision precision, ToyLayer& layer) {
    const float step = toyStepOf(layer);
    for (float& value : layer.values) {
        if (precision == ToyPrecision::BFloat16) value = std::bit_cast<float>(std::uint32_t{bfloat16Of(value)} << 16);
        if (precision == ToyPrecision::Int8) value = std::round(value / step) * step;
    }
}

ToyLayer convolve(ToyLayer x, std::mt19937& random, bool repeatsEdge, bool swapsAxes) {
    std::normal_distribution<float> normal(0, std::sqrt(2.0F / (9 * kChannels)));
    ToyLayer y{.shape = x.shape, .values = std::vector<float>(x.values.size())};
    for (std::int64_t tap = 0; tap < kChannels * kChannels * 9; ++tap) {
        const float weight = normal(random);
        const std::int64_t down = (swapsAxes ? tap % 3 : tap % 9 / 3) - 1;
        const std::int64_t right = (swapsAxes ? tap % 9 / 3 : tap % 3) - 1;
        const float* in = &x.at(tap / 9 % kChannels, 0, 0);
        float* out = &y.at(tap / 9 / kChannels, 0, 0);
        for (std::int64_t h = 0; h < kRows; ++h) {
            const std::int64_t row = h + down < 0 || h + down == kRows ? h : h + down;
            for (std::int64_t w = 0; w < kColumns; ++w) {
                const std::int64_t column = w + right < 0 || w + right == kColumns ? w : w + right;
                if (repeatsEdge || (row == h + down && column == w + right))
                    out[h * kColumns + w] += weight * in[row * kColumns + column];
            }
        }
    }
    return y;
}

}  // namespace

ToyRun runToyNetwork(const ToyOptions& options) {
    std::mt19937 random(options.seed);
    ToyRun run;
    const auto emit = [&](const std::string& name, const std::string& op, ToyLayer layer) {
        layer.name = name;
        layer.op = op;
        if (name == options.faulty && options.damage) options.damage(layer);
        if (!op.empty()) roundTo(options.precision, layer);
        return run.emplace_back(std::move(layer));
    };
    const auto convolution = [&](const std::string& name, const std::string& op, const ToyLayer& x) {
        const bool isFaulty = name == options.faulty;
        return emit(name, op,
                    convolve(x, random, isFaulty && options.repeatsEdge, isFaulty && options.swapsFilterAxes));
    };
    const auto rectified = [](ToyLayer layer) {
        for (float& value : layer.values) value = std::max(value, 0.0F);
        return layer;
    };
    ToyLayer x{.shape = {1, kChannels, kRows, kColumns}, .values = std::vector<float>(kChannels * kRows * kColumns)};
    std::normal_distribution<float> normal;
    for (float& value : x.values) value = normal(random);
    x = emit("input", "Input", x);
    for (const std::string block : {"block1.", "block2.", "block3."}) {
        const ToyLayer inner = emit(block + "relu1", "ConvRelu", rectified(convolution(block + "conv1", "", x)));
        ToyLayer sum = convolution(block + "conv2", "Conv", inner);
        for (std::size_t i = 0; i < sum.values.size(); ++i) sum.values[i] += x.values[i];
        x = emit(block + "out", "AddRelu", rectified(sum));
    }
    return run;
}

float toyStepOf(const ToyLayer& layer) {
    return std::max(std::ranges::max(layer.values), -std::ranges::min(layer.values)) / 127;
}

std::string toyBytes(const ToyLayer& layer, ToyPrecision precision, std::int64_t block) {
    std::vector<float> slots = layer.values;
    const std::int64_t area = layer.shape[2] * layer.shape[3];
    if (block > 0) slots.assign((layer.shape[1] + block - 1) / block * block * area, 0);
    for (std::int64_t i = 0; block > 0 && i < std::ssize(layer.values); ++i)
        slots[(i / area / block * area + i % area) * block + i / area % block] = layer.values[i];
    if (precision == ToyPrecision::Float32) return bytesOf(slots);
    const float step = toyStepOf(layer);
    std::string bytes;
    for (const float value : slots) {
        bytes += precision == ToyPrecision::Int8 ? std::string(1, static_cast<char>(std::lround(value / step)))
                                                 : bytesOf<std::uint16_t>({bfloat16Of(value)});
    }
    return bytes;
}

std::string toyNpy(const ToyLayer& layer) {
    const std::string shape = shapeText(layer.shape);
    return npyFile("<f4", "(" + shape.substr(1, shape.size() - 2) + ",)", bytesOf(layer.values));
}

void TwoRuns::writeNamed(const std::string& run, const ToyRun& layers) const {
    std::filesystem::remove_all(folder.path() / run);
    for (std::size_t i = 0; i < layers.size(); ++i)
        folder.write(fmt::format("{}/{:03}_{}.npy", run, i, layers[i].name), toyNpy(layers[i]));
}

void TwoRuns::writeBare(const ToyRun& layers, ToyPrecision precision, std::int64_t block) const {
    std::filesystem::remove_all(folder.path() / "other");
    int number = 0;
    for (const ToyLayer& layer : layers) {
        if (!layer.op.empty())
            folder.write(fmt::format("other/{}_{}_out0.bin", number++, layer.op), toyBytes(layer, precision, block));
    }
}

tracing::Trace TwoRuns::trace(const tracing::TraceOptions& options, const std::string& reference,
                              const std::string& other) const {
    return runTrace(std::make_shared<const Listing>(openListing(folder.path() / reference)),
                    std::make_shared<const Listing>(openListing(folder.path() / other)), options);
}

std::string TwoRuns::firstBad(const tracing::Trace& trace) {
    return trace.culprit ? trace.pairs[trace.culprit->pair].reference->name.stem : "none";
}

std::string TwoRuns::summary(const tracing::Trace& trace) {
    return jsonOf(trace)["summary"].get<std::string>();
}

}  // namespace layoutscope
