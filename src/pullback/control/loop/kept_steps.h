// Without `jit`, a loop has run by the time that its reverse pass is staged, so the two cannot be
// joined. Under reverse mode it therefore stacks, as it runs, what a pass from all its results
// would need. That only saves work: a pass that needs anything else runs the steps again.
#pragma once

#include <memory>
#include <optional>

#include "pullback/control/loop/joint_step.h"
#include "pullback/control/loop/loop_simplify.h"

namespace pullback::detail {

class KeptSteps {
 public:
  // Whether what is applied now is evaluated, and recorded for one reverse pass alone.
  static bool are_worth_keeping(const Arrays& inputs);

  // Runs `loop` by `make`, which may leave out all `ys`. Null if that or the staging raises, or
  // there is too much to keep. `inputs` and `types` are those of the loop's operation.
  static std::shared_ptr<const KeptSteps> of(const Arrays& inputs, const ArrayTypes& types,
                                             const Loop& loop, const Flags& active,
                                             std::int64_t least_steps, LoopMaker make);

  [[nodiscard]] bool are_from(const Tensors& inputs) const;
  [[nodiscard]] bool are_from(const Arrays& inputs) const;

  [[nodiscard]] const Tensors& outputs() const { return outputs_; }
  // Whether no step met an infinite slope.
  [[nodiscard]] bool are_clear() const { return are_clear_; }
  // Nothing unless all of `wanted` were kept.
  [[nodiscard]] std::optional<Arrays> stacks(const Loop& loop, const Residuals& wanted) const;

 private:
  Tensors inputs_;
  Tensors outputs_;
  Residuals residuals_;
  Arrays stacks_;
  bool are_clear_ = false;
};

}  // namespace pullback::detail
