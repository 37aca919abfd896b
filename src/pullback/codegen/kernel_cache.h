// Machine code for scalar programs, kept by structure in a bounded cache.
#pragma once

#include <cstdint>
#include <memory>

#include "pullback/ir/scalar_program.h"

namespace pullback::detail {

struct Action;

struct Kernel {
  using Entry = void (*)(void* const* ports, std::int64_t packs);

  Entry run = nullptr;
  int lanes = 1;
  std::shared_ptr<const void> code;  // Keeps `run` valid after the cache has dropped it.
};

struct KernelOptions {
  // 1, 2, 4, 8 or 16. A lane's result does not depend on it.
  int lanes = 1;
  // Compiles `chain` as a plain product. The caller must redo work that comes out NaN.
  bool plain_products = false;
};

// Safe from any thread.
Kernel compile_kernel(const ScalarProgram& program, KernelOptions options);

// Its entry takes the frame in place of ports.
Kernel compile_kernel(const std::vector<Action>& procedure);

// Whether this CPU has an instruction for `fma`.
bool has_fma();

// How many elements of `dtype` fill a SIMD register of this CPU. PULLBACK_LANES, a count of
// doubles, overrides it.
int native_lanes(DType dtype);

// How many kernels this process has compiled, for tests of the cache.
std::int64_t kernels_compiled();

}  // namespace pullback::detail
