#pragma once

#include <memory>

#include "core/convert/backend.h"

namespace layoutscope {

namespace gpu {
class Transfers;
}

/// Our own kernels, for every layout and cast. Without a card, a driver or the toolkit, status() says which is missing.
[[nodiscard]] std::shared_ptr<Backend> makeCudaBackend();
/// The same on any device, such as a test's stand-in.
[[nodiscard]] std::shared_ptr<Backend> makeCudaBackend(std::shared_ptr<gpu::Transfers> transfers);

}  // namespace layoutscope
