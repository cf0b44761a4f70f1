#pragma once

#include <map>

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/resemblance.h"

namespace layoutscope::auditing {

/// At this likeness a tensor is there, give or take its rounding.
inline constexpr double kSurelyShown = 1.97;
/// Rounding to float16 leaves a tensor more like its partner than this, so nothing was folded into it.
inline constexpr double kUnchanged = 1.999;

/// Says whether a checkpoint holds the result of a formula, under any name and in any order of its axes.
class ShownValues {
public:
    /// Both must outlive it, and the checkpoint must not change.
    ShownValues(const Checkpoint& target, LayoutCache& cache);

    using Filter = std::function<bool(const TensorEntry*)>;
    struct Match {
        const TensorEntry* entry = nullptr;
        double likeness = 0;
    };

    /// The one of the `wanted` tensors that is most like the result; none if that cannot be worked out.
    Match likeliest(const Formula& formula, const Checkpoint::Operands& operands, const Filter& wanted = {});
    double likenessTo(const Formula& formula, const Checkpoint::Operands& operands, const Filter& wanted = {}) {
        return likeliest(formula, operands, wanted).likeness;
    }
    /// Of a tensor to one of the target's, however far apart their ends are.
    [[nodiscard]] double likenessBetween(const TensorEntry& entry, const TensorEntry& shown);
    [[nodiscard]] bool shows(const TensorEntry& entry) {
        return likenessTo(Formula("x"), {{"x", entry}}) >= kSurelyShown;
    }

private:
    LayoutCache& m_cache;
    std::map<std::int64_t, Entries> m_bySize;
    std::map<const TensorEntry*, Ends> m_ends;
};

}  // namespace layoutscope::auditing
