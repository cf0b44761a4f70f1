// Every block type of ggml, on bytes of every kind.

#include <bit>
#include <cmath>
#include <random>

#include "core/io/formats/gguf_blocks.h"
#include "core/values/file_values.h"
#include "tests/core/io/reading_fixture.h"

namespace layoutscope::ggml_blocks {
namespace {

using namespace std::string_literals;

class GgmlBlocks : public ReadingTest {
protected:
    static std::vector<const GgmlType*> blockTypes() {
        std::vector<const GgmlType*> types;
        for (std::uint32_t code = 0; code < 64; ++code) {
            if (const GgmlType* type = findGgmlType(code); type != nullptr && !type->dtype) types.push_back(type);
        }
        return types;
    }

    static std::string variedBytes(const GgmlType& type, int blocks) {
        std::minstd_rand engine;  // NOLINT(cert-msc32-c,cert-msc51-cpp): the checksums belong to this sequence.
        std::string bytes(static_cast<std::size_t>(blocks) * type.blockBytes, '\0');
        for (char& byte : bytes) byte = static_cast<char>(engine() >> 8);
        // That scale is NaN in the MX standard, and a number for ggml.
        for (std::size_t i = 0; type.name == "MXFP4" && i < bytes.size(); i += type.blockBytes)
            bytes[i] = bytes[i] == '\xFF' ? '\xFE' : bytes[i];
        return bytes;
    }

    /// A row for each block.
    TensorEntry entryOf(const GgmlType& type, const std::string& bytes) {
        const Shape shape{std::ssize(bytes) / type.blockBytes, type.blockValues};
        return open(std::to_string(++m_files), ggufFile({{"w", std::string(type.name), shape, bytes}})).tensors.at(0);
    }

    static std::vector<float> floatsOf(const Values& values) {
        std::vector<float> floats(values.count());
        values.read({0, values.count()}, floats.data());
        return floats;
    }

    std::vector<float> decoded(const GgmlType& type, const std::string& bytes) {
        return floatsOf(readValues(entryOf(type, bytes), {}).values);
    }

    /// The same for all NaNs, and for both zeros.
    static std::uint32_t bitsOf(float value) {
        return std::isnan(value) ? 1 : value == 0 ? 0 : std::bit_cast<std::uint32_t>(value);
    }

private:
    int m_files = 0;
};

// The checksums are of what the gguf package 0.19 decodes from the same bytes, or for Q1_0 and Q8_K, ggml 0.12. So many
// blocks reach every entry of every code book.
TEST_F(GgmlBlocks, DecodeToTheSameBitsAsInGgml) {
    const std::map<std::string_view, std::uint64_t> checksums{
        {"Q4_0", 0x1cb92a0b971ec400},   {"Q4_1", 0x1f0b563b78d0b6ef},    {"Q5_0", 0x1e7b2fd92b0ed400},
        {"Q5_1", 0x1ecd618e7bd76b93},   {"Q8_0", 0x1fab03ddab1a6d00},    {"Q2_K", 0x837ff3f1775a6686},
        {"Q3_K", 0xbba30146b5a70700},   {"Q4_K", 0x5399dd506bf08911},    {"Q5_K", 0xd298183ea78f6941},
        {"Q6_K", 0xd09641e71ba43c72},   {"Q8_K", 0x0e641d1f23c50302},    {"IQ2_XXS", 0xcf7602d90f0493f4},
        {"IQ2_XS", 0xcf2832c6ce563ce8}, {"IQ3_XXS", 0xdb6a706ca10c5e58}, {"IQ1_S", 0xcb81ec688367d9e0},
        {"IQ4_NL", 0x1f1fa8d465bc8640}, {"IQ3_S", 0xf7744ca11ca3d290},   {"IQ2_S", 0xd72d88dd6d9c9e1c},
        {"IQ4_XS", 0xeb2ed33822285612}, {"IQ1_M", 0xbd3477eedc247b20},   {"TQ1_0", 0x3b0af8ca6d3b0000},
        {"TQ2_0", 0xcdff9aeae6e1e000},  {"MXFP4", 0x1cb0492aac800000},   {"NVFP4", 0x6f701763e6c80000},
        {"Q1_0", 0xe71b8aaabf0a0000}};
    for (const GgmlType* type : blockTypes()) {
        if (type->name == "Q8_1" || type->name == "Q2_0") continue;
        std::uint64_t sum = 0;
        std::uint64_t position = 0;
        for (const float value : decoded(*type, variedBytes(*type, 1024))) sum += bitsOf(value) * (2 * position++ + 1);
        EXPECT_EQ(sum, checksums.at(type->name)) << type->name;
    }
}

TEST_F(GgmlBlocks, TheTypesThatTheGgufPackageLacksFollowTheirDefinitions) {
    const std::string half = "\0\x38"s;
    const std::string codes = variedBytes(*findGgmlType(9), 1).substr(0, 32);
    const std::vector<float> q8 = decoded(*findGgmlType(9), half + "\x12\x34" + codes);
    for (int i = 0; i < 32; ++i) EXPECT_EQ(q8.at(i), 0.5 * static_cast<std::int8_t>(codes[i]));
    const std::vector<float> q2 = decoded(*findGgmlType(42), half + codes.substr(0, 16));
    for (int i = 0; i < 64; ++i) EXPECT_EQ(q2.at(i), 0.5 * ((codes[i / 4] >> i % 4 * 2 & 3) - 1));
}

TEST_F(GgmlBlocks, ARangeMayStartAndEndInsideBlocks) {
    for (const GgmlType* type : blockTypes()) {
        const Values values = readValues(entryOf(*type, variedBytes(*type, 4)), {}).values;
        const std::int64_t size = type->blockValues;
        std::vector<float> all(4 * size);
        std::vector<float> allSteps(4 * size);
        values.read({0, 4 * size}, all.data(), allSteps.data());
        for (const SlotRange range : {SlotRange{3, 7}, {size - 1, 3 * size + 1}, {size, 2 * size + 5}, {5, size}}) {
            std::vector<float> some(range.size());
            std::vector<float> steps(range.size());
            values.read(range, some.data(), steps.data());
            for (std::int64_t i = 0; i < range.size(); ++i) {
                ASSERT_EQ(bitsOf(some[i]), bitsOf(all[range.begin + i])) << type->name;
                ASSERT_EQ(bitsOf(steps[i]), bitsOf(allSteps[range.begin + i])) << type->name;
            }
        }
    }
}

TEST_F(GgmlBlocks, EachElementAgreesWithTheParts) {
    for (const GgmlType* type : blockTypes()) {
        SCOPED_TRACE(type->name);
        const auto weight = quantisedOf(entryOf(*type, variedBytes(*type, 3)));
        EXPECT_EQ(weight->part(WeightPart::Scales).shape(), (Shape{3, type->blockValues / type->scaleValues}));
        const std::vector<float> values = floatsOf(weight->part(WeightPart::Values));
        const std::vector<float> codes = floatsOf(weight->part(WeightPart::Codes));
        const std::vector<float> scales = floatsOf(weight->part(WeightPart::Scales));
        const std::vector<float> zeros = floatsOf(weight->part(WeightPart::Zeros));
        for (std::int64_t i = 0; i < std::ssize(values); ++i) {
            const QuantisedElement element = weight->elementAt(i);
            const auto product = static_cast<float>((element.level - element.zero) * element.scale);
            ASSERT_EQ(bitsOf(product + static_cast<float>(element.bias)), bitsOf(values[i]));
            ASSERT_EQ(bitsOf(element.value), bitsOf(values[i]));
            ASSERT_EQ(element.code, codes[i]);
            ASSERT_EQ(bitsOf(element.scale), bitsOf(scales[i / type->scaleValues]));
            ASSERT_EQ(bitsOf(type->hasMinimum ? element.bias : element.zero), bitsOf(zeros[i / type->scaleValues]));
        }
    }
}

TEST_F(GgmlBlocks, TheBitsOfAnElementHoldItsCodeInTheFile) {
    for (const GgmlType* type : blockTypes()) {
        const bool sharesBytes = type->name == "TQ1_0" || (type->name.starts_with("IQ") && type->codeBits < 4);
        const std::string bytes = variedBytes(*type, 2);
        const std::string file = ggufFile({{"w", std::string(type->name), {2, type->blockValues}, bytes}});
        const auto weight = quantisedOf(open(std::string(type->name), file).tensors.at(0));
        for (int i = 0; i < 2 * type->blockValues; ++i) {
            const QuantisedElement element = weight->elementAt(i);
            int code = 0;
            int width = 0;
            for (const CodeBits& bits : element.bits) {
                ASSERT_EQ(bits.byte / type->blockBytes, i / type->blockValues) << type->name;
                ASSERT_EQ(bits.fileByte, std::ssize(file) - std::ssize(bytes) + bits.byte) << type->name;
                code |= (bytes[bits.byte] >> bits.firstBit & ((1 << bits.count) - 1)) << width;
                width += bits.count;
            }
            ASSERT_EQ(width, sharesBytes ? 8 : type->codeBits) << type->name;
            ASSERT_TRUE(sharesBytes || static_cast<std::int8_t>(code) == element.code) << type->name << " " << i;
        }
    }
}

TEST_F(GgmlBlocks, AScaleBesideNvFp4MultipliesTheTensorOrEachExpert) {
    const std::string sixes = std::string(4, '\x38') + std::string(32, '\x77');
    const auto withScales = [&](const std::vector<float>& scales) {
        const SampleTensor beside{"up.scale", "F32", {std::ssize(scales)}, bytesOf(scales)};
        return open(std::to_string(scales.size()),
                    ggufFile({{"up.weight", "NVFP4", {2, 1, 64}, sixes + sixes}, beside}))
            .tensors.at(0);
    };
    EXPECT_EQ(readValues(withScales({0.5}), {}).values.at(127), 3);
    const auto experts = quantisedOf(withScales({0.5, 2}));
    EXPECT_EQ(experts->part(WeightPart::Values).at(63), 3);
    EXPECT_EQ(experts->part(WeightPart::Values).at(64), 12);
    EXPECT_EQ(experts->elementAt(64).scale, 2);
    EXPECT_CONTAINS(withScales({1, 2, 3}).unsupported, "one for each expert");
}

}  // namespace
}  // namespace layoutscope::ggml_blocks
