#pragma once

#include "core/analysis/audit/checkpoint.h"

namespace layoutscope::auditing {

/// Swin, BEiT and LeViT keep a bias for each head and each offset within a square window. If a constant of the target
/// holds that for each query and key, the table becomes that constant's partner. False if none does.
bool lookUpWindowBias(Checkpoint& source, const TensorEntry& table, const Checkpoint& target);

}  // namespace layoutscope::auditing
