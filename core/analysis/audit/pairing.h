#pragma once

#include <functional>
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
    /// The listings must outlive the pairing. Scales go with their codes, and are never free.
    Pairing(const Listing& reference, const Listing& other);

    void byRules(const Convention& convention, PairedBy how);
    /// By the same name, and then by names that differ only in case, separators, a prefix that all have, a file's
    /// extension or a dump's time.
    void byName();
    /// Also finds tensors that are several others joined.
    void byContent(LayoutCache& cache, const std::stop_token& stop);

    /// The entry with its scales.
    [[nodiscard]] Piece pieceOf(const TensorEntry* entry) const;
    /// Adds the pairs of one tensor and those that it is cut into along `axis`. False if their sizes do not add up.
    bool add(const Entries& references, const Entries& others, std::size_t axis, PairedBy how);
    /// Brings the two lists below up to date after add().
    void dropPaired();

    std::vector<Pair> pairs;
    Entries freeReferences;
    Entries freeOthers;
    Entries keptApart;  ///< References that a rule leaves unpaired.
    Entries ignored;    ///< References that need no partner.
    std::map<const TensorEntry*, ScaleEntries> scales;
};

/// The words of a name in lower case, without separators or a `:0`.
[[nodiscard]] Words wordsOf(std::string_view name);

/// The candidate whose values `other` holds, in some order, as far as samples tell. Null if there is none.
[[nodiscard]] const TensorEntry* findSource(const Piece& other, const std::vector<Piece>& candidates,
                                            LayoutCache& cache);

}  // namespace layoutscope::auditing
