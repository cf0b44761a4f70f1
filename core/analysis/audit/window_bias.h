#pragma once

#include "core/analysis/audit/axis_orders.h"
#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/convention.h"
#include "core/analysis/audit/model_config.h"

namespace layoutscope::auditing {

/// Swin and its kin keep or compute a bias for each head and each offset within a square window. If a constant of the
/// target holds that for each query and key, the table becomes that constant's partner. False if none does.
bool lookUpWindowBias(Checkpoint& source, const TensorEntry& table, TableKind kind, const Checkpoint& target,
                      const ModelConfig& config, LayoutCache& cache);

}  // namespace layoutscope::auditing
