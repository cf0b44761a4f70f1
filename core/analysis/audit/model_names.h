#pragma once

// What the usual names of tensors say about them.

#include "core/analysis/audit/piece.h"

namespace layoutscope::auditing {

/// A language model's table of tokens.
[[nodiscard]] bool namesEmbedding(const std::string& name);
/// Its output layer, which may be tied to that table.
[[nodiscard]] bool namesHead(const std::string& name);
/// Either of those, or the head's bias: it has a row for each token.
[[nodiscard]] bool namesVocabulary(const std::string& name);
/// A table that positions or token types look up.
[[nodiscard]] bool namesPositionsOrTypes(const std::string& name);

/// A weight or a bias, as opposed to an activation or a statistic.
[[nodiscard]] bool namesParameter(const std::string& name);
/// A counter, a mask or a table of positions, which a model makes again when it is loaded.
[[nodiscard]] bool isBuffer(const TensorEntry& entry);

/// What an exporter adds, and nobody would look for in a checkpoint.
[[nodiscard]] bool isGraphSetting(const TensorEntry& entry);

/// The names of q, k and v for "qkv_proj", and of gate and up for "gate_up_proj"; else none.
[[nodiscard]] std::vector<std::string> partsOfFused(const std::string& name);

}  // namespace layoutscope::auditing
