#pragma once

// What converters compute. Each of these works it out on the side that the converter started from.

#include <stop_token>

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/convention.h"
#include "core/analysis/audit/epsilons.h"

namespace layoutscope::auditing {

/// Merges the PEFT adapter in `folder`. Those of its tensors that cannot be merged join the checkpoint, to be reported
/// as lost. So do those of a LoRA that the target's graph runs beside its layers, to be paired. Throws if there is no
/// adapter, if its files cannot be read, or if it was trained on other weights than the base's.
void mergeAdapter(Checkpoint& base, const Checkpoint& target, const std::filesystem::path& folder,
                  const std::function<bool(const std::string&)>& isLeftOut);
[[nodiscard]] bool holdsAdapter(const std::filesystem::path& folder);

/// Applies a convention's `values` to the tensors that `settled` lacks, and adds their names to it.
/// Throws an Error if a size or an operand is missing.
void computeDeclared(const Convention& convention, Checkpoint& source, const Checkpoint& target,
                     const ModelConfig& config, std::set<std::string>& settled, LayoutCache& cache);

/// Makes a constant of each number that an operator scales or shifts by and holds among its settings, as ncnn's do.
void spellOutNumbers(Checkpoint& graph);

/// Makes a tensor of each number that a GGUF file's metadata lists for the layers' xIELU, as Apertus has.
void spellOutListedNumbers(Checkpoint& gguf);

/// ncnn makes a leaky ReLU of a PReLU with one slope. If the source has such a tensor, this adds each slope as one.
void spellOutSlopes(const Checkpoint& source, Checkpoint& graph);

/// Takes filters and biases out of the padded blocks of channels that ONNX Runtime puts them in for one processor.
void unblockFilters(Checkpoint& graph, const Checkpoint& opposite, LayoutCache& cache);

/// Runs the operators of an ONNX graph that no input reaches, as far as another graph holds their results.
void foldConstantOperators(Checkpoint& source, const Checkpoint& target, LayoutCache& cache,
                           const std::stop_token& stop);

/// Merges the scales and shifts after a layer with each other, or into the layer, where a graph shows that. A graph's
/// operators say which those are, and for a checkpoint the convention does.
void mergeChains(Checkpoint& source, const Checkpoint& target, const Convention& convention, LayoutCache& cache,
                 const std::stop_token& stop);

/// Puts each learned number that a graph lacks into the layer that shows it.
void foldLearnedFactors(Checkpoint& source, const Checkpoint& target, LayoutCache& cache);

/// Moves a dense layer's bias into the next one's, where a graph shows that and has no activation between them.
void passBiasesOn(Checkpoint& source, const Checkpoint& target, LayoutCache& cache);

/// Moves the division of a picture's colours into the first filters, where a graph subtracts their mean and shows that.
/// The source's graph or its folder gives the numbers. The graph's own are then used up.
/// Gives the comparison of the two, unless they are constants on both sides.
std::optional<CheckedSetting> foldInputNormalisation(Checkpoint& source, Checkpoint& target, const ModelConfig& config,
                                                     LayoutCache& cache);

/// Folds each BatchNorm whose statistics the target lacks into the layer before it, or else into a scale and a shift.
/// Empty if there is none.
std::optional<FoldedEpsilon> foldBatchNorms(Checkpoint& source, const Checkpoint& target, const Epsilons& epsilons,
                                            const std::set<std::string>& settled, LayoutCache& cache,
                                            const std::stop_token& stop);

/// Adds the parallel filters of a module into one, where the target shows that. Their BatchNorms must have been folded.
void mergeBranches(Checkpoint& source, const Checkpoint& target, LayoutCache& cache);

/// Folds each norm's scale and shift into the dense layers after it, and an attention's scale into its queries and
/// keys, where a graph shows that.
void foldIntoDenseLayers(Checkpoint& source, const Checkpoint& target, const ModelConfig& config,
                         const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop);

/// What the target holds for a tensor of the source, in that tensor's own order. Empty if names do not tell.
using PartnerValues = std::function<std::optional<Values>(const std::string& name)>;

/// SmoothQuant and AWQ divide a layer's outputs by factors, and multiply the next layers' inputs by the same. This
/// does that too, where the target shows such factors. Those that a graph applies as it runs are then used up.
void moveScales(Checkpoint& source, Checkpoint& target, const PartnerValues& partnerOf, const ModelConfig& config,
                const std::set<std::string>& settled, LayoutCache& cache, const std::stop_token& stop);

/// Replaces a table of positions or token types with the rows that a graph for one size holds in its place.
void lookUpFixedRows(Checkpoint& source, const Checkpoint& target, const Convention& convention,
                     const ModelConfig& config, LayoutCache& cache);

/// Adds a table of sinusoidal positions for each that a graph holds, where a checkpoint leaves them to its model's
/// code.
void addSinusoids(Checkpoint& source, const Checkpoint& target, const ModelConfig& config);

/// Repeats a tensor along new axes, where a graph for one size holds it so and in no other way.
void repeatAsShown(Checkpoint& source, const Checkpoint& target, LayoutCache& cache);

/// Moves the factor on an activation's result into the next layer, and a hard sigmoid's slope and shift into the layer
/// before it, where a graph's activation lacks those.
void moveNumbersOfActivations(Checkpoint& source, const Checkpoint& target, LayoutCache& cache);

/// Adds the keys and queries that each of DeBERTa's layers makes of the relative positions, where a graph holds those
/// in place of the table.
void projectRelativePositions(Checkpoint& source, const Checkpoint& target, const ModelConfig& config,
                              LayoutCache& cache);

/// Applies weight norms whose lengths the target lacks, and joins the halves of experts that it stacks whole. For a
/// graph, it also adds Gemma's 1 to the norms, puts T5's factor into its last one and Keras's rescaling into the first
/// layer, where the graph shows that.
void foldConstants(Checkpoint& source, const Checkpoint& target, const ModelConfig& config, LayoutCache& cache);

/// Lays out the weights of the recurrent layers of PyTorch, Keras or ONNX as the target's operator needs them.
void joinRecurrentGates(Checkpoint& source, const Checkpoint& target);

}  // namespace layoutscope::auditing
