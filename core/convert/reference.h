#pragma once

#include <cstdint>
#include <memory>

#include "core/convert/backend.h"

namespace layoutscope {

/// What one slot of the result must hold, straight from the two layouts' mappings.
[[nodiscard]] std::uint64_t referenceBits(const Conversion& conversion, std::int64_t slot);

/// One element at a time, without the planner: the judge of the other backends.
[[nodiscard]] std::shared_ptr<Backend> makeReferenceBackend();

}  // namespace layoutscope
