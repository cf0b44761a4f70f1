#pragma once

// Threads in the panes: their registers as a buffer, and what goes with the element in hand.

#include "core/view/spot.h"

namespace layoutscope {

/// Lets threads load a conversion's tensor from the device's side. With `showsRegisters`, that pane then shows what
/// they have loaded. Throws what TileAccess throws. @pre `threads` has the tensor's shape.
[[nodiscard]] Scene withThreads(Scene scene, const ThreadLayout& threads, AccessOptions options, bool showsRegisters);

/// The register that a spot is, or else the first that holds its element. Empty for padding, and without threads.
[[nodiscard]] std::optional<Owner> ownerOf(const Scene& scene, Spot spot);

/// The slots of `side` that go with a spot: every copy of its element, and the first element of each lane that its
/// load collides with.
[[nodiscard]] std::vector<std::int64_t> companionsOf(const Scene& scene, Spot spot, Side side);

/// "thread 5, reg 3", with "+3" for so many copies; "no thread" if ownerOf() is empty.
[[nodiscard]] std::string describeHolders(const Scene& scene, Spot spot);

}  // namespace layoutscope
