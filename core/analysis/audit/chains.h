#pragma once

// A chain is a layer and the constants that then scale and shift its result, with nothing else reading it between.

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/convention.h"

namespace layoutscope::auditing {

struct ChainLink {
    char sign = '+';  ///< One of + - * /.
    std::string name;

    [[nodiscard]] bool scales() const { return sign == '*' || sign == '/'; }
};

struct Chain {
    std::string weight;               ///< Empty if it starts with a scale or a shift.
    std::size_t axis = 0;             ///< Of the weight's outputs.
    std::vector<ChainLink> links;     ///< The layer's bias is the first.
    std::optional<ChainLink> before;  ///< One number that scales the layer's input.
};

/// By its operators. A BatchNorm counts once it has been turned into a scale and a shift.
[[nodiscard]] std::vector<Chain> chainsInGraph(const Checkpoint& graph);
/// By the convention's scaled layers.
[[nodiscard]] std::vector<Chain> chainsByNames(const Checkpoint& checkpoint, const Convention& convention);

/// Whether the result of one constant's operator reaches the other's with nothing but a bias added.
[[nodiscard]] bool leadsStraightTo(const ConstantUse& from, const ConstantUse& to);
/// Whether a graph only multiplies by it and it is all ones, or only adds it and it is all zeros.
[[nodiscard]] bool changesNothing(const TensorEntry& constant);

}  // namespace layoutscope::auditing
