#include "core/analysis/audit/shown_values.h"

#include "core/analysis/search/likeness.h"
#include "core/base/error.h"
#include "core/base/fail.h"

namespace layoutscope::auditing {

ShownValues::ShownValues(const Checkpoint& target, LayoutCache& cache) : m_cache(cache) {
    for (const TensorEntry& entry : target.listing()->tensors) m_bySize[Piece{&entry}.count()].push_back(&entry);
}

ShownValues::Match ShownValues::likeliest(const Formula& formula, const Checkpoint::Operands& operands,
                                          const Filter& wanted) try {
    Entries candidates = m_bySize[Piece{&operands.at("x")}.count()];
    if (wanted) std::erase_if(candidates, std::not_fn(wanted));
    if (candidates.empty()) return {};
    const Values values = valuesOf(formula, operands);
    if (values.count() == 0) return {};
    const Ends ends(values);
    const Sample sample = sampleOf(values, search::kQuickSample);
    Match best;
    for (const TensorEntry* each : candidates) {
        if (const auto opened = m_ends.contains(each) ? std::nullopt : tryToOpen({each})) m_ends.emplace(each, *opened);
        if (!m_ends.contains(each) || m_ends.at(each).agreements(ends) == 0) continue;
        const double likeness = likenessOf(values, sample, Piece{each}.values(), m_cache, false);
        if (likeness > best.likeness) best = {each, likeness};
        if (likeness == 2) break;
    }
    return best;
} catch (const Error& error) {
    passOnLackOfRoom(error);
    return {};
}

double ShownValues::likenessBetween(const TensorEntry& entry, const TensorEntry& shown) {
    const std::optional<Values> values = tryToOpen({&entry});
    return values ? likenessOf(*values, sampleOf(*values, search::kQuickSample), Piece{&shown}.values(), m_cache, false)
                  : 0;
}

}  // namespace layoutscope::auditing
