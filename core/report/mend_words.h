#pragma once

#include "core/analysis/search/mend.h"

namespace layoutscope {

/// The fault and its fix, to follow "has" or "with", in words that all tensors with that fault share: "reciprocals for
/// scales (fix: store 1 / scale)".
[[nodiscard]] std::string mendWords(const Mend& mend);

}  // namespace layoutscope
