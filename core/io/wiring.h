#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/io/graph.h"

namespace layoutscope {

/// Which of several parallel layers one is, in an attention or a gated unit.
enum class Branch : std::uint8_t { Unknown, Query, Key, Value, Gate, Up };

/// Which operators of a graph feed which, and the constants that each reads. Operators that only cast, dequantise
/// or rearrange are looked through, and have no links of their own.
struct Wiring {
    struct Read {
        std::int64_t constant = 0;  ///< As in ConstantUse.
        ConstantRole role = ConstantRole::Operand;
    };
    struct Operator {
        std::string op;                  ///< As in ConstantUse.
        std::vector<std::string> names;  ///< Its own, and those of its results, as dumps of them may be called.
        std::vector<Read> constants;
        std::vector<std::int64_t> readers;  ///< The later operators that take one of its results.
        /// Its own order, or if it takes only constants and their results, that of the first operator with an input
        /// that it leads to.
        std::int64_t turn = 0;
        Branch branch = Branch::Unknown;
        std::vector<Branch> parts;          ///< Of a fused layer: those into which its result is split.
        bool leavesScoresUnscaled = false;  ///< Of queries: no constant factor lies between them and their softmax.
        GraphNode node;                     ///< As its reader described it, but with no `op` and no names.
    };
    struct Use {
        std::int64_t order = 0;
        double factor = 1;  ///< As in GraphInput.
    };

    std::vector<Operator> operators;     ///< By ConstantUse::order.
    std::vector<std::vector<Use>> uses;  ///< By ConstantUse::constant: each time that it is read, in order.
};

/// Whether it is a dense layer, a convolution or a product of two matrices.
[[nodiscard]] inline bool multipliesMatrices(const Wiring::Operator& step) {
    return std::ranges::any_of(step.node.inputs, [](const GraphInput& input) {
        return input.meaning.axes.find('o') != std::string_view::npos;
    });
}

/// In place of ConstantUse::constant, for a stand-in that is read only at its own order.
inline constexpr std::int64_t kNoConstant = -1;

/// Empty for that, and for what is not in a graph.
[[nodiscard]] inline std::span<const Wiring::Use> usesOf(const std::optional<ConstantUse>& use) {
    return use && use->wiring && use->constant != kNoConstant ? use->wiring->uses[use->constant]
                                                              : std::span<const Wiring::Use>{};
}

/// Whether some operators read a constant, and `holds` is true of each.
template <typename Predicate>
[[nodiscard]] bool isReadOnlyBy(const std::optional<ConstantUse>& use, Predicate holds) {
    return use && !usesOf(use).empty() && std::ranges::all_of(usesOf(use), [&](const Wiring::Use& each) {
               return holds(use->wiring->operators[each.order]);
           });
}

}  // namespace layoutscope
