#include "core/analysis/audit/shown_values.h"

#include "core/analysis/search/likeness.h"
#include "core/base/error.h"

namespace layoutscope::auditing {

ShownValues::ShownValues(const Checkpoint& target, LayoutCache& cache) : m_cache(cache) {
    for (const TensorEntry& entry : target.listing()->tensors) m_bySize[Piece{&entry}.count()].push_back(&entry);
}

double ShownValues::likenessTo(const Formula& formula, const Checkpoint::Operands& operands,
                               const std::function<bool(const TensorEntry*)>& wanted) try {
    const Values values = valuesOf(formula, operands);
    if (values.count() == 0) return 0;
    const Ends ends(values);
    const Sample sample = sampleOf(values, search::kQuickSample);
    double best = 0;
    for (const TensorEntry* each : m_bySize[values.count()]) {
        if (wanted && !wanted(each)) continue;
        if (const auto opened = m_ends.contains(each) ? std::nullopt : tryToOpen({each})) m_ends.emplace(each, *opened);
        if (m_ends.contains(each) && m_ends.at(each).agreements(ends) > 0)
            best = std::max(best, likenessOf(values, sample, Piece{each}.values(), m_cache, false));
        if (best == 2) break;
    }
    return best;
} catch (const Error&) {
    return 0;
}

}  // namespace layoutscope::auditing
