#pragma once

#include "core/analysis/audit/number_paths.h"
#include "core/analysis/audit/shown_values.h"

namespace layoutscope::auditing {

/// A model that was exported without merging its LoRA runs the two matrices beside each layer.
class LiveAdapter {
public:
    /// The target must outlive it, and not change.
    explicit LiveAdapter(const Checkpoint& target);

    /// False unless the target's graph multiplies by one of these matrices. `up` then takes whatever of the strength
    /// the graph does not apply to its result.
    bool keepApart(Checkpoint& base, const TensorEntry& down, const TensorEntry& up, double strength);

private:
    [[nodiscard]] const TensorEntry* weightLike(const TensorEntry& matrix, double factor = 1);

    bool m_isGraph;
    LayoutCache m_cache;
    ShownValues m_shown;
    NumberPaths m_paths;
};

}  // namespace layoutscope::auditing
