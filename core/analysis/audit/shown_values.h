#pragma once

#include <map>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {

/// At this likeness a tensor is there, give or take its rounding.
inline constexpr double kSurelyShown = 1.97;

/// Says whether a checkpoint holds the result of a formula, under any name and in any order of its axes.
class ShownValues {
public:
    /// Both must outlive it, and the checkpoint must not change.
    ShownValues(const Checkpoint& target, LayoutCache& cache);

    /// Of the result to the likeliest of the `wanted` tensors; 0 if it cannot be worked out.
    double likenessTo(const Formula& formula, const Checkpoint::Operands& operands,
                      const std::function<bool(const TensorEntry*)>& wanted = {});
    [[nodiscard]] bool shows(const TensorEntry& entry) {
        return likenessTo(Formula("x"), {{"x", entry}}) >= kSurelyShown;
    }

private:
    LayoutCache& m_cache;
    std::map<std::int64_t, Entries> m_bySize;
    std::map<const TensorEntry*, Ends> m_ends;
};

}  // namespace layoutscope::auditing
