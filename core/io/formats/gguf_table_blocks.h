#pragma once

// ggml's block types whose 4-bit codes pick one of 16 uneven levels. In each run of bytes, the low nibbles are the
// first half of the values.

#include "core/io/formats/gguf_block_fields.h"

namespace layoutscope::ggml {

/// The quantiser searches for the scale, and may leave the largest values outside the levels.
inline constexpr LevelTable kIq4Levels{{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                                       {23, 23, 21, 18, 16, 14, 13, 12, 12, 12, 13, 15, 16, 20, 24, 24}};

struct IQ4NL {
    static constexpr int kGroupValues = 16;
    Bytes block;
    float scale = halfAt(block);

    [[nodiscard]] Group<Column> group(int n) const {
        return {.codes = {block + 2, 4 * n, 4}, .scale = scale, .table = &kIq4Levels};
    }
};

/// Each run of 32 values has a 6-bit scale, which counts the block's `unit`.
struct IQ4XS {
    static constexpr int kGroupValues = 16;
    Bytes block;
    float unit = halfAt(block);
    Bytes scaleHighBits = block + 2;
    Bytes scaleNibbles = block + 4;
    Bytes codes = block + 8;

    [[nodiscard]] Group<Column> group(int n) const {
        const int run = n / 2;
        const int sixBits = fieldOf(scaleNibbles, run, 4) | fieldOf(scaleHighBits, run, 2) << 4;
        return {.codes = {codes + 16 * run, n % 2 * 4, 4},
                .scale = unit * real(sixBits - 32),
                .table = &kIq4Levels,
                .rounding = std::abs(unit * kIq4Levels.levels[0]) / 2};
    }
};

/// E2M1. A scale that is a power of two leaves values up to 8 for the level 6.
inline constexpr LevelTable kMxFp4Levels{{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6},
                                         {0.5, 0.5, 0.5, 0.5, 1, 1, 2, 4, 0.5, 0.5, 0.5, 0.5, 1, 1, 2, 4}};

struct MxFp4 {
    static constexpr int kGroupValues = 16;
    Bytes block;
    float scale = block[0] == 0 ? 0x1p-127F : std::bit_cast<float>(std::uint32_t{block[0]} << 23);

    [[nodiscard]] Group<Column> group(int n) const {
        return {.codes = {block + 1, 4 * n, 4}, .scale = scale, .table = &kMxFp4Levels};
    }
};

inline constexpr LevelTable kNvFp4Levels{{0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6},
                                         {0.5, 0.5, 0.5, 0.5, 1, 1, 2, 2, 0.5, 0.5, 0.5, 0.5, 1, 1, 2, 2}};

/// Four E4M3 scales without a sign, then a run of 8 bytes for each.
struct NvFp4 {
    static constexpr int kGroupValues = 8;
    static constexpr float kLeastScale = 0x1p-9F;
    Bytes block;

    /// ggml reads E4M3's NaN as zero.
    static float scaleOf(std::uint32_t byte) {
        if (byte == 0x7F) return 0;
        if ((byte & 0x78) == 0) return static_cast<float>(byte & 7) * kLeastScale;
        return std::bit_cast<float>(((byte & 0x7F) << 20) + ((127 - 7) << 23));
    }

    [[nodiscard]] Group<Column> group(int n) const {
        return {.codes = {block + 4 + n / 2 * 8, n % 2 * 4, 4}, .scale = scaleOf(block[n / 2]), .table = &kNvFp4Levels};
    }
};

}  // namespace layoutscope::ggml
