#pragma once

#include <array>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/convention.h"
#include "core/analysis/audit/piece.h"

namespace layoutscope::auditing {

enum class PairedBy { Hand, Convention, Name, Content };

struct Pair {
    Piece reference;
    Piece other;
    PairedBy how = PairedBy::Name;
};

using Entries = std::vector<const TensorEntry*>;
using Words = std::vector<std::string>;

/// Pairs the tensors of two listings, a way at a time. Each way takes only those that are still free.
struct Pairing {
    /// The listings must outlive the pairing.
    Pairing(const Listing& reference, const Listing& other);

    void byRules(const Convention& convention, PairedBy how);
    /// By the same name, and then by names that differ only in case, separators, a prefix that all have, a file's
    /// extension or a dump's time.
    void byName();
    /// Also finds tensors that are several others joined.
    void byContent(LayoutCache& cache, const std::stop_token& stop);

    /// Adds the pairs of one tensor and those that it is cut into along `axis`. False if their sizes do not add up.
    bool add(const Entries& references, const Entries& others, std::size_t axis, PairedBy how);
    /// Brings the two lists below up to date after add().
    void dropPaired();

    std::vector<Pair> pairs;
    Entries freeReferences;
    Entries freeOthers;
    Entries keptApart;  ///< References that a rule leaves unpaired.
    Entries ignored;    ///< References that need no partner.
};

/// The words of a name in lower case, without separators or a `:0`.
[[nodiscard]] Words wordsOf(std::string_view name);

/// A name up to its last separator.
[[nodiscard]] std::string scopeOf(const std::string& name);

/// Whether a sample of it holds one value only. True if it cannot be read.
[[nodiscard]] bool isConstant(const Piece& piece);

/// The first and last value, which stay where they are when axes are split, merged or reordered.
struct Ends {
    explicit Ends(const Values& all);

    /// 0 to 2. One end may do, since the other may be the damaged part.
    [[nodiscard]] int agreements(const Ends& other) const;

    std::array<float, 2> values{};
    std::array<float, 2> steps{};
};

/// Finds whose values a tensor holds, in some order, as far as samples tell.
struct SourceFinder {
    /// Null if there is none.
    [[nodiscard]] const TensorEntry* find(const Piece& other, LayoutCache& cache);

    std::vector<Piece> candidates;
    std::map<const TensorEntry*, std::optional<Ends>> ends;  ///< Of those looked at so far; empty if unreadable.
};

}  // namespace layoutscope::auditing
