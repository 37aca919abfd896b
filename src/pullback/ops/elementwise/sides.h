// Which side of a kink a second derivative takes.
//
// The mean of the two sides is the true slope wherever kinks cancel, but it is not the slope of any
// one function, so its derivative is no curvature. Under two derivatives a tie therefore goes to
// the side that the function enters when its inputs move in one fixed, generic direction. That is
// the same side for |x|, |-2 x| and maximum(-x, 0).
#pragma once

#include <unordered_map>

#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail {

// The tangents in that direction of what a trace records, found as kinks need them. One lives while
// the function of each derivative that a user has asked for runs.
class Leans {
 public:
  explicit Leans(const Trace& trace);
  Leans(const Leans&) = delete;
  Leans& operator=(const Leans&) = delete;
  ~Leans();

  // Whether two derivatives are running on this thread.
  [[nodiscard]] static bool are_nested();

  // The result of `op`, which is `abs`, `maximum`, `max` or the like, with its ties decided. It is
  // undefined unless two derivatives depend on the operands.
  [[nodiscard]] static Array one_sided(const OpPtr& op, const Arrays& operands);

 private:
  struct Found {
    std::shared_ptr<Node> node;  // Held so that its address stays its own.
    Arrays leans;
  };

  // `plain` is the result with its ties shared.
  Array between(const OpPtr& op, const Arrays& operands, const Array& plain);
  Array among(const OpPtr& op, const Array& x, const Array& plain);

  Array of(const Array& x);
  [[nodiscard]] Array known(const Array& x) const;
  Arrays of_outputs(const std::shared_ptr<Node>& node);

  const Trace& trace_;
  Leans* outer_;
  int inputs_ = 0;
  std::unordered_map<const Node*, Found> found_;
};

}  // namespace pullback::detail
