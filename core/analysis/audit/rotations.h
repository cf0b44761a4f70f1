#pragma once

#include "core/analysis/audit/model_config.h"
#include "core/analysis/audit/piece.h"

namespace layoutscope::auditing {

/// The square blocks of an OFT adapter's rotation, one below the other, as an operand. Each row of `stored` holds the
/// upper triangle of a skew matrix, and `config` says how that becomes a rotation. Empty if it holds no such rows.
[[nodiscard]] std::optional<TensorEntry> rotationsOf(const TensorEntry& stored, const ModelConfig& config,
                                                     bool transposed);

}  // namespace layoutscope::auditing
