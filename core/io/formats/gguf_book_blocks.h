#pragma once

// ggml's block types in which one index into a code book stands for four or eight values. A block has 256 values in 32
// groups of 8, and runs of two or four groups share an integer scale, which counts the block's `unit`.
//
// A book holds few of the combinations of its levels, so the nearest entry is farther off than the nearest levels
// would be. Each type's kGap is therefore the gap of even levels that would leave the same RMS error.

#include "core/io/formats/gguf_block_fields.h"
#include "core/io/formats/gguf_code_books.h"

namespace layoutscope::ggml {

/// The code of a value is its signed level, and its place is the low byte of the index of its entry.
struct BookEntries {
    std::array<std::uint32_t, 2> levels;  ///< Eight signed bytes.
    int signs;                            ///< A set bit negates its level.
    Bytes indices;
    int entryValues;

    int operator[](int i) const {
        // Shifts and masks, which the vectoriser can do for all eight values at once.
        const std::uint32_t four = levels[0] ^ ((levels[0] ^ levels[1]) & -(i >> 2));
        const int level = static_cast<std::int32_t>(four << (24 - 8 * (i & 3))) >> 24;
        const int negative = -(signs >> i & 1);
        return (level ^ negative) - negative;
    }
    [[nodiscard]] Place place(int i) const { return {indices + i / entryValues, 0, 8}; }
};

inline BookEntries oneEntry(const std::array<std::int8_t, 8>& entry, int signs, Bytes index) {
    return {std::bit_cast<std::array<std::uint32_t, 2>>(entry), signs, index, 8};
}

inline BookEntries twoEntries(const std::array<std::int8_t, 4>& first, const std::array<std::int8_t, 4>& second,
                              int signs, Bytes indices) {
    return {{std::bit_cast<std::uint32_t>(first), std::bit_cast<std::uint32_t>(second)}, signs, indices, 4};
}

/// Eight signs from the lowest seven bits: the last makes the number of negative values even.
inline int evenSigns(std::uint32_t bits) {
    return static_cast<int>(bits & 127) | __builtin_parity(bits & 127) << 7;
}

/// A stored scale `n` stands for the odd multiple 2n + 1 of a unit, so rounding moves it by up to one unit.
inline Group<BookEntries> bookGroup(const BookEntries& codes, float unit, int scale, float gap, float zero = 0) {
    return {.codes = codes,
            .scale = unit * real(2 * scale + 1),
            .zero = zero,
            .gap = gap,
            .rounding = std::abs(unit) * gap};
}

/// Each run of four groups has four indices, then a word with their signs and, in its top nibble, their scale.
struct IQ2XXS {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 24;
    Bytes block;
    float unit = halfAt(block) / 8;

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const Bytes run = block + 2 + n / 4 * 8;
        const Bytes index = run + n % 4;
        const int signs = evenSigns(numberAt<std::uint32_t>(run + 4) >> n % 4 * 7);
        return bookGroup(oneEntry(kIq2XxsBook[*index], signs, index), unit, run[7] >> 4, kGap);
    }
};

/// Each group has 16 bits: 9 of an index, and 7 signs.
struct IQ2XS {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 21;
    Bytes block;
    float unit = halfAt(block) / 8;
    Bytes scales = block + 66;

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const Bytes index = block + 2 + 2 * n;
        const std::uint32_t bits = numberAt<std::uint16_t>(index);
        return bookGroup(oneEntry(kIq2XsBook[bits & 511], evenSigns(bits >> 9), index), unit, fieldOf(scales, n / 2, 4),
                         kGap);
    }
};

struct IQ2S {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 19;
    Bytes block;
    float unit = halfAt(block) / 8;
    Bytes indices = block + 2;
    Bytes signs = block + 34;
    Bytes indexHighBits = block + 66;
    Bytes scales = block + 74;

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const int index = indices[n] | fieldOf(indexHighBits, n, 2) << 8;
        return bookGroup(oneEntry(kIq2SBook[index], signs[n], indices + n), unit, fieldOf(scales, n / 2, 4), kGap);
    }
};

/// The words after the indices are those of IQ2_XXS.
struct IQ3XXS {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 16;
    Bytes block;
    float unit = halfAt(block) / 4;
    Bytes words = block + 66;

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const Bytes indices = block + 2 + 2 * n;
        const Bytes word = words + n / 4 * 4;
        const int signs = evenSigns(numberAt<std::uint32_t>(word) >> n % 4 * 7);
        return bookGroup(twoEntries(kIq3XxsBook[indices[0]], kIq3XxsBook[indices[1]], signs, indices), unit,
                         word[3] >> 4, kGap);
    }
};

struct IQ3S {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 3;
    static constexpr float kHighestLevel = 15;
    Bytes block;
    float unit = halfAt(block);
    Bytes indices = block + 2;
    Bytes indexHighBits = block + 66;
    Bytes signs = block + 74;
    Bytes scales = block + 106;

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const auto entry = [this](int i) { return kIq3SBook[indices[i] | fieldOf(indexHighBits, i, 1) << 8]; };
        const int scale = fieldOf(scales, n / 4, 4);
        Group<BookEntries> result =
            bookGroup(twoEntries(entry(2 * n), entry(2 * n + 1), signs[n], indices + 2 * n), unit, scale, kGap);
        // The entries were chosen before the scale was rounded, and beside larger ones, the lowest may stretch them
        // far.
        if (scale == 0 && numberAt<std::uint32_t>(scales) != 0)
            result.rounding = std::abs(unit) * (kHighestLevel - kGap);
        return result;
    }
};

/// The IQ1 types move the levels -1, 0 and 1 up by an eighth, or down if a bit is set.
inline float iq1ZeroOf(int downBit) {
    return downBit != 0 ? 0.125F : -0.125F;
}

/// Each run of four groups has 16 bits: 3 more of each index, 3 of a scale, and the direction of its shift.
struct IQ1S {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 1.3F;
    Bytes block;
    float unit = halfAt(block);
    Bytes indices = block + 2;
    Bytes runs = block + 34;

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const int run = numberAt<std::uint16_t>(runs + n / 4 * 2);
        const int index = indices[n] | (run >> n % 4 * 3 & 7) << 8;
        return bookGroup(oneEntry(kIq1Book[index], 0, indices + n), unit, run >> 12 & 7, kGap, iq1ZeroOf(run >> 15));
    }
};

/// Each group has a nibble: 3 more bits of its index, and the direction of its shift. Four words of 16 bits follow,
/// each with four scales and then a nibble of the float16 unit.
struct IQ1M {
    static constexpr int kGroupValues = 8;
    static constexpr float kGap = 1.2F;
    Bytes block;
    Bytes indices = block;
    Bytes nibbles = block + 32;
    Bytes words = block + 48;
    float unit = halfOf(words[1] >> 4 | words[3] >> 4 << 4 | words[5] >> 4 << 8 | words[7] >> 4 << 12);

    [[nodiscard]] Group<BookEntries> group(int n) const {
        const int nibble = fieldOf(nibbles, n, 4);
        const int scale = numberAt<std::uint16_t>(words + n / 8 * 2) >> n / 2 % 4 * 3 & 7;
        return bookGroup(oneEntry(kIq1Book[indices[n] | (nibble & 7) << 8], 0, indices + n), unit, scale, kGap,
                         iq1ZeroOf(nibble >> 3));
    }
};

}  // namespace layoutscope::ggml
