// All arithmetic is float32, in the order written, which gives the same bits as the gguf package.

#include "core/io/formats/gguf_blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/wide_vectors.h"

namespace layoutscope {
namespace {

using Block = const std::uint8_t* __restrict;
using Values = float* __restrict;

inline float halfAt(Block bytes) {
    const std::uint32_t bits = bytes[0] | bytes[1] << 8;
    if ((bits & 0x7C00) == 0x7C00)
        return std::bit_cast<float>((bits & 0x8000) << 16 | 0x7F800000 | (bits & 0x3FF) << 13);
    // Subnormal scales are common, and a product with a subnormal float is slow on some processors.
    if ((bits & 0x7C00) == 0) return static_cast<float>(bits & 0x3FF) * ((bits & 0x8000) != 0 ? -0x1p-24F : 0x1p-24F);
    return std::bit_cast<float>((bits & 0x8000) << 16 | (((bits & 0x7FFF) << 13) + ((127 - 15) << 23)));
}

float real(int value) {
    return static_cast<float>(value);
}

int nibble(std::uint8_t byte, int which) {
    return byte >> 4 * which & 15;
}

LAYOUTSCOPE_WIDE_VECTORS void decodeQ8(Block block, Values values) {
    const float scale = halfAt(block);
#pragma omp simd
    for (int i = 0; i < 32; ++i) values[i] = scale * real(static_cast<std::int8_t>(block[2 + i]));
}

/// A scale, perhaps a minimum, perhaps 32 fifth bits, then low nibbles for values 0-15 and high ones for 16-31.
template <bool HasMinimum, bool HasFifthBit>
LAYOUTSCOPE_WIDE_VECTORS void decodeSmall(Block block, Values values) {
    const float scale = halfAt(block);
    const float minimum = HasMinimum ? halfAt(block + 2) : 0;
    const Block fifthBits = block + (HasMinimum ? 4 : 2);
    const Block nibbles = fifthBits + (HasFifthBit ? 4 : 0);
    for (int half = 0; half < 2; ++half) {
        const int high = HasFifthBit ? fifthBits[2 * half] | fifthBits[2 * half + 1] << 8 : 0;
#pragma omp simd
        for (int i = 0; i < 16; ++i) {
            const int q = nibble(nibbles[i], half) | (high >> i & 1) << 4;
            values[16 * half + i] = HasMinimum ? scale * real(q) + minimum : scale * real(q - (HasFifthBit ? 16 : 8));
        }
    }
}

void stepsOfSmall(Block block, Values steps) {
    steps[0] = steps[1] = std::abs(halfAt(block));
}

// The K types have 256 values in 16 groups of 16, each with an integer scale. That scale is itself rounded, which moves
// a group's outermost level by up to half a unit for each level, so its step counts that too.

/// A field of each of the 16 bytes that a group shares with others.
struct Bits {
    const std::uint8_t* bytes;
    int shift;
    int mask;

    int operator[](int i) const { return bytes[i] >> shift & mask; }
};

Bits twoBits(Block bytes, int group) {
    return {bytes + group / 8 * 32 + group % 2 * 16, group / 2 % 4 * 2, 3};
}

Bits oneBit(Block bytes, int group) {
    return {bytes + group % 2 * 16, group / 2, 1};
}

LAYOUTSCOPE_WIDE_VECTORS void decodeQ2K(Block block, Values values) {
    const float unit = halfAt(block + 80);
    const float minimumUnit = halfAt(block + 82);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
        const float scale = unit * real(nibble(block[group], 0));
        const float minimum = minimumUnit * real(nibble(block[group], 1));
        const Bits q = twoBits(block + 16, group);
#pragma omp simd
        for (int i = 0; i < 16; ++i) values[16 * group + i] = scale * real(q[i]) - minimum;
    }
}

void stepsOfQ2K(Block block, Values steps) {
    for (int group = 0; group < 16; ++group) {
        steps[group] =
            std::abs(halfAt(block + 80)) * (real(nibble(block[group], 0)) + 1.5F) + std::abs(halfAt(block + 82)) / 2;
    }
}

int scaleOfQ3K(Block block, int group) {
    const Block scales = block + 96;
    return (nibble(scales[group % 8], group / 8) | (scales[8 + group % 4] >> group / 4 * 2 & 3) << 4) - 32;
}

LAYOUTSCOPE_WIDE_VECTORS void decodeQ3K(Block block, Values values) {
    const float unit = halfAt(block + 108);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
        const float scale = unit * real(scaleOfQ3K(block, group));
        const Bits low = twoBits(block + 32, group);
        const Bits high = oneBit(block, group);
#pragma omp simd
        for (int i = 0; i < 16; ++i) values[16 * group + i] = scale * real((low[i] | high[i] << 2) - 4);
    }
}

void stepsOfQ3K(Block block, Values steps) {
    for (int group = 0; group < 16; ++group) {
        steps[group] = std::abs(halfAt(block + 108)) * real(std::abs(scaleOfQ3K(block, group)) + 2);
    }
}

/// Two groups share a scale (`which` is 0) and a minimum (1).
int sixBitsOfQ4K(Block block, int group, int which) {
    const Block packed = block + 4;
    const int run = group / 2;
    return run < 4 ? packed[run + 4 * which] & 63
                   : nibble(packed[run + 4], which) | packed[run - 4 + 4 * which] >> 6 << 4;
}

template <bool HasFifthBit>
LAYOUTSCOPE_WIDE_VECTORS void decodeQ4K(Block block, Values values) {
    const float unit = halfAt(block);
    const float minimumUnit = halfAt(block + 2);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
        const float scale = unit * real(sixBitsOfQ4K(block, group, 0));
        const float minimum = minimumUnit * real(sixBitsOfQ4K(block, group, 1));
        const Bits low{block + (HasFifthBit ? 48 : 16) + group / 4 * 32 + group % 2 * 16, group / 2 % 2 * 4, 15};
        const Bits high = oneBit(block + 16, group);
#pragma omp simd
        for (int i = 0; i < 16; ++i)
            values[16 * group + i] = scale * real(low[i] | (HasFifthBit ? high[i] << 4 : 0)) - minimum;
    }
}

template <int Levels>
void stepsOfQ4K(Block block, Values steps) {
    const float scale = std::abs(halfAt(block));
    const float rounding = (scale * (Levels - 1) + std::abs(halfAt(block + 2))) / 2;
    for (int group = 0; group < 16; ++group) steps[group] = scale * real(sixBitsOfQ4K(block, group, 0)) + rounding;
}

LAYOUTSCOPE_WIDE_VECTORS void decodeQ6K(Block block, Values values) {
    const float unit = halfAt(block + 208);
#pragma GCC unroll 16
    for (int group = 0; group < 16; ++group) {
        const float scale = unit * real(static_cast<std::int8_t>(block[192 + group]));
        const Bits low{block + group / 8 * 64 + group % 4 * 16, group / 4 % 2 * 4, 15};
        const Bits high = twoBits(block + 128, group);
#pragma omp simd
        for (int i = 0; i < 16; ++i) values[16 * group + i] = scale * real((low[i] | high[i] << 4) - 32);
    }
}

void stepsOfQ6K(Block block, Values steps) {
    const float scale = std::abs(halfAt(block + 208));
    for (int group = 0; group < 16; ++group)
        steps[group] = scale * real(std::abs(static_cast<std::int8_t>(block[192 + group])) + 16);
}

// Q4_0 and Q5_0 have one level fewer on one side, so their error reaches a whole step. The K types search for a scale.
constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "F32", 1, 4, DType::Float32},
    {1, "F16", 1, 2, DType::Float16},
    {2, "Q4_0", 32, 18, {}, decodeSmall<false, false>, stepsOfSmall, 1.02F, 4},
    {3, "Q4_1", 32, 20, {}, decodeSmall<true, false>, stepsOfSmall, 0.55F, 4},
    {6, "Q5_0", 32, 22, {}, decodeSmall<false, true>, stepsOfSmall, 1.02F, 5},
    {7, "Q5_1", 32, 24, {}, decodeSmall<true, true>, stepsOfSmall, 0.55F, 5},
    {8, "Q8_0", 32, 34, {}, decodeQ8, stepsOfSmall, 0.57F, 8},
    {9, "Q8_1", 32, 0},
    {10, "Q2_K", 256, 84, {}, decodeQ2K, stepsOfQ2K, 1.5F, 2, 0.93F},
    {11, "Q3_K", 256, 110, {}, decodeQ3K, stepsOfQ3K, 1.5F, 3, 0.98F},
    {12, "Q4_K", 256, 144, {}, decodeQ4K<false>, stepsOfQ4K<16>, 1.5F, 4},
    {13, "Q5_K", 256, 176, {}, decodeQ4K<true>, stepsOfQ4K<32>, 1.5F, 5},
    {14, "Q6_K", 256, 210, {}, decodeQ6K, stepsOfQ6K, 1.5F, 6},
    {15, "Q8_K", 256, 292},
    {16, "IQ2_XXS", 256, 66},
    {17, "IQ2_XS", 256, 74},
    {18, "IQ3_XXS", 256, 98},
    {19, "IQ1_S", 256, 50},
    {20, "IQ4_NL", 32, 18},
    {21, "IQ3_S", 256, 110},
    {22, "IQ2_S", 256, 82},
    {23, "IQ4_XS", 256, 136},
    {24, "I8", 1, 1, DType::Int8},
    {25, "I16", 1, 2, DType::Int16},
    {26, "I32", 1, 4, DType::Int32},
    {27, "I64", 1, 8, DType::Int64},
    {28, "F64", 1, 8, DType::Float64},
    {29, "IQ1_M", 256, 56},
    {30, "BF16", 1, 2, DType::BFloat16},
    {34, "TQ1_0", 256, 54},
    {35, "TQ2_0", 256, 66},
    {39, "MXFP4", 32, 17},
    {40, "NVFP4", 64, 36},
    {41, "Q1_0", 128, 18},
});

}  // namespace

const GgmlType* findGgmlType(std::uint32_t code) {
    const auto* type = std::ranges::find(kGgmlTypes, code, &GgmlType::code);
    return type == kGgmlTypes.end() ? nullptr : type;
}

void QuantizedBlocks::decode(std::int64_t firstBlock, std::int64_t count, float* values, float* steps) const {
    const auto* block = reinterpret_cast<const std::uint8_t*>(bytes->bytes().data()) + firstBlock * type->blockBytes;
    const int groups = type->blockValues / kStepGroup;
    for (std::int64_t i = 0; i < count; ++i, block += type->blockBytes) {
        type->decode(block, values + i * type->blockValues);
        if (steps != nullptr) type->steps(block, steps + i * groups);
    }
}

int QuantizedBlocks::blockValues() const {
    return type->blockValues;
}

}  // namespace layoutscope
