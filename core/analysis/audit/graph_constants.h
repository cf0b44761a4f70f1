#pragma once

#include <map>

#include "core/analysis/audit/piece.h"
#include "core/analysis/audit/value_links.h"

namespace layoutscope::auditing {

/// The constants of the graphs in a listing, by the operators that read them.
class GraphConstants {
public:
    explicit GraphConstants(const Entries& entries) {
        for (const TensorEntry* entry : entries) {
            if (entry->use && entry->use->wiring) m_graphs[entry->use->wiring.get()][entry->use->constant] = entry;
        }
    }

    [[nodiscard]] std::vector<const Wiring*> graphs() const {
        std::vector<const Wiring*> all;
        all.reserve(m_graphs.size());
        for (const auto& [wiring, constants] : m_graphs) all.push_back(wiring);
        return all;
    }

    /// Null if it is not listed, as a quantised weight's scales are not.
    [[nodiscard]] const TensorEntry* at(const Wiring& wiring, const Wiring::Read& read) const {
        const auto graph = m_graphs.find(&wiring);
        return graph != m_graphs.end() && graph->second.contains(read.constant) ? graph->second.at(read.constant)
                                                                                : nullptr;
    }

    /// By their values. @pre It is one of graphs().
    [[nodiscard]] const std::map<std::int64_t, const TensorEntry*>& of(const Wiring& wiring) const {
        return m_graphs.at(&wiring);
    }

    /// Null unless its only constant is one number.
    [[nodiscard]] const TensorEntry* numberOf(const Wiring& wiring, const Wiring::Operator& step) const {
        const TensorEntry* entry = step.constants.size() == 1 ? at(wiring, step.constants[0]) : nullptr;
        return entry != nullptr && !entry->quantised && Piece{entry}.count() == 1 ? entry : nullptr;
    }

    /// They are worked out when first asked for, so this is for one thread at a time.
    [[nodiscard]] const ValueLinks& linksOf(const Wiring& wiring) const {
        return m_links.try_emplace(&wiring, wiring).first->second;
    }

private:
    mutable std::map<const Wiring*, ValueLinks> m_links;
    std::map<const Wiring*, std::map<std::int64_t, const TensorEntry*>> m_graphs;
};

}  // namespace layoutscope::auditing
