#pragma once

#include "core/analysis/audit/graph_constants.h"

namespace layoutscope::auditing {

struct AttentionMask {
    /// How many tokens each one sees, give or take one: codes differ on whether a token counts itself. 0 for all.
    /// Empty if there is no telling.
    std::optional<std::int64_t> window;
    bool mayBeCausal = false;  ///< It compares positions, or a band hides the later ones.
    Entries bands;             ///< The constants that it is made of, if the rest says all that they hold.
};

/// Reads a mask from the numbers that the graph compares positions with, or from the band in a constant.
class AttentionMasks {
public:
    /// Both must outlive it.
    AttentionMasks(const GraphConstants& constants, const Wiring& wiring)
        : m_constants(constants), m_wiring(wiring), m_links(constants.linksOf(wiring)) {}

    /// Of the values that mask one attention.
    [[nodiscard]] AttentionMask madeOf(const std::vector<std::int64_t>& masks);

private:
    /// What is known of a value.
    struct Trace {
        std::set<std::int64_t> offsets;  ///< Whole numbers that were added to it, without their signs.
        std::set<std::int64_t> windows;
        std::set<const TensorEntry*> bands;
        bool mayBeCausal = false;
        bool isOpaque = false;  ///< A layer or a mask that the caller makes goes into it.

        /// All but its offsets.
        void add(const Trace& input);
    };

    Trace traceOf(const GraphInput& input, int depth);
    Trace traceAfter(const Wiring::Operator& step, int depth);

    const GraphConstants& m_constants;
    const Wiring& m_wiring;
    const ValueLinks& m_links;
    std::map<std::int64_t, Trace> m_known;
};

}  // namespace layoutscope::auditing
