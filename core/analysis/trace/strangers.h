#pragma once

// Each run may have layers that the other lacks, and two of those may be paired by chance. Their error is no fault. It
// does not last, and other layers of their roles do not agree either.

#include <set>

#include "core/analysis/trace/trace.h"

namespace layoutscope::tracing {

class Strangers {
public:
    using Test = std::function<bool(const TracedPair&)>;

    /// All that it is given must outlive it.
    Strangers(const Trace& trace, const std::vector<TracedPair>& measured, const ContentMatch& content,
              Test isBeyondNoise);

    /// Whether a pair that is beyond the noise is no pair. Ask in their order, for it learns from each. Downstream of a
    /// fault, only those like earlier strangers can be told.
    [[nodiscard]] bool claim(std::size_t index, double noise, bool isDownstream);

    /// Whether the pairs after it are beyond the noise too, apart from some that it does not reach.
    [[nodiscard]] bool lastsAfter(std::size_t index) const;
    /// The layer of the reference whose values the pair's dump holds, if that is not its partner; else null.
    [[nodiscard]] const Layer* twinOf(const TracedPair& pair, double noise) const;
    /// Whether an earlier dump of its role had no partner, and none has one that agrees.
    [[nodiscard]] bool isSpare(const Layer& dump) const;
    /// How many pairs have these two roles.
    [[nodiscard]] std::size_t countOf(const LayerName& reference, const LayerName& other) const;

private:
    using Roles = std::pair<std::string_view, std::string_view>;  ///< The other's comes first.

    [[nodiscard]] bool areStrangers(std::size_t index, double noise, bool isDownstream) const;
    /// The start of the next stretch in which every pair is beyond the noise, if that is near.
    [[nodiscard]] std::optional<std::size_t> lastingFrom(std::size_t index) const;
    [[nodiscard]] bool someAgrees(const std::vector<std::size_t>& pairs) const;
    void addSpare(const Layer& dump);

    const Run& m_references;
    const Run& m_others;
    const std::vector<TracedPair>& m_measured;
    const ContentMatch& m_content;
    Test m_isBeyondNoise;
    std::map<Roles, std::vector<std::size_t>> m_byRoles;
    std::set<Roles> m_claimed;
    std::map<std::string_view, const Layer*> m_firstSpares;  ///< By role.
};

}  // namespace layoutscope::tracing
