#pragma once

#include <cstdint>
#include <memory>

#include "core/convert/backend.h"

namespace layoutscope {

/// Vector code on all cores. It is always available. A result of `streamFromBytes` or more is written past the cache.
[[nodiscard]] std::shared_ptr<Backend> makeCpuBackend(std::int64_t streamFromBytes = std::int64_t{4} << 20);

}  // namespace layoutscope
