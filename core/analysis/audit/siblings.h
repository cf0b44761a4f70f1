#pragma once

// Tensors of one role in different layers are renamed by one pattern, and fused in one order.

#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// The words of a name without their numbers, which siblings share.
[[nodiscard]] Words roleOf(std::string_view name);

/// The same, but only the numbers of its block are left out, so that fc1 and fc2 differ.
[[nodiscard]] Words kinOf(const std::string& name);

using Numbers = std::vector<std::int64_t>;

/// The numbers in a name, in their order.
[[nodiscard]] Numbers numbersOf(std::string name);

/// A single letter counts as a word that starts with it, as "q" does for "query".
[[nodiscard]] int sharedWords(const Words& a, const Words& b);

/// Whether it was paired by content that cannot tell its layer, as a scale of ones cannot.
[[nodiscard]] bool isGuess(const Pair& pair);

/// Pairs tensors that are too damaged to be known by their content, as the same tensors of another layer were.
void pairLeftoversLikeSiblings(Pairing& pairing);

/// Content pairs a tensor with its values wherever they went. This gives it the partner that its siblings' names call
/// for instead, so that tensors which changed places fail.
void pairLikeSiblings(std::vector<Pair>& pairs);

/// The parts of fused tensors that are not where their names, or else most siblings, put them.
[[nodiscard]] std::vector<std::size_t> fusedOutOfOrder(const std::vector<Pair>& pairs);

}  // namespace layoutscope::auditing
