#pragma once

#include <cstddef>

#include "core/convert/cpu/row_loader.h"
#include "core/convert/plan.h"

namespace layoutscope::cpu {

/// Writes every slot of the nest, on all cores. `target` is the planned range's first slot, and a 4-bit element takes a
/// byte there. Streaming stores bypass the cache, which pays only for a result too large to stay in it.
void runNest(const Nest& nest, const RowLoader& loader, std::byte* target, bool streaming);

}  // namespace layoutscope::cpu
