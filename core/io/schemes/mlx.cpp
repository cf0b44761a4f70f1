// MLX. `weight` is uint32 [..., K·b/32] with a stream along each row. In the affine mode, `scales` and `biases` have
// one number for each group. The other modes hold narrow floats, with 8-bit scales and no biases.

#include <algorithm>

#include "core/base/text.h"
#include "core/io/names.h"
#include "core/io/schemes/checkpoint_scheme.h"
#include "core/io/schemes/microscaling.h"

namespace layoutscope::schemes {
namespace {

constexpr int kMlxWordBits = 32;
constexpr std::array kMlxBits{2, 3, 4, 5, 6, 8};

/// The shapes give only bits · group size, which settles few cases.
Settings mlxSettingsFromShapes(const Layer& layer, const StoredArray& words) {
    const StoredArray scales = layer.part("scales");
    const auto fits = [&](std::int64_t bits, std::int64_t groupSize) {
        return checkedMultiply(elementCount(scales.shape), bits * groupSize) ==
               elementCount(words.shape) * kMlxWordBits;
    };
    std::vector<Settings> found;
    for (const Microscaling* mode : {&kMxFp4, &kMxFp8, &kNvFp4}) {
        if (!isFloat(scales.dtype) && fits(bitsOf(mode->codes), mode->groupSize))
            found.push_back({{"mode", mode->name}});
    }
    for (const int bits : kMlxBits) {
        for (const unsigned groupSize : {32U, 64U, 128U}) {
            if (isFloat(scales.dtype) && fits(bits, groupSize))
                found.push_back({{"bits", static_cast<unsigned>(bits)}, {"group_size", groupSize}});
        }
    }
    if (found.size() != 1) fail("only a config can give MLX's bits and group size, and there is none");
    return found[0];
}

Quantisation describeMlx(const Layer& layer) {
    const StoredArray words = layer.codes(2, kMaxLogicalRank);
    const Settings fromShapes = layer.isConfigured() ? Settings() : mlxSettingsFromShapes(layer, words);
    const auto own = layer.settings().find(layer.path());
    const Settings& settings = !layer.isConfigured()                               ? fromShapes
                               : own != layer.settings().end() && own->is_object() ? *own
                                                                                   : layer.settings();
    const std::string mode = textSetting(settings, "mode");
    std::optional<std::int64_t> groupSize = wholeSetting(settings, "group_size");
    for (const Microscaling* each : {&kMxFp4, &kMxFp8, &kNvFp4}) {
        if (equalsIgnoringCase(mode, each->name)) return each->describe(layer, words, "scales", groupSize);
    }
    if (!mode.empty() && mode != "affine") fail("MLX's mode {} is not supported", excerpt(mode));

    const std::int64_t bits = wholeSetting(settings, "bits").value_or(0);
    if (std::ranges::count(kMlxBits, bits) == 0) fail("MLX has no codes of {} bits", bits);
    Shape shape = words.shape;
    shape.back() = checkedMultiply(shape.back(), kMlxWordBits) / bits;
    Quantisation weight{.name = fmt::format("MLX {}-bit", bits),
                        .shape = shape,
                        .codes = rowStreams(words, static_cast<int>(bits)),
                        .block = groupsOf(shape, groupSize.value_or(0))};
    const std::string reason = groupsText(bits, *groupSize);
    if (shape.back() % *groupSize != 0) fail("its rows of {} words are not {}", words.shape.back(), reason);
    weight.scales = layer.floats("scales", weight.blockCounts(), reason);
    weight.biases = layer.floats("biases", weight.blockCounts(), reason);
    return weight;
}

}  // namespace

const CheckpointScheme kMlx{.title = "MLX",
                            .methods = "mlx",
                            .codes = "weight",
                            .parts = "scales biases",
                            .holdsCodes = [](const Layer& layer) { return layer.codesAre(DType::UInt32); },
                            .isEvident = [](const Layer& layer) { return !layer.parts.empty(); },
                            .describe = describeMlx,
                            .lackedVariant =
                                [](const Settings& settings) {
                                    return unlessAmong(textSetting(settings, "mode"), "affine mxfp4 mxfp8 nvfp4");
                                }};

}  // namespace layoutscope::schemes
