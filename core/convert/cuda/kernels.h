#pragma once

#include "core/convert/cuda/launch.h"

namespace layoutscope::gpu {

/// Queue a kernel on the default stream. cudaGetLastError() tells whether that worked.
void launchKernel(const TileLaunch& launch, const Buffers& buffers);
void launchKernel(const GatherLaunch& launch, const Buffers& buffers);

}  // namespace layoutscope::gpu
