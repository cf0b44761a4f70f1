#pragma once

// GGUF orders some rows by heads, and a graph keeps the checkpoint's order. A graph has no names to pair by, so those
// rows are read in the checkpoint's order while content pairs them, and are then checked as they are stored.

#include "core/analysis/audit/expectation.h"

namespace layoutscope::auditing {

/// Throws if a tensor does not have the heads that the file states.
void undoRowOrders(Checkpoint& gguf, const Convention& convention);

/// Adds that order to the expected one of the axes. Call it before the next.
void expectRowOrder(const Pair& pair, bool isGgufFirst, const std::string& convention, Expectation& expectation);

/// Moves no entry.
void restoreRowOrders(Checkpoint& gguf);

}  // namespace layoutscope::auditing
