#include "pullback/optim/gradient_rows.h"

#include <algorithm>

#include "pullback/control/stored.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/node.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/indexing/scatter_into.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// Bounds the searches, which may branch. Past it, the storage is read when the program runs.
constexpr int deepest = 10;

bool is_scalar(const Array& x) { return x.rank() == 0 || repeated_scalar(x).defined(); }

// The operands whose slices are together those of the node. None if that is not known.
Arrays sources_of(const Node& node) {
  const Arrays& inputs = node.inputs;
  const Algebra algebra = node.op->algebra();
  if (inputs.size() == 1 && algebra.origin == Origin::passed_on) {
    return inputs;
  }
  if (dynamic_cast<const ElementwiseOp*>(node.op.get()) == nullptr) {
    return {};
  }
  if ((algebra.multiplies() || algebra.divides()) && is_scalar(inputs[1])) {
    return {inputs[0]};
  }
  if (algebra.multiplies() && is_scalar(inputs[0])) {
    return {inputs[1]};
  }
  const bool keeps_rows = algebra.origin == Origin::converted || algebra.offsets() ||
                          (algebra.linearity == Linearity::additive && inputs.size() == 1);
  return keeps_rows ? inputs : Arrays();
}

std::optional<GradientRows> rows_within(const Array& x, int depth) {
  if (const Cotangent slices = as_cotangent(x.has_value() ? Array(x.peek()) : x);
      slices.indices.defined()) {
    return GradientRows{slices.indices, slices.axis};
  }
  if (x.has_value() || x.node()->op == nullptr || depth == 0) {
    return std::nullopt;
  }
  std::optional<GradientRows> all;
  for (const Array& source : sources_of(*x.node())) {
    const std::optional<GradientRows> own = rows_within(source, depth - 1);
    if (!own || source.shape() != x.shape() || (all && all->axis != own->axis)) {
      return std::nullopt;
    }
    all = all ? GradientRows{concat({all->indices, own->indices}), own->axis} : own;
  }
  return all;
}

bool is_dense_within(const Array& x, int depth) {
  if (x.rank() == 0 || x.has_value()) {
    return x.rank() == 0 || x.peek().slices() == nullptr;
  }
  const Op* maker = x.node()->op.get();
  if (maker == nullptr || maker->traits().long_running || depth == 0 ||
      as_cotangent(x).indices.defined()) {
    return false;
  }
  const auto is_dense = [depth](const Array& input) { return is_dense_within(input, depth - 1); };
  return (!maker->traits().reads_slices && !is_watch(*x.node())) ||
         std::ranges::all_of(x.node()->inputs, is_dense);
}

}  // namespace

std::optional<GradientRows> recorded_rows(const Array& gradient) {
  return rows_within(gradient, deepest);
}

bool is_surely_dense(const Array& gradient) { return is_dense_within(gradient, deepest); }

GradientRows stored_rows(const Array& gradient) {
  // To `stored_slices` plain `zeros` has no slices, even along a new axis. To a step it is dense.
  const Array is_zeros = equal(stored_slices(expand_dims(gradient, 0), 0).indices.shape(0), 0);
  const Array rest = arange(Size(where(is_zeros, gradient.shape(0), 0)));
  GradientRows rows{concat({stored_slices(gradient, 0).indices, rest}), 0};
  for (int axis = 1; axis < gradient.rank(); ++axis) {
    const Array indices = stored_slices(gradient, axis).indices;
    Shape along(gradient.rank(), 1);
    along[axis] = gradient.shape(axis);
    const Array counts = scatter_add(ones_like(indices), indices, 0, along[axis]);
    const Array is_stored = reshape((counts != 0) | is_zeros, along);
    rows.mask = rows.mask.defined() ? rows.mask & is_stored : is_stored;
  }
  return rows;
}

Array spread_rows(const Array& gradient, const GradientRows& rows) {
  if (const Cotangent slices = as_cotangent(gradient); slices.indices.defined()) {
    return scatter_add(slices.values, slices.indices, slices.axis, gradient.shape(slices.axis));
  }
  return scatter_into(zeros_like(gradient), rows.indices, gather(gradient, rows.indices, rows.axis),
                      rows.axis, Combine::set);
}

}  // namespace pullback::detail
