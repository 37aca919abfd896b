#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "pullback/core/error.h"
#include "pullback/core/patient_mutex.h"
#include "pullback/graph/parts.h"
#include "pullback/optim/update_rule.h"

namespace pullback::detail {

struct OptimizedParameter {
  std::string label;
  Tensors state;  // The parameter, then its moments.
};

// An infinite second moment would freeze its element for ever, without a sign.
double largest_gradient(const UpdateRule& rule, DType dtype);

// Raises unless there is a gradient for each of `labels`. Gives their parts.
Arrays split_gradients(const std::string& caller, const Parts& parts, const optim::Labels& labels,
                       Arrays grads);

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

  // As `Optimizer::state`.
  [[nodiscard]] Arrays arrays() const;
  // The name of each of those in a state dict.
  [[nodiscard]] std::vector<std::string> keys() const;
  // Takes such arrays as its own, to step them in place. Raises unless steps could have made them.
  void adopt(const Arrays& state, const std::string& caller);

  detail::UpdateRule rule;
  Labels labels;
  // The state until it is adopted, which one that is traced never is. The rest is then unused.
  Arrays given;
  detail::Parts parts;  // A complex parameter is two of `parameters`.
  std::vector<detail::OptimizedParameter> parameters;
  std::int64_t steps = 0;
  bool has_large_moments = false;
  bool is_writing = false;
  detail::PatientMutex mutex;  // A schedule may read the optimiser.
};

}  // namespace pullback::optim
