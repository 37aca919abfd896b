// The SIMD registers that have a fused multiply-add. Each kind says whether this CPU has it, runs a
// function compiled for it, and gives that function `sum += a b` with one rounding.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace pullback::detail {

#ifdef __x86_64__
struct NarrowRegisters {
  static constexpr int bytes = 32;

  static bool exist() {
    return __builtin_cpu_supports("avx2") != 0 && __builtin_cpu_supports("fma") != 0;
  }
  // A function of its own has the registers to itself.
  template <class Function>
  [[gnu::target("avx2,fma"), gnu::flatten, gnu::noinline]] static auto run(const Function& f) {
    return f();
  }
  [[gnu::target("avx2,fma")]] static void add_product(__m256& sum, float a, const __m256& b) {
    sum = _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum);
  }
  [[gnu::target("avx2,fma")]] static void add_product(__m256d& sum, double a, const __m256d& b) {
    sum = _mm256_fmadd_pd(_mm256_set1_pd(a), b, sum);
  }
};

struct WideRegisters {
  static constexpr int bytes = 64;

  static bool exist() { return __builtin_cpu_supports("avx512f") != 0; }
  template <class Function>
  [[gnu::target("avx512f"), gnu::flatten, gnu::noinline]] static auto run(const Function& f) {
    return f();
  }
  [[gnu::target("avx512f")]] static void add_product(__m512& sum, float a, const __m512& b) {
    sum = _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum);
  }
  [[gnu::target("avx512f")]] static void add_product(__m512d& sum, double a, const __m512d& b) {
    sum = _mm512_fmadd_pd(_mm512_set1_pd(a), b, sum);
  }
};
#else
// Nothing has been measured on other CPUs, so they keep to BLAS.
struct NarrowRegisters {
  static constexpr int bytes = 16;

  static bool exist() { return false; }
  static auto run(const auto& f) { return f(); }
  static void add_product(auto& sum, auto a, const auto& b) { sum += a * b; }
};

using WideRegisters = NarrowRegisters;
#endif

}  // namespace pullback::detail
