#pragma once

#include <memory>

#include "core/convert/backend.h"

namespace layoutscope {

/// Vector code on all cores, for every conversion. Always available.
[[nodiscard]] std::shared_ptr<Backend> makeCpuBackend();

}  // namespace layoutscope
