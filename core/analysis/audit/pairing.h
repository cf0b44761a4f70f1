#pragma once

#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/convention.h"
#include "core/analysis/audit/piece.h"

namespace layoutscope::auditing {

enum class PairedBy {
    Hand,
    Convention,
    Name,
    Content,
    Operator,  ///< By where a graph reads it.
    Rank,      ///< A shard or a replica of a model that is spread over several devices.
    Tie,       ///< One side stores once what the other has under two names.
};

struct Pair {
    Piece reference;
    Piece other;
    PairedBy how = PairedBy::Name;
};

using Words = std::vector<std::string>;

/// Pairs the tensors of two listings, a way at a time. Each way takes only those that are still free.
struct Pairing {
    /// The listings must outlive the pairing.
    Pairing(const Listing& reference, const Listing& other);

    void byRules(const Convention& convention, PairedBy how);
    /// By the same name, and then by names that differ only in case, separators, a prefix that all have, a file's
    /// extension or a dump's time.
    void byName(LayoutCache& cache);
    /// Where a folder's files differ only in a number, and hold the same names: their shards in that order, or
    /// replicas.
    void byRanks();
    /// Pairs what other ranks hold of tensors that have a partner by now.
    void addReplicas();
    /// This also calls the next.
    void byContent(LayoutCache& cache, const std::stop_token& stop);
    /// Finds tensors of one side that are several of the other, joined or stacked.
    void byJoinedContent(bool cutsReference, LayoutCache& cache, const std::stop_token& stop);

    /// Adds the pairs of one tensor and those that it is cut into along `axis`. False if their sizes do not add up.
    bool add(const Entries& references, const Entries& others, std::size_t axis, PairedBy how);
    /// Brings the two lists below up to date after add().
    void dropPaired();
    /// Exchanges the sides of the pairs and of those lists, so that a way of pairing also works backwards.
    void flip();
    /// Moves the free references for which `needsNoPartner` holds to `ignored`.
    void setAside(const std::function<bool(const TensorEntry&)>& needsNoPartner);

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

/// What follows that.
[[nodiscard]] std::string leafOf(const std::string& name);

/// The scope without that separator: "fc" for "fc.weight".
[[nodiscard]] std::string layerOf(const std::string& name);

}  // namespace layoutscope::auditing
