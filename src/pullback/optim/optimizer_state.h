#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "pullback/core/error.h"
#include "pullback/core/patient_mutex.h"
#include "pullback/optim/update_rule.h"

namespace pullback::detail {

struct OptimizedParameter {
  std::string label;
  Tensors state;  // The parameter, then its moments.
};

// Whether the moments hold a number that a step could carry to an overflow.
bool have_large_moments(const std::vector<OptimizedParameter>& parameters);

}  // namespace pullback::detail

namespace pullback::optim {

struct Optimizer::State {
  [[nodiscard]] std::unique_lock<detail::PatientMutex> lock() {
    std::unique_lock held(mutex);
    if (is_writing) {
      throw ValueError(rule.name, ": the process was forked while another thread was in the ",
                       "middle of a step, so the state is torn. Make a new optimiser.");
    }
    return held;
  }

  detail::UpdateRule rule;
  std::vector<detail::OptimizedParameter> parameters;
  std::int64_t steps = 0;
  bool has_large_moments = false;
  bool is_writing = false;
  detail::PatientMutex mutex;  // A schedule may read the optimiser.
};

}  // namespace pullback::optim
