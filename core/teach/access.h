#pragma once

// What reading a few elements touches in a buffer. It is counted from their addresses, for a buffer that starts on a
// boundary of 128 bytes; nothing is measured.

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <vector>

#include "core/convert/conversion.h"

namespace layoutscope::teach {

/// A box of logical elements that a program reads together.
struct Access {
    std::string title;
    std::string sentence;
    Shape extents;

    /// The elements of the box that holds `inside`, when boxes tile the tensor. One at an edge may be smaller.
    [[nodiscard]] std::vector<Index> elementsAround(const Index& inside, const Shape& shape) const;
};

/// The accesses that suit a tensor; none if it is empty.
[[nodiscard]] std::vector<Access> usualAccesses(const Conversion& conversion);

struct Footprint {
    static constexpr int kLineBytes = 64;
    static constexpr int kSectorBytes = 32;
    static constexpr int kBanks = 32;
    static constexpr int kBankBytes = 4;

    struct Line {
        std::int64_t firstByte = 0;
        std::bitset<kLineBytes> wanted;
    };

    std::vector<Line> lines;  ///< The cache lines that are touched, by rising address.
    std::int64_t wantedBytes = 0;
    std::int64_t sectors = 0;
    std::array<int, kBanks> wordsInBank{};  ///< Distinct words. A bank serves one in each pass.

    [[nodiscard]] int bankPasses() const;
    /// If the same words were spread evenly over the banks.
    [[nodiscard]] int fewestBankPasses() const;
};

/// In the source, through its strides if it has any.
[[nodiscard]] Footprint sourceFootprint(const Conversion& conversion, const std::vector<Index>& elements);
[[nodiscard]] Footprint resultFootprint(const Conversion& conversion, const std::vector<Index>& elements);

}  // namespace layoutscope::teach
