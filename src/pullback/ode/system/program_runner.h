// Runs a routine's scalar program. A long one is interpreted until it has run often enough to repay
// compiling, so a first call costs in proportion to the model. Both ways give the same bits.
#pragma once

#include <atomic>
#include <bit>
#include <memory>

#include "pullback/core/cache.h"
#include "pullback/ode/lanes/rows.h"
#include "pullback/ode/system/interpreter.h"

namespace pullback::detail::integration {

class ProgramRunner {
 public:
  // It is compiled at once if that costs at most `free_steps`, a kernel's overhead included.
  ProgramRunner(const ScalarProgram& program, Index free_steps);

  void run(void* const* ports, int width, bool plain_products) const {
    const Once<Kernel>& kernel =
        kernels_[std::countr_zero(static_cast<unsigned>(width))][plain_products];
    if (const Kernel* compiled = kernel.peek()) [[likely]] {
      compiled->run(ports, 1);
    } else {
      run_without_kernel(kernel, ports, width, plain_products);
    }
  }

 private:
  struct Usage {
    mutable std::atomic<Index> runs = 0;  // One for each lane.
  };

  void run_without_kernel(const Once<Kernel>& kernel, void* const* ports, int width,
                          bool plain_products) const;

  const ScalarProgram& program_;
  Index patience_ = 0;  // How many runs are interpreted.
  std::shared_ptr<const Usage> usage_;
  Once<Interpreter> interpreter_;
  // For widths 1, 2, 4 and 8, with `chain` as it is and as a plain product.
  Once<Kernel> kernels_[4][2];
};

}  // namespace pullback::detail::integration
