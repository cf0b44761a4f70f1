// All arithmetic is float32, in the order written, which gives the same bits as the gguf package.

#include "core/io/formats/gguf_blocks.h"

#include <algorithm>

namespace layoutscope {
namespace {

using Block = const std::uint8_t*;

float halfAt(Block bytes) {
    return static_cast<float>(valueOf(bytes[0] | bytes[1] << 8, DType::Float16));
}

float real(int value) {
    return static_cast<float>(value);
}

int nibble(std::uint8_t byte, int which) {
    return byte >> 4 * which & 15;
}

void decodeQ8(Block block, float* values) {
    const float scale = halfAt(block);
    for (int i = 0; i < 32; ++i) values[i] = scale * real(static_cast<std::int8_t>(block[2 + i]));
}

/// A scale, perhaps a minimum, perhaps 32 fifth bits, then low nibbles for values 0-15 and high ones for 16-31.
template <bool HasMinimum, bool HasFifthBit>
void decodeSmall(Block block, float* values) {
    const float scale = halfAt(block);
    const float minimum = HasMinimum ? halfAt(block + 2) : 0;
    const Block fifthBits = block + (HasMinimum ? 4 : 2);
    const Block nibbles = fifthBits + (HasFifthBit ? 4 : 0);
    for (int i = 0; i < 32; ++i) {
        const int q = nibble(nibbles[i % 16], i / 16) | (HasFifthBit ? (fifthBits[i / 8] >> i % 8 & 1) << 4 : 0);
        values[i] = HasMinimum ? scale * real(q) + minimum : scale * real(q - (HasFifthBit ? 16 : 8));
    }
}

// The K types have 256 values, in 8 runs of 32 and in 16 groups of 16.

int twoBits(Block bytes, int i) {
    return bytes[i / 128 * 32 + i % 32] >> i / 32 % 4 * 2 & 3;
}

int oneBit(Block bytes, int i) {
    return bytes[i % 32] >> i / 32 & 1;
}

void decodeQ2K(Block block, float* values) {
    const float scale = halfAt(block + 80);
    const float minimum = halfAt(block + 82);
    for (int i = 0; i < 256; ++i) {
        const std::uint8_t group = block[i / 16];
        values[i] = scale * real(nibble(group, 0)) * real(twoBits(block + 16, i)) - minimum * real(nibble(group, 1));
    }
}

void decodeQ3K(Block block, float* values) {
    const Block scales = block + 96;
    const float scale = halfAt(block + 108);
    for (int i = 0; i < 256; ++i) {
        const int group = i / 16;
        const int groupScale = nibble(scales[group % 8], group / 8) | (scales[8 + group % 4] >> group / 4 * 2 & 3) << 4;
        values[i] = scale * real(groupScale - 32) * real(twoBits(block + 32, i) - (oneBit(block, i) != 0 ? 0 : 4));
    }
}

template <bool HasFifthBit>
void decodeQ4K(Block block, float* values) {
    const float scale = halfAt(block);
    const float minimum = halfAt(block + 2);
    const Block packed = block + 4;
    const Block nibbles = block + (HasFifthBit ? 48 : 16);
    for (int i = 0; i < 256; ++i) {
        const int run = i / 32;
        const int runScale = run < 4 ? packed[run] & 63 : nibble(packed[run + 4], 0) | packed[run - 4] >> 6 << 4;
        const int runMinimum = run < 4 ? packed[run + 4] & 63 : nibble(packed[run + 4], 1) | packed[run] >> 6 << 4;
        const int q = nibble(nibbles[run / 2 * 32 + i % 32], run % 2) | (HasFifthBit ? oneBit(block + 16, i) << 4 : 0);
        values[i] = scale * real(runScale) * real(q) - minimum * real(runMinimum);
    }
}

void decodeQ6K(Block block, float* values) {
    const float scale = halfAt(block + 208);
    for (int i = 0; i < 256; ++i) {
        const int q = nibble(block[i / 128 * 64 + i % 64], i / 64 % 2) | twoBits(block + 128, i) << 4;
        values[i] = scale * real(static_cast<std::int8_t>(block[192 + i / 16])) * real(q - 32);
    }
}

constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "F32", 1, 4, DType::Float32},
    {1, "F16", 1, 2, DType::Float16},
    {2, "Q4_0", 32, 18, {}, decodeSmall<false, false>},
    {3, "Q4_1", 32, 20, {}, decodeSmall<true, false>},
    {6, "Q5_0", 32, 22, {}, decodeSmall<false, true>},
    {7, "Q5_1", 32, 24, {}, decodeSmall<true, true>},
    {8, "Q8_0", 32, 34, {}, decodeQ8},
    {9, "Q8_1", 32, 0},
    {10, "Q2_K", 256, 84, {}, decodeQ2K},
    {11, "Q3_K", 256, 110, {}, decodeQ3K},
    {12, "Q4_K", 256, 144, {}, decodeQ4K<false>},
    {13, "Q5_K", 256, 176, {}, decodeQ4K<true>},
    {14, "Q6_K", 256, 210, {}, decodeQ6K},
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

}  // namespace layoutscope
