// Runs a kernel over strided tensors, a cache-sized block at a time. The kernel sees contiguous
// memory in whole packs only, so one kernel serves every shape and layout and never needs a mask.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/core/tensor.h"

namespace pullback::detail {

// Ports are the inputs, then the outputs. Each holds packs * lanes elements, or one if uniform.
using BlockKernel = void (*)(void* const* ports, std::int64_t packs);

struct BlockOutput {
  // Row-major, and filled by the loop.
  Tensor tensor;
  // Whether it receives the sums over the loop's `summed_axes`. It is then floating or int64.
  bool summed = false;
};

struct BlockLoop {
  // Without one, each output is summed, straight from the input of the same index.
  BlockKernel kernel = nullptr;
  int lanes = 1;
  // Whether the kernel reads an input of rank 0 as uniform. Otherwise the loop repeats it.
  bool uniform_scalars = false;
  // How many axes at the end the summed outputs lose.
  int summed_axes = 0;
  // Rough cycles an element, which decides when threads pay.
  std::int64_t cost = 1;
};

// Each input has `dims` or rank 0.
void run_blocks(const BlockLoop& loop, const Dims& dims, const Tensors& inputs,
                const std::vector<BlockOutput>& outputs);

}  // namespace pullback::detail
