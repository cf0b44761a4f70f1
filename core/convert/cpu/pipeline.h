#pragma once

#include "core/convert/cpu/row_loader.h"
#include "core/convert/cpu/run_writer.h"
#include "core/convert/plan.h"

namespace layoutscope::cpu {

/// Writes every slot of the nest, on all cores. The writer takes elements as the loader leaves them.
void runNest(const Nest& nest, const RowLoader& loader, const RunWriter& writer);

}  // namespace layoutscope::cpu
