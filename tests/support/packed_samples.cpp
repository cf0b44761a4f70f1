#include "tests/support/packed_samples.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace layoutscope::samples {
namespace {

std::int64_t wordsFor(std::int64_t count, int bits) {
    return (count * bits + 31) / 32;
}

std::vector<std::uint32_t> wordsOf(const std::string& bytes) {
    std::vector<std::uint32_t> words(bytes.size() / 4);
    std::memcpy(words.data(), bytes.data(), bytes.size());
    return words;
}

std::string awqWords(const std::vector<int>& matrix, std::int64_t rows) {
    const std::vector<int> byInput = transposedMatrix(matrix, rows);
    std::vector<int> inPlace;
    for (std::size_t first = 0; first < byInput.size(); first += 8) {
        for (const std::size_t output : {0, 2, 4, 6, 1, 3, 5, 7}) inPlace.push_back(byInput[first + output]);
    }
    return packedStreams(inPlace, rows, 4);
}

SampleTensor transposedScales(const std::string& layer, const GroupedWeight& weight) {
    return {layer + ".scales",
            "F32",
            {weight.groups(), weight.rows},
            bytesOf(transposedMatrix(weight.scales, weight.rows))};
}

}  // namespace

std::vector<float> GroupedWeight::values() const {
    std::vector<float> result;
    for (std::int64_t i = 0; i < rows * columns; ++i) {
        const std::int64_t block = i / columns * groups() + groupOfColumn[i % columns];
        result.push_back(static_cast<float>(codes[i] - zeros[block]) * scales[block]);
    }
    return result;
}

GroupedWeight quantisedInGroups(const std::vector<float>& values, std::int64_t rows, const Grouping& how) {
    GroupedWeight weight{rows, std::ssize(values) / rows, how.bits, how.groupSize};
    for (std::int64_t column = 0; column < weight.columns; ++column)
        weight.groupOfColumn.push_back(
            static_cast<int>(how.shuffled ? (column + column / 8) % weight.groups() : column / how.groupSize));
    const auto blockOf = [&](std::int64_t i) {
        return i / weight.columns * weight.groups() + weight.groupOfColumn[i % weight.columns];
    };
    std::vector<float> lowest(rows * weight.groups());
    std::vector<float> highest(lowest.size());
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        lowest[blockOf(i)] = std::min(lowest[blockOf(i)], how.symmetric ? -std::abs(values[i]) : values[i]);
        highest[blockOf(i)] = std::max(highest[blockOf(i)], how.symmetric ? std::abs(values[i]) : values[i]);
    }
    const int top = (1 << how.bits) - 1;
    for (std::size_t block = 0; block < lowest.size(); ++block) {
        const float scale = weight.scales.emplace_back((highest[block] - lowest[block]) / static_cast<float>(top));
        weight.zeros.push_back(how.symmetric ? (top + 1) / 2 : static_cast<int>(std::lround(-lowest[block] / scale)));
    }
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        const auto level = static_cast<int>(std::lround(values[i] / weight.scales[blockOf(i)]));
        weight.codes.push_back(std::clamp(level + weight.zeros[blockOf(i)], 0, top));
    }
    return weight;
}

std::string packedStreams(const std::vector<int>& numbers, std::int64_t count, int bits) {
    const std::int64_t streamBits = wordsFor(count, bits) * 32;
    std::string bytes(std::ssize(numbers) / count * streamBits / 8, '\0');
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
        for (int bit = 0; bit < bits; ++bit) {
            const std::int64_t at = i / count * streamBits + i % count * bits + bit;
            bytes[at / 8] = static_cast<char>(bytes[at / 8] | ((numbers[i] >> bit) & 1) << (at % 8));
        }
    }
    return bytes;
}

std::string packedDownColumns(const std::vector<int>& matrix, std::int64_t rows, int bits) {
    const std::string streams = packedStreams(transposedMatrix(matrix, rows), rows, bits);
    return bytesOf(transposedMatrix(wordsOf(streams), std::ssize(matrix) / rows));
}

std::vector<SampleTensor> gptqTensors(const std::string& layer, const GroupedWeight& weight, int version) {
    // The first version takes 1 from all the fields of a word at once, but from 3-bit fields one by one.
    std::vector<int> zeros = transposedMatrix(weight.zeros, weight.rows);
    for (int& zero : zeros) zero -= version == 1 && weight.bits == 3 ? 1 : 0;
    std::vector<std::uint32_t> words = wordsOf(packedStreams(zeros, weight.rows, weight.bits));
    for (std::uint32_t& word : words)
        word -= version == 1 && weight.bits != 3 ? 0xFFFFFFFFU / ((1U << weight.bits) - 1) : 0;
    return {{layer + ".qweight",
             "I32",
             {wordsFor(weight.columns, weight.bits), weight.rows},
             packedDownColumns(transposedMatrix(weight.codes, weight.rows), weight.columns, weight.bits)},
            {layer + ".qzeros", "I32", {weight.groups(), wordsFor(weight.rows, weight.bits)}, bytesOf(words)},
            transposedScales(layer, weight),
            {layer + ".g_idx", "I32", {weight.columns}, bytesOf(weight.groupOfColumn)}};
}

std::vector<SampleTensor> awqTensors(const std::string& layer, const GroupedWeight& weight) {
    return {{layer + ".qweight", "I32", {weight.columns, weight.rows / 8}, awqWords(weight.codes, weight.rows)},
            {layer + ".qzeros", "I32", {weight.groups(), weight.rows / 8}, awqWords(weight.zeros, weight.rows)},
            transposedScales(layer, weight)};
}

std::string quantisationConfig(const std::string& method, const std::string& settings) {
    return fmt::format(R"({{"quantization_config": {{"quant_method": "{}"{}{}}}}})", method,
                       settings.empty() ? "" : ", ", settings);
}

std::string gptqConfig(const GroupedWeight& weight, int version) {
    return quantisationConfig(
        "gptq", fmt::format(R"("bits": {}, "group_size": {}, "desc_act": {}, "checkpoint_format": "{}")", weight.bits,
                            weight.groupSize, !std::ranges::is_sorted(weight.groupOfColumn),
                            version == 1 ? "gptq" : "gptq_v2"));
}

std::string awqConfig(const GroupedWeight& weight) {
    return quantisationConfig("awq",
                              fmt::format(R"("bits": 4, "group_size": {}, "version": "GEMM")", weight.groupSize));
}

}  // namespace layoutscope::samples
