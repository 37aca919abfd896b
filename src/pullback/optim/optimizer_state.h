#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "pullback/core/host.h"
#include "pullback/optim/update_rule.h"

namespace pullback::detail {

struct OptimizedParameter {
  std::string label;
  Tensors state;  // The parameter, then its moments.
};

}  // namespace pullback::detail

namespace pullback::optim {

struct Optimizer::State {
  // The holder of the mutex may need the host's lock, so no thread waits for it holding that.
  std::unique_lock<std::recursive_mutex> lock() {
    std::unique_lock held(mutex, std::try_to_lock);
    if (!held) {
      const detail::host::Unlocked unlocked;
      held.lock();
    }
    return held;
  }

  detail::UpdateRule rule;
  std::vector<detail::OptimizedParameter> parameters;
  std::int64_t steps = 0;
  std::recursive_mutex mutex;  // A schedule may read the optimiser.
};

}  // namespace pullback::optim
