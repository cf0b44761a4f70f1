#pragma once

// What the usual names of tensors say about them.

#include "core/analysis/audit/piece.h"
#include "core/io/wiring.h"

namespace layoutscope::auditing {

/// Without what OpenVINO appends to a constant that it stores in float16.
[[nodiscard]] std::string nameBeforeCompression(const std::string& name);

/// Whether it is named as a block's parameter, and not as an exporter names a constant of the model's code.
[[nodiscard]] bool namesParameterOfBlock(const std::string& name);
/// Whether a graph reads it as neither a layer's parameter nor a setting, as it does a mask or a rotary table.
[[nodiscard]] bool isOperand(const TensorEntry& entry);

/// A language model's table of tokens.
[[nodiscard]] bool namesEmbedding(const std::string& name);
/// Its output layer, which may be tied to that table.
[[nodiscard]] bool namesHead(const std::string& name);
/// Either of those, or the head's bias: it has a row for each token.
[[nodiscard]] bool namesVocabulary(const std::string& name);

/// Whether a checkpoint keeps its dense layers as GPT-2 does, and not with their outputs first.
[[nodiscard]] bool keepsInputsFirst(const Listing& listing);

/// A name up to the end of its first number that is a whole scope; empty if it has none. A number that it starts with
/// counts only if there is no other.
[[nodiscard]] std::string blockOf(const std::string& name);
/// Of the layer that a tensor belongs to.
[[nodiscard]] Branch branchNamedBy(const std::string& name);
/// Unknown unless a graph reads it whole, and in the same branch each time.
[[nodiscard]] Branch branchInGraphOf(const Piece& piece);
/// Of a norm that only the queries or only the keys go through.
[[nodiscard]] Branch branchOfNorm(const std::string& name);
[[nodiscard]] bool isAttention(Branch branch);
/// Whether it belongs to the part of a model that reads pictures or sound.
[[nodiscard]] bool namesTower(const std::string& name);
/// Whether a model of this type, or GGUF architecture, multiplies by 1 more than a checkpoint holds for this norm.
[[nodiscard]] bool namesNormAddingOne(const std::string& name, std::string_view modelType);
/// Whether it is a variable of Keras 3, which numbers them within their layer: a kernel or a scale, and then a bias.
[[nodiscard]] bool namesKerasVariable(const std::string& name);
/// Whether it is a layer's kernel or scale in any version of Keras.
[[nodiscard]] bool namesKerasWeight(const std::string& name);
/// Whether it holds a part of all of a block's experts, and not of one.
[[nodiscard]] bool namesStackOfExperts(const std::string& name);
/// Whether its attention takes keys and values from another sequence than its queries.
[[nodiscard]] bool namesCrossAttention(const std::string& name);
/// Whether its layer is among the first ones of an attention or a feed-forward unit.
[[nodiscard]] bool namesOpeningLayer(const std::string& name);
/// Whether its layer is the one of a feed-forward unit that the activation follows.
[[nodiscard]] bool namesActivatedLayer(const std::string& name);
/// Whether its layer is the last one of an attention or a feed-forward unit.
[[nodiscard]] bool namesClosingLayer(const std::string& name);
/// Whether its layer runs after that of `earlier` in one module, as an attention's output does after its inputs.
[[nodiscard]] bool namesLaterLayer(const std::string& name, const std::string& earlier);
/// By its operator, or else by its name. Only for the tensors of a normalisation, where all have one shape.
[[nodiscard]] std::optional<ConstantRole> roleInNorm(const TensorEntry& entry);

/// A weight or a bias, as opposed to an activation or a statistic.
[[nodiscard]] bool namesParameter(const std::string& name);
/// The value with which it would change nothing, if it is named as a scale or as a bias.
[[nodiscard]] std::optional<double> neutralValueOf(const std::string& name);
/// A counter, a mask or a table of positions, which a model makes again when it is loaded.
[[nodiscard]] bool isBuffer(const TensorEntry& entry);

/// Exporters number the nameless constants of a graph anew each time.
[[nodiscard]] bool hasSerialName(const TensorEntry& entry);
/// What an exporter adds, and nobody would look for in a checkpoint.
[[nodiscard]] bool isGraphSetting(const TensorEntry& entry);

/// The names of q, k and v for "qkv_proj", and of gate and up for "gate_up_proj"; else none.
[[nodiscard]] std::vector<std::string> partsOfFused(const std::string& name);

}  // namespace layoutscope::auditing
