// GPTQ. Of a weight [N, K], `qweight` [K·b/32, N] has a stream down each column, `qzeros` [groups, N·b/32] one along
// each row, `scales` is [groups, N], and `g_idx` [K] gives each column's group.

#include <algorithm>
#include <bit>

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

std::string gptqFormatOf(const Settings& settings) {
    return textSetting(settings, settings.contains("checkpoint_format") ? "checkpoint_format" : "format");
}

/// A setting of the first rule of `dynamic` that matches the layer, or else of the model.
const Settings& gptqSettingsWith(const char* key, const Layer& layer) {
    const Settings& rules = groupSetting(layer.settings(), "dynamic");
    for (const auto& rule : rules.items()) {
        const bool excludes = rule.key().starts_with("-:");
        if (!matchesStart(rule.key().substr(excludes || rule.key().starts_with("+:") ? 2 : 0), layer.path())) continue;
        if (excludes) fail("the config's 'dynamic' leaves it in float");
        return rule.value().contains(key) ? rule.value() : layer.settings();
    }
    return layer.settings();
}

/// With no config, only symmetric zero points tell the versions apart: all are 2^(b-1), or all one less.
bool isFirstGptqVersion(const Layer& layer, int bits, int wordBits) {
    if (layer.isConfigured()) return gptqFormatOf(layer.settings()) != "gptq_v2";
    constexpr std::int64_t kWordsLookedAt = 256;
    const std::vector<double> words =
        layer.firstNumbers("qzeros", std::min(kWordsLookedAt, layer.part("qzeros").shape[1]));
    const auto allAre = [&](int zero) {
        for (std::int64_t bit = 0; bit < std::ssize(words) * wordBits; ++bit) {
            const auto word = static_cast<std::int64_t>(words[bit / wordBits]);
            if ((((word >> (bit % wordBits)) ^ (zero >> (bit % bits))) & 1) != 0) return false;
        }
        return true;
    };
    const int middle = 1 << (bits - 1);
    if (!allAre(middle - 1) && !allAre(middle))
        fail("only a config can say whether its zero points are of GPTQ's first or second version, and there is none");
    return allAre(middle - 1);
}

Quantisation describeGptq(const Layer& layer) {
    const StoredArray words = layer.codes();
    const int wordBits = bitsOf(words.dtype);
    const std::int64_t rows = words.shape[1];
    const StoredArray storedZeros = layer.part("qzeros");
    if (storedZeros.shape.size() != 2 || storedZeros.dtype != words.dtype)
        fail("its 'qzeros' should be a matrix of {}", nameOf(words.dtype));
    const std::int64_t width = wholeSetting(gptqSettingsWith("bits", layer), "bits")
                                   .value_or(checkedMultiply(storedZeros.shape[1], wordBits) / rows);
    if (width != 2 && width != 3 && width != 4 && width != 8) fail("GPTQ has no codes of {} bits", width);
    const auto bits = static_cast<int>(width);

    const bool indexed = layer.has("g_idx") || flagSetting(gptqSettingsWith("desc_act", layer), "desc_act") == true;
    const std::int64_t columns =
        indexed ? elementCount(layer.part("g_idx").shape) : checkedMultiply(words.shape[0], wordBits) / bits;
    expectCodes(words, {ceilDiv(columns * bits, wordBits), rows}, fmt::format("{} inputs of {} bits", columns, bits));
    std::optional<std::int64_t> groupSize = wholeSetting(gptqSettingsWith("group_size", layer), "group_size");
    if (const std::int64_t groups = storedZeros.shape[0]; !groupSize) {
        // Where there is an index, it decides, and the size only has to give so many groups.
        const auto usual = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(ceilDiv(columns, groups)));
        groupSize = indexed && ceilDiv(columns, usual) == groups ? usual : evenGroupSize(columns, groups);
    }

    Quantisation weight{.name = fmt::format("GPTQ {}-bit", bits),
                        .shape = {rows, columns},
                        .codes = transposed(columnStreams(words, bits)),
                        .block = groupsOf({rows, columns}, *groupSize),
                        .carriesErrors = true};
    const std::int64_t groups = weight.blockCounts()[1];
    const std::string reason = groupsText(bits, weight.block[1]);
    weight.scales = layer.floatsTransposed("scales", {groups, rows}, reason);
    weight.zeros = transposed(rowStreams(layer.part("qzeros", {groups, ceilDiv(rows * bits, wordBits)}, reason), bits));
    weight.zeros->storedLessOne = isFirstGptqVersion(layer, bits, wordBits);
    if (indexed) weight.groupIndex = Fields::of(layer.part("g_idx"));
    return weight;
}

}  // namespace

const CheckpointScheme kGptq{
    .title = "GPTQ",
    .methods = "gptq",
    .codes = "qweight",
    .parts = "qzeros scales g_idx",
    .holdsCodes =
        [](const Layer& layer) {
            return layer.codesAre(DType::Int32) || layer.codesAre(DType::Int16) || layer.codesAre(DType::Int8);
        },
    .isEvident = [](const Layer& layer) { return layer.has("qzeros") || layer.codesAre(DType::Int32); },
    .describe = describeGptq,
    .lackedVariant = [](const Settings& settings) { return unlessAmong(gptqFormatOf(settings), "gptq gptq_v2"); }};

}  // namespace layoutscope::schemes
