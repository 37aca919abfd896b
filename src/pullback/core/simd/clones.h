#pragma once

#include "pullback/core/sanitizers.h"

// Compiles a function once more for AVX2. The loader picks the version for the CPU, with code that
// would call ThreadSanitizer before it has started.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__) && \
    !PULLBACK_HAS_FEATURE(thread_sanitizer)
#define PULLBACK_SIMD_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define PULLBACK_SIMD_CLONES
#endif

// The same, with all that it calls inlined. Clang refuses to flatten a function that has clones.
#ifdef __clang__
#define PULLBACK_FLAT_CLONES PULLBACK_SIMD_CLONES
#else
#define PULLBACK_FLAT_CLONES [[gnu::flatten]] PULLBACK_SIMD_CLONES
#endif
