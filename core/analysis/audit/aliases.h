#pragma once

#include "core/analysis/audit/checkpoint.h"
#include "core/analysis/audit/pairing.h"

namespace layoutscope::auditing {

/// Gives a free reference the partner of a tensor that it is another name for. `side` holds the references.
/// A graph must still use that tensor for each of the blocks that share it.
void pairAliases(Pairing& pairing, const Checkpoint& side, bool otherIsGraph);

}  // namespace layoutscope::auditing
