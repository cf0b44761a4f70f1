#pragma once

// The steps that recover.cpp runs, in order. Each has the source file that its heading names.

#include <functional>
#include <string>

#include "core/analysis/search/recover/slot_finder.h"
#include "core/layout/stage.h"

namespace layoutscope::search {

inline constexpr std::int64_t kMostSlots = 1 << 28;  ///< Bounds the float copy of the suspect.

/// Whether the reference's values vary, and neither tensor is too large.
[[nodiscard]] bool isRecoverable(const SearchInput& input);

// relations.cpp compares the two distributions, for the dtype and a rough scale.

/// A reading of the suspect, and a rescale, under which it holds about the reference's values in some order.
struct Relation {
    ByteReading reading;
    Rescale rescale;
    double misfit = 0;  ///< The mean distance between their quantiles, in spreads.
};

/// The likeliest few, best first. They come from the two distributions alone, so a rescale is only roughly right.
[[nodiscard]] std::vector<Relation> likelyRelations(const SearchInput& input);

// seed.cpp finds a small box of the reference that matches some place in the suspect too well to be chance.

/// An element that is checked along with another, given by its distance from it in the reference and in the suspect.
struct Neighbour {
    std::int64_t positionStep = 0;
    std::int64_t slotStep = 0;
};

/// An anchor element, its slot, and for each axis a run of indices around it that lie evenly spaced.
struct Seed {
    struct Run {
        std::int64_t below = 0;
        std::int64_t above = 0;
        std::int64_t stride = 0;
    };

    Index anchor;
    std::int64_t slot = 0;
    std::vector<Run> runs;
};

/// The elements to look for first: the reference's extremes, and its sample.
[[nodiscard]] std::vector<std::int64_t> anchorPositions(const SearchInput& input);

/// Offers seeds, likeliest first, until `take` returns true or the finder's budget is spent. `shape` is the
/// reference's, or a regrouping of it.
void findSeeds(SlotFinder& finder, const Shape& shape, const std::vector<std::int64_t>& anchors,
               const std::function<bool(const Seed&)>& take);

// offsets.cpp grows a seed into an offset for every index of every axis.

/// For each index of one axis, what it adds to an element's slot.
using AxisOffsets = std::vector<std::int64_t>;
inline constexpr std::int64_t kUnknownOffset = std::numeric_limits<std::int64_t>::min();

/// The element at index i lies in slot origin + Σ offsets[axis][i[axis]].
struct SlotTables {
    std::vector<AxisOffsets> offsets;
    std::int64_t origin = 0;

    /// Empty if one of its offsets is unknown.
    [[nodiscard]] std::optional<std::int64_t> slotOf(const Index& index) const;
};

/// Grows a seed into the offsets of every index of every axis. An index that cannot be found stays unknown. Empty if
/// the offsets follow no rule, or if the finder's budget runs out.
[[nodiscard]] std::optional<SlotTables> measureOffsets(SlotFinder& finder, const Shape& shape, const Seed& seed);

// digits.cpp reads one axis's offsets as a mixed-radix number.

inline constexpr std::int64_t kMaxListEntries = 64;  ///< A longer list would describe any shuffle, not a layout.

struct Digit {
    std::int64_t extent = 1;
    std::int64_t stride = 1;         ///< Negative for a flip.
    std::vector<std::int64_t> list;  ///< The element at each position, if they are in no order.
};

struct AxisDigits {
    std::vector<Digit> digits;  ///< Innermost first. The last may reach past the end of the axis.
    std::int64_t origin = 0;    ///< The offset of index 0.
};

/// Fills in unknown offsets where the known ones repeat with some period, or else go on by their most common step.
void fillUnknown(AxisOffsets& offsets);

/// Digits with positive strides and no lists. Some offsets may be unknown.
[[nodiscard]] std::optional<AxisDigits> risingDigits(const AxisOffsets& offsets);

/// The digits of a permutation of 0, 1, 2, ..., with flips and short lists where it needs them.
[[nodiscard]] std::optional<AxisDigits> permutationDigits(const AxisOffsets& positions);

// factor.cpp writes the digits of all axes as a pattern.

struct Factored {
    std::string pattern;
    std::int64_t firstSlot = 0;  ///< The slots before it are no part of the layout.
    double descriptionBits = 0;  ///< A more complicated pattern needs more matching values to be accepted.
};

/// The simplest pattern with these offsets in the finder's slots, with the axes called `names`. Unknown offsets
/// are filled in. Empty if it needs a list that is long or moves few elements. If `border` reflects or replicates, the
/// gaps around the axes count as that border whatever they hold, and the result is empty if there are no gaps.
[[nodiscard]] std::optional<Factored> factorTables(const SlotTables& tables, const std::vector<std::string>& names,
                                                   const SlotFinder& finder, Border::Mode border);

// swizzle.cpp needs none of the above.

/// The XORs of a position's bits that give its slot. Spare slots are taken for a header. Empty if there are none.
[[nodiscard]] std::optional<Factored> solveSwizzle(SlotFinder& finder, const Shape& shape);

}  // namespace layoutscope::search
