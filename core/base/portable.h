#pragma once

// Marks a function that CUDA kernels share with the host.
#ifdef __CUDACC__
#define LAYOUTSCOPE_PORTABLE __host__ __device__ inline
#else
#define LAYOUTSCOPE_PORTABLE inline
#endif
