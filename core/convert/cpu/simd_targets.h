#pragma once

// Include before any Highway header. The kernels are built for AVX-512, AVX2, SSE4 and NEON, and for a scalar fallback.
// SVE's sizeless vectors cannot be kept in arrays.
#define HWY_DISABLED_TARGETS (HWY_AVX3_DL | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
