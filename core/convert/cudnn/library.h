#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "core/convert/backend.h"
#include "core/convert/cudnn/transform.h"

namespace layoutscope::gpu {

/// The little of cuDNN that the backend needs, so that tests can put a stand-in behind it.
class CudnnLibrary {
public:
    CudnnLibrary() = default;
    CudnnLibrary(const CudnnLibrary&) = delete;
    CudnnLibrary& operator=(const CudnnLibrary&) = delete;
    virtual ~CudnnLibrary() = default;

    /// Its version, or why it cannot be loaded. Safe to call from several threads.
    [[nodiscard]] virtual BackendStatus status() = 0;
    /// Bytes that the library takes the tensor to span. Needs no card. Throws as transform() does.
    [[nodiscard]] virtual std::int64_t spanBytes(const TensorDescription& tensor) = 0;
    /// Joins the device's queue. Throws Declined if the library does not support it, and an Error if it fails.
    virtual void transform(const Transform& transform, const std::byte* source, std::byte* target) = 0;
};

/// Opens the library when it is first asked something: `fileName`, or else the major version that we were built for.
/// status() also opens the part that holds its kernels. Null in a build without cuDNN's headers.
[[nodiscard]] std::shared_ptr<CudnnLibrary> makeRuntimeCudnn(const std::string& fileName = {},
                                                             const std::string& kernelsFileName = {});

}  // namespace layoutscope::gpu
