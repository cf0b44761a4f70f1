#pragma once

#include <memory>

#include "core/convert/backend.h"

namespace layoutscope {

namespace gpu {
class CudnnLibrary;
class Transfers;
}  // namespace gpu

/// cudnnTransformTensor, loaded at run time: a second opinion. It declines what it cannot do exactly.
[[nodiscard]] std::shared_ptr<Backend> makeCudnnBackend();
/// The same on any device and library, such as a test's stand-ins.
[[nodiscard]] std::shared_ptr<Backend> makeCudnnBackend(std::shared_ptr<gpu::Transfers> transfers,
                                                        std::shared_ptr<gpu::CudnnLibrary> library);

}  // namespace layoutscope
