// AWQ's GEMM form. Of a weight [N, K], `qweight` is [K, N/8], `qzeros` [groups, N/8] and `scales` [groups, N].
// Nibbles 0 to 7 of a word hold the outputs 0, 2, 4, 6, 1, 3, 5, 7.

#include "core/base/arithmetic.h"
#include "core/base/fail.h"
#include "core/io/schemes/checkpoint_scheme.h"

namespace layoutscope::schemes {
namespace {

constexpr int kAwqBits = 4;
constexpr int kAwqCodesInWord = 8;

Fields awqFields(const StoredArray& words) {
    if (words.dtype != DType::Int32) fail("its codes and zero points should be int32, not {}", nameOf(words.dtype));
    Fields fields = transposed(rowStreams(words, kAwqBits));
    fields.order = {0, 4, 1, 5, 2, 6, 3, 7};
    return fields;
}

Quantisation describeAwq(const Layer& layer) {
    if (const auto bits = wholeSetting(layer.settings(), "bits").value_or(kAwqBits); bits != kAwqBits)
        fail("AWQ has no codes of {} bits", bits);
    const StoredArray words = layer.codes();
    const Shape shape{words.shape[1] * kAwqCodesInWord, words.shape[0]};
    std::optional<std::int64_t> groupSize = wholeSetting(layer.settings(), "group_size");
    if (!groupSize) groupSize = evenGroupSize(shape[1], ceilDiv(elementCount(layer.part("scales").shape), shape[0]));
    Quantisation weight{
        .name = "AWQ 4-bit", .shape = shape, .codes = awqFields(words), .block = groupsOf(shape, *groupSize)};
    // AutoRound learns how to round and clip, which leaves errors like GPTQ's.
    weight.carriesErrors = textSetting(layer.settings(), "provider") == "auto-round";
    const std::int64_t groups = weight.blockCounts()[1];
    const std::string reason = "AWQ's " + groupsText(kAwqBits, weight.block[1]);
    weight.scales = layer.floatsTransposed("scales", {groups, shape[0]}, reason);
    weight.zeros = awqFields(layer.part("qzeros", {groups, words.shape[1]}, reason));
    return weight;
}

/// GPTQ has the same names, but as many columns of codes as of scales.
bool isEvidentlyAwq(const Layer& layer) {
    const Shape& codes = layer.codesEntry.shape;
    const Shape scales = layer.has("scales") ? layer.parts.at("scales").shape : Shape{};
    return codes.size() == 2 && scales.size() == 2 && scales[1] == codes[1] * kAwqCodesInWord;
}

std::string lackedAwqVariant(const Settings& settings) {
    if (textSetting(settings, "backend") == "llm-awq") return "llm-awq";
    return unlessAmong(textSetting(settings, settings.contains("version") ? "version" : "format"), "gemm");
}

}  // namespace

const CheckpointScheme kAwq{.title = "AWQ",
                            .methods = "awq",
                            .codes = "qweight",
                            .parts = "qzeros scales",
                            .holdsCodes = [](const Layer&) { return true; },
                            .isEvident = isEvidentlyAwq,
                            .describe = describeAwq,
                            .lackedVariant = lackedAwqVariant};

}  // namespace layoutscope::schemes
