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
    std::string weight;             ///< Empty if it starts with a scale or a shift.
    std::size_t axis = 0;           ///< Of the weight's outputs.
    std::vector<ChainLink> links;   ///< The layer's bias is the first.
    std::vector<ChainLink> before;  ///< The single numbers that scale the layer's input, the last first.
    std::int64_t copies = 1;        ///< How often the graph runs it.
};

/// By its operators. A BatchNorm counts once it has been turned into a scale and a shift.
[[nodiscard]] std::vector<Chain> chainsInGraph(const Checkpoint& graph);
/// By the convention's scaled layers.
[[nodiscard]] std::vector<Chain> chainsByNames(const Checkpoint& checkpoint, const Convention& convention);
/// Those that a tensor may end, if it is named like a layer scale: one for each layer of its block that it suits.
[[nodiscard]] std::vector<Chain> chainsEndingIn(const Checkpoint& checkpoint, const TensorEntry& scale);

/// 1, and then the product of the first link, of the first two, and so on. @pre They scale by one number each.
[[nodiscard]] std::vector<double> productsOf(std::span<const ChainLink> links, const Checkpoint& side);
/// Give or take the rounding of a few numbers in float16.
[[nodiscard]] bool areSameFactor(double a, double b);
/// The single numbers of a graph that are named as a block's parameters, and that the target does not multiply by:
/// neither alone nor together with the numbers next to them. An optimiser may do as it likes with other numbers.
[[nodiscard]] std::set<std::string> lostFactors(const Checkpoint& source, const Checkpoint& target);

/// Whether the result of one constant's operator reaches the other's with nothing but a bias added.
[[nodiscard]] bool leadsStraightTo(const ConstantUse& from, const ConstantUse& to);
/// Whether a graph only multiplies by it and it is all ones, or only adds it and it is all zeros. A checkpoint's
/// names must say which it does.
[[nodiscard]] bool changesNothing(const TensorEntry& constant);

}  // namespace layoutscope::auditing
