#pragma once

// Whether two tensors hold the same values, as far as samples tell. It proposes; the pass over all elements judges.

#include <array>
#include <bitset>
#include <cmath>
#include <unordered_map>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/piece.h"
#include "core/analysis/measure/sampling.h"

namespace layoutscope::auditing {

/// Empty if it has no values or cannot be read, which is then reported of the tensor that stays unpaired.
[[nodiscard]] std::optional<Values> tryToOpen(const Piece& piece);

/// Empty unless it is one number, and can be read. It may be null.
[[nodiscard]] std::optional<double> numberIn(const TensorEntry* entry);

/// Whether a sample of it holds one value only. True if it cannot be read.
[[nodiscard]] bool isConstant(const Piece& piece);

/// The same for equal tensors, NaNs included. Throws if it cannot be read.
[[nodiscard]] std::vector<std::uint64_t> sampledBitsOf(const Piece& piece);
/// Whether every value is this one, or no larger than the bound. False if it cannot be read.
[[nodiscard]] bool isAll(const Piece& piece, double value, double orAtMost = NAN);
/// As isConstant(), but of every value, infinities too. False if it cannot be read.
[[nodiscard]] bool isUniform(const Piece& piece);
[[nodiscard]] inline bool isAllZero(const Piece& piece) {
    return isAll(piece, 0);
}

/// As search::likeness(), under the orders of axes, or if those fail and `thorough` is set, under all known layouts.
[[nodiscard]] double likenessOf(const Values& reference, const Sample& sample, const Values& other, LayoutCache& cache,
                                bool thorough);
[[nodiscard]] bool holdsValuesOf(const Piece& other, const Piece& reference, LayoutCache& cache);

/// The first and last value, which stay where they are when axes are split, merged or reordered.
struct Ends {
    explicit Ends(const Values& all);

    /// 0 to 2. One end may do, since the other may be the damaged part.
    [[nodiscard]] int agreements(const Ends& other) const;

    std::array<float, 2> values{};
    std::array<float, 2> steps{};
};

/// Finds, among many tensors of one size, the few that may hold given values, in a time that does not grow with their
/// number. Each is filed by which of two of its values is the larger, for many twos; rounding and scaling change few.
class ContentIndex {
public:
    /// Fewer tensors are sooner tried one by one.
    static constexpr std::size_t kWorthwhile = 64;

    /// Constant and unreadable tensors are left out.
    explicit ContentIndex(const Entries& entries);

    /// Those that `values` resembles in some known order, the nearest first. It may miss a few.
    [[nodiscard]] Entries resembling(const Values& values, LayoutCache& cache);

private:
    static constexpr std::size_t kTables = 16;
    static constexpr std::size_t kLongestKey = 16;
    using Signature = std::bitset<kTables * kLongestKey>;
    using Slots = std::vector<std::int64_t>;

    /// The tensors of one shape.
    struct Shelf {
        Slots positions;
        Entries entries;
        std::vector<Signature> signatures;
        std::array<std::unordered_map<std::uint32_t, std::vector<std::size_t>>, kTables> tables;
        /// For each shape that was asked about, where each order puts the positions; the last to succeed is first.
        std::map<Shape, std::vector<Slots>> orders;
        int misses = 0;  ///< In a row.
    };

    [[nodiscard]] static Signature signatureOf(const Values& values, const Slots& slots);
    [[nodiscard]] std::uint32_t keyOf(const Signature& signature, std::size_t table) const;
    [[nodiscard]] Entries near(const Shelf& shelf, const Signature& signature) const;

    std::size_t m_keyBits;
    std::map<Shape, Shelf> m_shelves;
};

/// Finds whose values a tensor holds, in some order.
class SourceFinder {
public:
    SourceFinder() = default;
    explicit SourceFinder(const Entries& candidates);

    /// Null if there is none.
    [[nodiscard]] const TensorEntry* find(const Piece& other, LayoutCache& cache);
    /// The same in this order, if each slice of the first axis has its own factor, as after another BatchNorm.
    [[nodiscard]] const TensorEntry* findRescaled(const Values& other, const Layout& order);

private:
    std::map<std::int64_t, Entries> m_bySize;
    std::map<std::int64_t, ContentIndex> m_indices;
    std::map<const TensorEntry*, std::optional<Ends>> m_ends;  ///< Of those looked at so far; empty if unreadable.
};

}  // namespace layoutscope::auditing
