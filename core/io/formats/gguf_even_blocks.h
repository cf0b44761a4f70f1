#pragma once

// ggml's block types whose levels are evenly spaced.

#include "core/io/formats/gguf_block_fields.h"

namespace layoutscope::ggml {

/// Q8_0, and Q8_1, which has the sum of its values between its scale and its codes.
template <int HeadBytes>
struct Q8 {
    static constexpr int kGroupValues = 32;
    Bytes block;

    [[nodiscard]] Group<SignedBytes> group(int /*n*/) const { return {{block + HeadBytes}, halfAt(block)}; }
};

/// A float32 scale, the codes, and sums that only matrix products need.
struct Q8K {
    static constexpr int kGroupValues = 256;
    Bytes block;

    [[nodiscard]] Group<SignedBytes> group(int /*n*/) const { return {{block + 4}, numberAt<float>(block)}; }
};

/// A scale, perhaps an offset, perhaps 32 fifth bits, then low nibbles for values 0-15 and high ones for 16-31.
template <int Bits, bool HasOffset>
struct Q4OrQ5 {
    static constexpr int kGroupValues = 16;
    static constexpr float kZero = HasOffset ? 0 : 1 << (Bits - 1);
    Bytes block;
    float scale = halfAt(block);
    float minimum = HasOffset ? -halfAt(block + 2) : 0;
    Bytes codes = block + (HasOffset ? 4 : 2);

    [[nodiscard]] auto group(int n) const {
        if constexpr (Bits == 4) {
            return Group<Column>{{codes, 4 * n, 4}, scale, kZero, minimum};
        } else {
            return Group<Split<Row<std::uint16_t>>>{{{codes + 4, 4 * n, 4}, {codes + 2 * n, 1}}, scale, kZero, minimum};
        }
    }
};

/// The scale is the mean magnitude, so values lie farther from their level than half the gap of 2.
inline constexpr LevelTable kSignLevels{{-1, 1}, {3, 3}};

/// A scale, then a sign for each value.
struct Q1 {
    static constexpr int kGroupValues = 32;
    Bytes block;
    float scale = halfAt(block);

    [[nodiscard]] Group<Row<std::uint32_t>> group(int n) const {
        return {.codes = {block + 2 + 4 * n, 1}, .scale = scale, .table = &kSignLevels};
    }
};

struct Q2 {
    /// The levels are -1 to 2 after the zero point, so a quantiser that uses all four clips values down to -2.
    static constexpr LevelTable kLevels{{0, 1, 2, 3}, {2, 1, 1, 1}};
    static constexpr int kGroupValues = 16;
    Bytes block;
    float scale = halfAt(block);

    [[nodiscard]] Group<Row<std::uint32_t>> group(int n) const {
        return {{block + 2 + 4 * n, 2}, scale, 1, 0, &kLevels};
    }
};

// The K types have 256 values in 16 groups of 16, each with an integer scale that counts the block's `unit`. That
// scale is rounded, which moves a level by up to half a unit for each level between it and zero.

inline Column twoBitsOf(Bytes bytes, int group) {
    return {bytes + group / 8 * 32 + group % 2 * 16, group / 2 % 4 * 2, 2};
}

inline Column oneBitOf(Bytes bytes, int group) {
    return {bytes + group % 2 * 16, group / 2, 1};
}

struct Q2K {
    static constexpr int kGroupValues = 16;
    Bytes block;
    Bytes scalesAndMinima = block;
    Bytes codes = block + 16;
    float unit = halfAt(block + 80);
    float minimumUnit = halfAt(block + 82);

    [[nodiscard]] Group<Column> group(int n) const {
        return {.codes = twoBitsOf(codes, n),
                .scale = unit * real(scalesAndMinima[n] & 15),
                .minimum = minimumUnit * real(scalesAndMinima[n] >> 4),
                .rounding = (3 * std::abs(unit) + std::abs(minimumUnit)) / 2};
    }
};

struct Q3K {
    static constexpr int kGroupValues = 16;
    Bytes block;
    Bytes highBits = block;
    Bytes lowBits = block + 32;
    Bytes scales = block + 96;
    float unit = halfAt(block + 108);

    [[nodiscard]] Group<Split<Column>> group(int n) const {
        const Split<Column> sixBits{{scales + n % 8, n / 8 * 4, 4}, {scales + 8 + n % 4, n / 4 * 2, 2}};
        return {.codes = {twoBitsOf(lowBits, n), oneBitOf(highBits, n)},
                .scale = unit * real(sixBits[0] - 32),
                .zero = 4,
                .rounding = 2 * std::abs(unit)};
    }
};

template <int Bits>
struct Q4KOrQ5K {
    static constexpr int kGroupValues = 16;
    Bytes block;
    float unit = halfAt(block);
    float minimumUnit = halfAt(block + 2);
    Bytes scalesAndMinima = block + 4;
    Bytes fifthBits = block + 16;
    Bytes nibbles = block + (Bits == 5 ? 48 : 16);

    /// A run of two groups shares a scale (`which` is 0) and a minimum (1).
    [[nodiscard]] float sixBits(int run, int which) const {
        const Bytes packed = scalesAndMinima;
        return real(run < 4 ? packed[run + 4 * which] & 63
                            : fieldOf(packed + run + 4, which, 4) | packed[run - 4 + 4 * which] >> 6 << 4);
    }

    [[nodiscard]] auto codes(int n) const {
        const Column low{nibbles + n / 4 * 32 + n % 2 * 16, n / 2 % 2 * 4, 4};
        if constexpr (Bits == 4) {
            return low;
        } else {
            return Split<Column>{low, oneBitOf(fifthBits, n)};
        }
    }

    [[nodiscard]] auto group(int n) const {
        return Group<decltype(codes(n))>{.codes = codes(n),
                                         .scale = unit * sixBits(n / 2, 0),
                                         .minimum = minimumUnit * sixBits(n / 2, 1),
                                         .rounding = (((1 << Bits) - 1) * std::abs(unit) + std::abs(minimumUnit)) / 2};
    }
};

struct Q6K {
    static constexpr int kGroupValues = 16;
    Bytes block;
    Bytes nibbles = block;
    Bytes highBits = block + 128;
    SignedBytes scales{block + 192};
    float unit = halfAt(block + 208);

    [[nodiscard]] Group<Split<Column>> group(int n) const {
        return {.codes = {{nibbles + n / 8 * 64 + n % 4 * 16, n / 4 % 2 * 4, 4}, twoBitsOf(highBits, n)},
                .scale = unit * real(scales[n]),
                .zero = 32,
                .rounding = 16 * std::abs(unit)};
    }
};

/// Digits of bytes that are read as fractions in base 3: a product with 3 carries the first digit out of the byte.
/// The values go through `byteCount` neighbouring bytes for one digit, and then through them again for the next.
struct TernaryDigits {
    Bytes bytes;
    int firstDigit;
    int byteCount;

    int operator[](int i) const {
        static constexpr int kPowersOfThree[] = {1, 3, 9, 27, 81};
        return (bytes[i % byteCount] * kPowersOfThree[firstDigit + i / byteCount] & 255) * 3 >> 8;
    }
    [[nodiscard]] Place place(int i) const { return {bytes + i % byteCount, 0, 8}; }
};

/// 32 bytes and then 16 bytes of five digits each, 4 bytes of four digits, and the scale.
struct TQ1 {
    static constexpr int kGroupValues = 16;
    Bytes block;
    float scale = halfAt(block + 52);

    [[nodiscard]] Group<TernaryDigits> group(int n) const {
        if (n < 10) return {{block + n % 2 * 16, n / 2, 16}, scale, 1};
        return {n < 15 ? TernaryDigits{block + 32, n - 10, 16} : TernaryDigits{block + 48, 0, 4}, scale, 1};
    }
};

struct TQ2 {
    static constexpr int kGroupValues = 16;
    Bytes block;
    float scale = halfAt(block + 64);

    [[nodiscard]] Group<Column> group(int n) const { return {twoBitsOf(block, n), scale, 1}; }
};

}  // namespace layoutscope::ggml
