#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/convert/cuda/launch.h"
#include "core/convert/plan.h"

namespace layoutscope::gpu {

struct ElementWidths {
    int sourceBits = 8;
    int targetBits = 8;

    /// Elements in a kernel's vector.
    [[nodiscard]] int lanes() const { return kVectorBits / std::max(sourceBits, targetBits); }
};

/// How much of each loop one tile covers.
using TileShape = std::vector<std::int64_t>;

/// A tile of at most `maxPoints` whose runs are whole sectors and about equally long on both sides. Where it can, it
/// divides the nest evenly. It holds all of each loop that an offset table depends on; empty if those are too long.
[[nodiscard]] std::optional<TileShape> chooseTileShape(const Nest& nest, ElementWidths widths, std::int64_t maxPoints);

}  // namespace layoutscope::gpu
