#include "pullback/ops/elementwise/sides.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/meeting_kinks.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

thread_local Leans* innermost_leans = nullptr;

// The operations that finding a side applies take no side themselves.
class Suspended {
 public:
  Suspended() : leans_(std::exchange(innermost_leans, nullptr)) {}
  Suspended(const Suspended&) = delete;
  Suspended& operator=(const Suspended&) = delete;
  ~Suspended() { innermost_leans = leans_; }

 private:
  Leans* leans_;
  MeetingKinksScope meeting_kinks_{false};
};

bool is_nowhere(const Array& mask) { return mask.has_value() && !any(mask).item<bool>(); }

// Positive numbers with no rational relation, which differ for each `ordinal`.
Array generic_like(const Array& x, int ordinal) {
  const Array places = arange(element_count(x.shape())) + std::numbers::pi * (ordinal + 1);
  return astype(regroup(1.0 / places, 0, 1, x.shape()), x.dtype());
}

// The results of other operations, whose rules may raise or be long, move as inputs do.
bool is_followed(const Node& node) {
  if (node.op == nullptr) {
    return false;
  }
  const Op& op = *node.op;
  const Algebra algebra = op.algebra();
  return is_watch(node) || as_elementwise(op) != nullptr ||
         algebra.linearity == Linearity::additive || algebra.contracts() ||
         dynamic_cast<const Reduction<TrailingOp>*>(&op) != nullptr;
}

}  // namespace

Leans::Leans(const Trace& trace) : trace_(trace), outer_(std::exchange(innermost_leans, this)) {}

Leans::~Leans() { innermost_leans = outer_; }

bool Leans::are_nested() {
  return innermost_leans != nullptr && innermost_leans->outer_ != nullptr;
}

Array Leans::one_sided(const OpPtr& op, const Arrays& operands) {
  Leans* outermost = nullptr;
  int derivatives = 0;
  for (Leans* leans = innermost_leans; leans != nullptr; leans = leans->outer_) {
    if (std::ranges::any_of(operands, [&](const Array& x) { return leans->trace_.tracks(x); })) {
      outermost = leans;
      ++derivatives;
    }
  }
  if (derivatives < 2 || innermost_trace()->keeper != outermost->trace_.keeper) {
    return {};
  }
  const Suspended suspended;
  const Array plain = apply_op(op, operands)[0];
  return as_elementwise(*op) != nullptr ? outermost->between(op, operands, plain)
                                        : outermost->among(op, operands[0], plain);
}

Array Leans::between(const OpPtr& op, const Arrays& operands, const Array& plain) {
  const bool is_abs = operands.size() == 1;
  const Array& a = operands[0];
  const Array b = is_abs ? 0.0 - a : operands[1];
  const Array tie = a == b;
  if (is_nowhere(tie)) {
    return plain;
  }
  // Where the two move alike, as x^2 and 0 do, their curvatures decide.
  const Array a_rate = of(a);
  const Array b_rate = of(b);
  const Array a_lean = where(a_rate == b_rate, of(a_rate), a_rate);
  const Array b_lean = where(a_rate == b_rate, of(b_rate), b_rate);
  const Array lean = apply_op(op, is_abs ? Arrays{a_lean} : Arrays{a_lean, b_lean})[0];
  return at_tie(tie, where(lean == a_lean, is_abs ? a + 0.0 : a, b), plain);
}

Array Leans::among(const OpPtr& op, const Array& x, const Array& plain) {
  const AxisRun& run = static_cast<const Reduction<TrailingOp>&>(*op).run();
  const Array wins = x == run.spread(plain, x);
  if (is_nowhere(sum(wins, run.axes(x.rank())) > 1)) {
    return plain;
  }
  const double worst = op->algebra().reversed ? elementwise::infinity : -elementwise::infinity;
  const Array rate = of(x);
  const Array best = run.spread(apply_op(op, {where(wins, rate, worst)})[0], x);
  return apply_op(op, {where(wins & (rate != best) & ~isnan(best), worst, x)})[0];
}

Array Leans::of(const Array& x) {
  std::vector<std::shared_ptr<Node>> pending;
  const auto request = [&](const Array& value) {
    const bool is_new = trace_.tracks(value) && !found_.contains(&*value.node());
    if (is_new) {
      pending.push_back(value.node());
    }
    return is_new;
  };
  request(x);
  while (!pending.empty()) {
    const std::shared_ptr<Node> node = pending.back();
    if (!is_followed(*node) || std::ranges::count_if(node->inputs, request) == 0) {
      if (!found_.contains(node.get())) {
        found_.emplace(node.get(), Found{node, of_outputs(node)});
      }
      pending.pop_back();
    }
  }
  return or_zeros(known(x), x);
}

Array Leans::known(const Array& x) const {
  return trace_.tracks(x) ? found_.at(&*x.node()).leans[x.output()] : Array();
}

Arrays Leans::of_outputs(const std::shared_ptr<Node>& node) {
  Arrays outputs = outputs_of(node);
  const bool is_input = node->op == nullptr || (is_watch(*node) && !trace_.tracks(node->inputs[0]));
  if (is_input || !is_followed(*node)) {
    const int ordinal = is_input ? ++inputs_ : 0;
    for (Array& output : outputs) {
      output = is_floating(output.dtype()) ? generic_like(output, ordinal) : Array();
    }
    return outputs;
  }
  Arrays leans;
  for (const Array& input : node->inputs) {
    leans.push_back(known(input));
  }
  return std::ranges::any_of(leans, &Array::defined) ? node->op->jvp({node->inputs, outputs}, leans)
                                                     : Arrays(outputs.size());
}

}  // namespace pullback::detail
