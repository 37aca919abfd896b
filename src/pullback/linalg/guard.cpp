#include "pullback/linalg/guard.h"

#include <utility>

#include "pullback/graph/scalar_array.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/transforms/reads.h"

namespace pullback::linalg::detail {
namespace {

// What the derivatives from `order` on must pass.
struct Checks {
  int order = 1;
  // One for each order, and empty where there is no check.
  std::vector<Complaint> complaints;
  // Whether the last of those stands for all further orders.
  bool is_endless = false;

  [[nodiscard]] Checks following() const {
    const bool repeats = is_endless && complaints.size() == 1;
    return {order + 1, {complaints.begin() + (repeats ? 0 : 1), complaints.end()}, is_endless};
  }
};

Array guard(const Array& x, const Array& anchor, const Array& orders, const Checks& checks);

// Passes on its first input. Inputs: x, an anchor, and the order at which each element fails, all
// of one shape. A check is met when the anchor is differentiated. The derivative then passes
// through another guard with the same anchor, which has the following checks.
class Guard final : public Named<"derivative_guard", ReadSensitiveOp> {
 public:
  explicit Guard(Checks checks) : checks_(std::move(checks)) {}

  OpTraits traits() const override { return {.fallible = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return {inputs[0]};
  }

  Arrays simplify(const Arrays& inputs) const override { return {inputs[0]}; }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {pass(primal, tangents[0], tangents[1].defined())};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    return {pass(primal, wanted[0] ? cotangents[0] : Array(), wanted[1]), {}, {}};
  }

  Arrays inputs_if_only(const Array& read, const Arrays& inputs) const override {
    return {inputs[0], inputs[1], where(read, inputs[2], small::infinity)};
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    return apply_op(shared_from_this(), inputs_if_only(active, inputs));
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return {inputs[0]};
  }

 private:
  Array pass(const Primal& primal, const Array& derivative, bool anchor_moves) const {
    const Array& orders = primal.inputs[2];
    if (const Complaint& complaint = checks_.complaints.front(); anchor_moves && complaint) {
      raise_if_any(any(orders <= checks_.order, Axes{-2}), complaint);
    }
    if (!derivative.defined()) {
      return {};
    }
    return guard(derivative, primal.inputs[1], orders,
                 anchor_moves ? checks_.following() : checks_);
  }

  Checks checks_;
};

Array guard(const Array& x, const Array& anchor, const Array& orders, const Checks& checks) {
  if (!anchor.is_traced() || checks.complaints.empty()) {
    return x;
  }
  return apply_new<Guard>({x, anchor, broadcast_to(orders, x.shape())}, checks);
}

}  // namespace

Array guard_derivatives(const Array& x, const Hazard& hazard) {
  if (!x.is_traced()) {
    return x;
  }
  const Array orders = where(hazard.marks, 1.0, small::infinity);
  return by_parts(x, [&](const Array& part) {
    return guard(part, part, orders, {.complaints = {hazard.complaint}});
  });
}

Array guard_orders(const Array& x, const Array& orders, std::vector<Complaint> complaints) {
  const Checks checks{.complaints = std::move(complaints), .is_endless = true};
  return by_parts(x, [&](const Array& part) { return guard(part, part, orders, checks); });
}

}  // namespace pullback::linalg::detail
