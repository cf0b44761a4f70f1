#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

#include "core/convert/cuda/device.h"

namespace layoutscope::gpu {

/// Throws unless a call of the CUDA runtime succeeded.
inline void check(cudaError_t result, std::string_view action) {
    if (result == cudaSuccess) return;
    cudaGetLastError();  // Clears it, unless a kernel faulted: then every later call fails too.
    failOnDevice(action, cudaGetErrorString(result));
}

}  // namespace layoutscope::gpu
