#pragma once

// The words in which each of ggml's block types is described.
//
// A description is a class that is made from the address of a block, and whose group(n) gives the nth run of
// kGroupValues values that share a scale. Q4_0 has the scale `d` and then 16 bytes, for example, so its group(1) is
//
//     {.codes = Column{block + 2, 4, 4}, .scale = d, .zero = 8}      // values 16 to 31 are the high nibbles
//
// The decoder, the steps and the account of one element are all made from that, so they cannot disagree.

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace layoutscope::ggml {

using Bytes = const std::uint8_t*;

template <typename T>
T numberAt(Bytes bytes) {
    T number;
    std::memcpy(&number, bytes, sizeof number);
    return number;
}

inline float halfOf(std::uint32_t bits) {
    if ((bits & 0x7C00) == 0x7C00)
        return std::bit_cast<float>((bits & 0x8000) << 16 | 0x7F800000 | (bits & 0x3FF) << 13);
    // Subnormal scales are common, and a product with a subnormal float is slow on some processors.
    if ((bits & 0x7C00) == 0) return static_cast<float>(bits & 0x3FF) * ((bits & 0x8000) != 0 ? -0x1p-24F : 0x1p-24F);
    return std::bit_cast<float>((bits & 0x8000) << 16 | (((bits & 0x7FFF) << 13) + ((127 - 15) << 23)));
}

inline float halfAt(Bytes bytes) {
    return halfOf(numberAt<std::uint16_t>(bytes));
}

inline float real(int value) {
    return static_cast<float>(value);
}

/// Field number `which` of a row of fields that starts at bit 0 of `bytes`. No field straddles two bytes.
inline int fieldOf(Bytes bytes, int which, int width) {
    return bytes[which * width / 8] >> which * width % 8 & ((1 << width) - 1);
}

/// Where the bits of a code lie.
struct Place {
    Bytes byte;
    int shift;
    int width;
};

// Each kind of codes below gives, for a value of its group, the code with [] and its place().
// Split codes have two places.

/// The same bits of neighbouring bytes.
struct Column {
    Bytes bytes;
    int shift;
    int width;

    int operator[](int i) const { return bytes[i] >> shift & ((1 << width) - 1); }
    [[nodiscard]] Place place(int i) const { return {bytes + i, shift, width}; }
};

/// Neighbouring fields of one little-endian word.
template <typename Word>
struct Row {
    Bytes bytes;
    int width;

    int operator[](int i) const { return std::uint32_t{numberAt<Word>(bytes)} >> i * width & ((1 << width) - 1); }
    [[nodiscard]] Place place(int i) const { return {bytes + i * width / 8, i * width % 8, width}; }
};

struct SignedBytes {
    Bytes bytes;

    int operator[](int i) const { return static_cast<std::int8_t>(bytes[i]); }
    [[nodiscard]] Place place(int i) const { return {bytes + i, 0, 8}; }
};

/// Codes whose high bits are stored apart.
template <typename High>
struct Split {
    Column low;
    High high;

    int operator[](int i) const { return low[i] | high[i] << low.width; }
};

/// Levels that are not evenly spaced.
struct LevelTable {
    float levels[16];
    float gaps[16];  ///< Twice the farthest that a value may lie from each level.
};

/// A value is `scale * (level - zero) - minimum`, where the level is the code itself unless there is a table.
template <typename Codes>
struct Group {
    Codes codes;
    float scale = 0;
    float zero = 0;
    float minimum = 0;
    const LevelTable* table = nullptr;
    float gap = 1;       ///< Between levels, if there is no table.
    float rounding = 0;  ///< How far the outermost level may have moved when the scale and the minimum were rounded.

    [[nodiscard]] float level(int i) const { return table != nullptr ? table->levels[codes[i]] : real(codes[i]); }
    [[nodiscard]] float value(int i) const { return scale * (level(i) - zero) - minimum; }
    [[nodiscard]] float step(int i) const {
        return std::abs(scale) * (table != nullptr ? table->gaps[codes[i]] : gap) + rounding;
    }
};

}  // namespace layoutscope::ggml
