#pragma once

// Reads the factors of a move off the weights at its two ends.

#include <vector>

#include "core/values/values.h"

namespace layoutscope::auditing {

/// One for each channel.
using Factors = std::vector<float>;

/// By least squares, what each row or each column was multiplied by. NaN where the source is zero, or noise hides it.
[[nodiscard]] Factors gainsOf(const Values& before, const Values& after, bool byRow);

/// Whether many of them are further from 1 than rounding or a quantiser would leave them.
[[nodiscard]] bool movesMost(const Factors& factors);

/// The same, or whether a few are far from 1.
[[nodiscard]] bool showsMove(const Factors& factors);

/// How far they are from undoing each other but for a gain, as a typical logarithm. NaN if most are unusable.
[[nodiscard]] double misfitBetween(const Factors& a, const Factors& b);

/// Whether the few factors that are far from 1 are undone.
[[nodiscard]] bool undoInPart(const Factors& a, const Factors& b);

/// What a layer's inputs were multiplied by.
struct TakerGains {
    Factors gains;
    bool alsoGives = false;  ///< It shows the gain of its own move too, so its gain as a whole tells nothing.
};

/// What the giver's outputs were multiplied by, from its own gains and its takers'. Empty if none undoes it.
/// Two layers whose scales were fitted to samples each have a small gain of their own, so they share what is left.
[[nodiscard]] Factors factorsFrom(Factors own, const std::vector<TakerGains>& takers, bool areFitted);
/// Takers that agree with each other show a giver that was left as it was, or is damaged.
[[nodiscard]] Factors factorsFromTakers(const std::vector<TakerGains>& takers);

}  // namespace layoutscope::auditing
