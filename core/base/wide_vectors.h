#pragma once

// Builds a function of plain loops for AVX2 too, and picks at load time. clang cannot do that for templates, and
// ThreadSanitizer is not yet running when the choice is made.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define LAYOUTSCOPE_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
// For AVX-512 as well, where arithmetic on floats is what takes the time.
#define LAYOUTSCOPE_WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define LAYOUTSCOPE_WIDE_VECTORS
#define LAYOUTSCOPE_WIDEST_VECTORS
#endif
