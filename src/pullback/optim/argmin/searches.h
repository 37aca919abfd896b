// All the blocks of some members advance together, one trial to each evaluation.
#pragma once

#include <array>

#include "pullback/core/lazy.h"
#include "pullback/optim/argmin/descent.h"
#include "pullback/runtime/hopeful_plan.h"

namespace pullback::detail::descent {

// `Objective::assess` and `Objective::gradient_errors`, for one member or for a batch. Each is
// compiled when it first runs.
class Functions {
 public:
  Functions(const Objective& objective, bool is_batched)
      : objective_(objective), is_batched_(is_batched) {}

  [[nodiscard]] Tensors run(bool gives_errors, const Tensors& inputs) const;

 private:
  [[nodiscard]] Graph graph(bool gives_errors) const;

  const Objective& objective_;
  bool is_batched_;
  std::array<Lazy<HopefulPlan>, 2> plans_;
};

class Searches {
 public:
  // `inputs` are the start and the parameters.
  Searches(const Objective& objective, const Functions& functions, Tensors inputs);

  // The function's error is raised at the start, and in a batch, where it does not say whose it is.
  void run();

  std::vector<Descent> all;  // For each member, those of its blocks.

 private:
  // Calls `visit(descent, block, errors)` for those of a member that go on.
  template <class Visit>
  void for_each_searching(std::int64_t member, const Visit& visit);
  // The errors are those at the best points, and the rest is at the trials.
  Tensors evaluate(bool gives_errors);
  void take_in(std::int64_t member, const Tensors& results);
  void blame(std::int64_t member);

  const Objective& objective_;
  const Functions& functions_;
  Tensors inputs_;
  std::int64_t members_ = 0;
  Tensor errors_;
};

}  // namespace pullback::detail::descent
