#pragma once

// A graph holds a rope's frequencies, or tables of their sines and cosines for the positions from 0.

#include <set>

#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// Those constants of a graph. With a `successor`, only the ones whose rope that graph has too, in either form.
[[nodiscard]] std::set<const TensorEntry*> rotaryConstantsIn(const Listing& graph, const Listing* successor = nullptr);

/// A failure, if each of two graphs has a rope that the other lacks.
[[nodiscard]] std::optional<CheckedSetting> checkRopesBetween(const Listing& reference, const Listing& other);

/// The faults that a graph's tables show by themselves: a wrong value, or sines and cosines in the wrong places.
[[nodiscard]] std::vector<CheckedSetting> checkRotaryTables(const Listing& graph);

/// The config is on the reference's side of the result. Empty if the graph holds no rope, or the config has none of a
/// known kind.
[[nodiscard]] std::vector<CheckedSetting> checkRope(const ModelConfig& config, const Listing& graph);

}  // namespace layoutscope::auditing
