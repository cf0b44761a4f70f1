#include "tests/core/analysis/ggml_quantiser.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <span>

#include "core/io/formats/gguf_code_books.h"
#include "tests/support/sample_files.h"

namespace layoutscope {
namespace {

using Floats = std::span<const float>;

void put(std::string& block, std::int64_t firstBit, int count, int value) {
    for (int i = 0; i < count; ++i) {
        char& byte = block.at((firstBit + i) / 8);
        const int mask = 1 << (firstBit + i) % 8;
        byte = static_cast<char>((value >> i & 1) != 0 ? byte | mask : byte & ~mask);
    }
}

/// Rounded to nearest. @pre `value` is a positive normal number of that format.
int floatBits(double value, int mantissaBits, int bias) {
    const int exponent = std::ilogb(value);
    const auto mantissa = static_cast<int>(std::lround(std::ldexp(value, mantissaBits - exponent)));
    return ((exponent + bias - 1) << mantissaBits) + mantissa;
}

int halfBits(double value) {
    return floatBits(std::abs(value), 10, 15) | (value < 0 ? 0x8000 : 0);
}

double largestOf(Floats values) {
    return std::max(std::ranges::max(values), -std::ranges::min(values));
}

/// Scales that just cover the values, the same for every group of a block.
std::string scalesFor(const GgmlType& type, Floats values) {
    const double top = largestOf(values);
    const auto half = [](double value) {
        return bytesOf<std::uint16_t>({static_cast<std::uint16_t>(halfBits(value))});
    };
    const auto times = [](int count, int byte) { return std::string(count, static_cast<char>(byte)); };
    double mean = 0;
    for (const float value : values) mean += std::abs(value) / type.blockValues;
    std::string nvFp4;
    for (int i = 0; type.name == "NVFP4" && i < 4; ++i)
        nvFp4 += static_cast<char>(floatBits(largestOf(values.subspan(16L * i, 16)) / 6, 3, 7));
    const std::map<std::string_view, std::string> heads{
        {"Q4_0", half(top / 8)},
        {"Q5_0", half(top / 16)},
        {"Q4_1", half(2 * top / 15) + half(-top)},
        {"Q5_1", half(2 * top / 31) + half(-top)},
        {"Q8_0", half(top / 127)},
        {"Q8_1", half(top / 127)},
        {"Q8_K", bytesOf<float>({static_cast<float>(top / 127)})},
        {"Q2_K", times(80, 0xFF) + half(top / 2 / 15) + half(0.75 * top / 15)},
        {"Q3_K", times(108, 0) + half(top / 4 / 32)},
        {"Q4_K", half(2 * top / 15 / 63) + half(top / 63) + times(12, 0xFF)},
        {"Q5_K", half(2 * top / 31 / 63) + half(top / 63) + times(12, 0xFF)},
        {"Q6_K", times(208, 64) + half(top / 32 / 64)},
        {"IQ4_NL", half(top / 120)},
        {"IQ4_XS", half(top / 120 / 32)},
        {"TQ1_0", times(52, 0) + half(top)},
        {"TQ2_0", times(64, 0) + half(top)},
        {"Q2_0", half(top)},
        {"Q1_0", half(mean)},
        {"MXFP4", times(1, std::ilogb(top) - 2 + 127)},
        {"NVFP4", nvFp4}};
    std::string block = heads.at(type.name);
    block.resize(type.blockBytes);
    return block;
}

/// Tries every pattern of each code's bits, for all the values that share them.
std::string withNearestCodes(const GgmlType& type, Floats values) {
    std::string block = scalesFor(type, values);
    const auto elementAt = [&](int i) { return type.element(reinterpret_cast<const std::uint8_t*>(block.data()), i); };
    std::map<std::int64_t, std::vector<int>> sharers;
    for (int i = 0; i < type.blockValues; ++i)
        sharers[8 * elementAt(i).bits[0].byte + elementAt(i).bits[0].first].push_back(i);
    for (const auto& [firstBit, indices] : sharers) {
        const auto bits = elementAt(indices[0]).bits;
        const auto write = [&](int pattern) {
            put(block, 8 * bits[0].byte + bits[0].first, bits[0].count, pattern);
            put(block, 8 * bits[1].byte + bits[1].first, bits[1].count, pattern >> bits[0].count);
        };
        std::pair<double, int> best{HUGE_VAL, 0};
        for (int pattern = 0; pattern < 1 << (bits[0].count + bits[1].count); ++pattern) {
            write(pattern);
            double error = 0;
            for (const int i : indices) {
                const BlockElement element = elementAt(i);
                error += std::pow(element.scale * (element.level - element.zero) - element.minimum - values[i], 2);
            }
            best = std::min(best, {error, pattern});
        }
        write(best.second);
    }
    return block;
}

enum class Signs : std::uint8_t { None, Even, Any };

struct Book {
    const std::int8_t* levels;
    int entries;
    int entryValues;
    Signs signs;
    double levelPerDeviation;  ///< The level that the values' standard deviation is brought to.
    double unitsPerLevel;      ///< The float16 over the scale of a level, when every integer scale is 0.
};

const std::map<std::string_view, Book> kBooks{{"IQ1_S", {ggml::kIq1Book[0].data(), 2048, 8, Signs::None, 0.75, 1}},
                                              {"IQ1_M", {ggml::kIq1Book[0].data(), 2048, 8, Signs::None, 0.65, 1}},
                                              {"IQ2_XXS", {ggml::kIq2XxsBook[0].data(), 256, 8, Signs::Even, 19, 8}},
                                              {"IQ2_XS", {ggml::kIq2XsBook[0].data(), 512, 8, Signs::Even, 19, 8}},
                                              {"IQ2_S", {ggml::kIq2SBook[0].data(), 1024, 8, Signs::Any, 19, 8}},
                                              {"IQ3_XXS", {ggml::kIq3XxsBook[0].data(), 256, 4, Signs::Even, 24, 4}},
                                              {"IQ3_S", {ggml::kIq3SBook[0].data(), 512, 4, Signs::Any, 6, 1}}};

int nearestEntry(const Book& book, const double* wanted) {
    std::pair<double, int> best{HUGE_VAL, 0};
    for (int entry = 0; entry < book.entries; ++entry) {
        double error = 0;
        for (int i = 0; i < book.entryValues; ++i) {
            const double difference = book.levels[entry * book.entryValues + i] - wanted[i];
            error += difference * difference;
        }
        best = std::min(best, {error, entry});
    }
    return best.second;
}

void putEntry(std::string& block, std::string_view type, std::int64_t n, int entry) {
    const std::int64_t byte = type == "IQ2_XXS"  ? 2 + n / 4 * 8 + n % 4
                              : type == "IQ2_XS" ? 2 + 2 * n
                              : type == "IQ1_M"  ? n
                                                 : 2 + n;
    put(block, 8 * byte, type == "IQ2_XS" ? 9 : 8, entry);
    if (type == "IQ1_S") put(block, 8L * 34 + n / 4 * 16 + n % 4 * 3, 3, entry >> 8);
    if (type == "IQ1_M") put(block, 8L * 32 + 4 * n, 3, entry >> 8);
    if (type == "IQ2_S") put(block, 8L * 66 + 2 * n, 2, entry >> 8);
    if (type == "IQ3_S") put(block, 8L * 66 + n, 1, entry >> 8);
}

void putSigns(std::string& block, std::string_view type, std::int64_t group, int signs) {
    if (type == "IQ2_XXS") put(block, 8 * (6 + group / 4 * 8) + group % 4 * 7, 7, signs);
    if (type == "IQ3_XXS") put(block, 8 * (66 + group / 4 * 4) + group % 4 * 7, 7, signs);
    if (type == "IQ2_XS") put(block, 8 * (2 + 2 * group) + 9, 7, signs);
    if (type == "IQ2_S") put(block, 8 * (34 + group), 8, signs);
    if (type == "IQ3_S") put(block, 8 * (74 + group), 8, signs);
}

/// One scale for the whole block, and the nearest entry for each group.
std::string withNearestEntries(const GgmlType& type, const Book& book, Floats values) {
    double squares = 0;
    for (const float value : values) squares += value * value;
    const double scale = std::sqrt(squares / type.blockValues) / book.levelPerDeviation;
    std::string block(type.blockBytes, '\0');
    const int unit = halfBits(scale * book.unitsPerLevel);
    for (int i = 0; i < 4; ++i) put(block, type.name == "IQ1_M" ? 8 * 48 + 16 * i + 12 : 4 * i, 4, unit >> 4 * i);
    for (int group = 0; group < 32; ++group) {
        const Floats eight = values.subspan(8L * group, 8);
        int signs = 0;
        for (int i = 0; book.signs != Signs::None && i < 8; ++i) signs |= (eight[i] < 0 ? 1 : 0) << i;
        if (book.signs == Signs::Even && std::popcount(static_cast<unsigned>(signs)) % 2 != 0)
            signs ^= 1 << (std::ranges::min_element(eight, {}, [](float x) { return std::abs(x); }) - eight.begin());
        putSigns(block, type.name, group, signs);
        std::array<double, 8> wanted{};
        for (int i = 0; i < 8; ++i)
            wanted[i] =
                ((signs >> i & 1) != 0 ? -eight[i] : eight[i]) / scale - (book.signs == Signs::None ? 0.125 : 0);
        for (int i = 0; i < 8; i += book.entryValues)
            putEntry(block, type.name, (8 * group + i) / book.entryValues, nearestEntry(book, &wanted[i]));
    }
    return block;
}

}  // namespace

std::string quantisedAs(const GgmlType& type, const std::vector<float>& values) {
    const auto book = kBooks.find(type.name);
    std::string blocks;
    for (std::size_t first = 0; first < values.size(); first += type.blockValues) {
        const Floats block = Floats(values).subspan(first, type.blockValues);
        blocks += book != kBooks.end() ? withNearestEntries(type, book->second, block) : withNearestCodes(type, block);
    }
    return blocks;
}

}  // namespace layoutscope
