// A program that first runs without its precautions (see `ops/elementwise/precaution.h`).
//
// At higher orders, masks are most of a derivative, and most of its time to compile. Where they
// are, the program runs without them and checks that it has touched no singular point. The masks
// are compiled only if it has. Which result is given depends on the inputs alone.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "pullback/runtime/plan.h"

namespace pullback::detail {

class HopefulPlan {
 public:
  explicit HopefulPlan(const Graph& graph);

  // As those of `Plan`.
  [[nodiscard]] Tensors run(Tensors inputs) const;
  [[nodiscard]] std::string describe() const { return first_->describe(); }

 private:
  struct Masked;

  // If there are two plans, the last output of each says whether all was clear.
  std::optional<Plan> first_;
  std::shared_ptr<Masked> masked_;
};

}  // namespace pullback::detail
