#include "pullback/ops/elementwise/odd.h"

#include <algorithm>

#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/elementwise/meeting_kinks.h"

namespace pullback::detail {
namespace {

// The search comes with every product by a sign, so it must not follow a long history.
constexpr int most_operations = 256;

bool is_abs_of(const Array& value, const Array& x) {
  const Node& node = *value.node();
  return node.op != nullptr && node.op->algebra().pieces == Pieces::magnitude &&
         node.inputs[0].is(x);
}

Array substituted(const Array& value, const Array& x, int& budget) {
  const Node& node = *value.node();
  if (node.op == nullptr || node.serial <= x.node()->serial || !is_floating(value.dtype()) ||
      as_elementwise(*node.op) == nullptr || budget-- <= 0) {
    return value;
  }
  if (is_abs_of(without_sides(value), x)) {
    return x;
  }
  Arrays inputs;
  for (const Array& input : node.inputs) {
    inputs.push_back(substituted(input, x, budget));
  }
  const auto same = [](const Array& a, const Array& b) { return a.is(b); };
  return std::ranges::equal(inputs, node.inputs, same) ? value : apply_op(node.op, inputs)[0];
}

}  // namespace

Array without_abs(const Array& size, const Array& x) {
  for (const Trace* trace = innermost_trace(); trace != nullptr; trace = trace->parent.get()) {
    if (trace->caller == "ode.solve") {
      return {};
    }
  }
  if (!size.is_traced() || !x.is_traced() || !is_floating(x.dtype())) {
    return {};
  }
  int budget = most_operations;
  const Array formula = substituted(size, x, budget);
  return formula.is(size) || budget < 0 ? Array() : formula;
}

}  // namespace pullback::detail
