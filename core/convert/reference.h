#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/convert/backend.h"

namespace layoutscope {

/// What one slot of the result must hold, straight from the two layouts' mappings.
[[nodiscard]] std::uint64_t referenceBits(const Conversion& conversion, std::int64_t slot);

/// Throws unless `count` slots of the range are right: some at both ends, where tails go wrong, and the rest scattered
/// between them. `bitsAt` counts from the range's start.
void sampleAgainstReference(const Conversion& conversion, SlotRange range, std::int64_t count,
                            const std::function<std::uint64_t(std::int64_t)>& bitsAt);

/// One element at a time, without the planner: the judge of the other backends.
[[nodiscard]] std::shared_ptr<Backend> makeReferenceBackend();

}  // namespace layoutscope
