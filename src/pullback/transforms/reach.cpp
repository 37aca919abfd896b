#include "pullback/transforms/reach.h"

#include <algorithm>
#include <numeric>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/hazards.h"

namespace pullback::detail {
namespace {

using AnyReduction = Reduction<TrailingOp>;

Array any_along(const Array& mask, int axis) {
  return mask.rank() == 0 ? mask : any(mask, Axes{axis}, true);
}

// The elements of a reduction's operand that bear on its result.
Array contributors(const AnyReduction& op, const Primal& primal) {
  const Array& x = primal.inputs[0];
  return is_extremum(op) ? x == op.run().spread(primal.outputs[0], x) : Array(true);
}

// A bound on the live elements of T F, where the rows of T have the mask `live`. It is exact for
// one row, and spares a second product for many. The zeros of F count only if it does not move.
Array through_product(const Array& live, const Array& factor, bool factor_moves) {
  Array rows = any_along(live, -1);
  if (factor_moves) {
    return rows;
  }
  if (live.rank() == 0) {
    return both(rows, compact(any(factor != 0, Axes{-2}, true)));
  }
  const Array terms = astype(any_along(live, -2), factor.dtype());
  return rows & (matmul(terms, astype(factor != 0, factor.dtype())) != 0);
}

Array transposed(const Array& mask) { return mask.rank() == 0 ? mask : matrix_transpose(mask); }

// Whether it and its transpose use every element, and write no zeros. Such rules take bools.
bool copies(const Op& op) {
  const Algebra algebra = op.algebra();
  return algebra.origin == Origin::summed || algebra.reshapes();
}

// Whether the mask of its operand is also that of its result.
bool keeps_mask(const Op& op, const Array& live) {
  const Algebra algebra = op.algebra();
  const bool is_identity = algebra.origin == Origin::passed_on && !algebra.rule_arguments &&
                           !op.traits().blocks_derivatives;
  return is_identity || (copies(op) && live.rank() == 0);
}

Array as_operand(const Op& op, const Array& mask, const Array& like) {
  return copies(op) ? mask : as_weights(mask, like);
}

// The mask in the shape of `x`, which may lack leading axes that it has.
Array fitted(Array mask, const Array& x) {
  while (mask.rank() > x.rank()) {
    mask = any(mask, Axes{0});
  }
  return mask.rank() == 0 ? mask : compact(broadcast_to(mask, x.shape()));
}

Array product_forward(const Primal& primal, const Arrays& live) {
  const Arrays& x = primal.inputs;
  Array mask = false;
  if (live[0].defined()) {
    mask = through_product(live[0], x[1], live[1].defined());
  }
  if (live[1].defined()) {
    mask = either(mask, transposed(through_product(transposed(live[1]), matrix_transpose(x[0]),
                                                   live[0].defined())));
  }
  return fitted(mask, primal.outputs[0]);
}

Array product_backward(const Primal& primal, const Array& live, std::size_t index, bool both_move) {
  const Arrays& x = primal.inputs;
  return fitted(index == 0 ? through_product(live, matrix_transpose(x[1]), both_move)
                           : transposed(through_product(transposed(live), x[0], both_move)),
                x[index]);
}

// Inputs at which the operation's own rules take weights that are not negative to the pattern of
// the true derivative. Empty if there are none. An input moves if its entry in `moving` is defined.
Arrays pattern_inputs(const Op& op, const Primal& primal, const Arrays& moving) {
  const Algebra algebra = op.algebra();
  if (algebra.linearity == Linearity::additive || algebra.slopes == SlopeForm::shares) {
    return primal.inputs;
  }
  if (algebra.slopes != SlopeForm::running_products && algebra.slopes != SlopeForm::elements) {
    return {};
  }
  Arrays inputs = primal.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (Array& x = inputs[i]; is_floating(x.dtype())) {
      x = moving[i].defined() ? ones_like(x) : as_weights(x != 0, x);
    }
  }
  return inputs;
}

// The outputs that go with those `inputs`, as far as the rules read them.
const Arrays& pattern_outputs(const Op& op, const Primal& primal, const Arrays& inputs) {
  return op.algebra().slopes == SlopeForm::running_products ? inputs : primal.outputs;
}

// That a solve leaves its initial state alone, say, shows only in the zeros that it gives. So they
// count as structure, unless the member was given a live zero.
Array assumed_forward(const Op& op, const Primal& primal, const Arrays& live, const Arrays& given,
                      std::size_t output, const Array& tangent) {
  Array mask = tangent != 0;
  for (std::size_t i = 0; i < live.size(); ++i) {
    if (const Array& x = primal.inputs[i]; live[i].defined()) {
      const Array source =
          op.algebra().slopes == SlopeForm::cofactors ? live[i] : both(live[i], given[i] == 0);
      mask = either(mask, across(source, x, primal.outputs[output], member_axes(op, primal, x)));
    }
  }
  return compact(mask);
}

// Of an operation whose pattern is not known, any element may bear on any other of its member.
Array assumed_backward(const Op& op, const Primal& primal, const Arrays& live, const Array& input) {
  const int members = member_axes(op, primal, input);
  Array mask = false;
  for (std::size_t k = 0; k < live.size(); ++k) {
    if (live[k].defined()) {
      mask = either(mask, across(live[k], primal.outputs[k], input, members));
    }
  }
  return mask;
}

}  // namespace

bool is_everywhere(const Array& mask, bool value) {
  return mask.rank() == 0 && mask.has_value() && mask.peek().item<bool>() == value;
}

Array both(const Array& a, const Array& b) {
  if (is_everywhere(a, true) || is_everywhere(b, false)) {
    return b;
  }
  return is_everywhere(b, true) || is_everywhere(a, false) ? a : a & b;
}

Array either(const Array& a, const Array& b) {
  if (is_everywhere(a, false) || is_everywhere(b, true)) {
    return b;
  }
  return is_everywhere(b, false) || is_everywhere(a, true) ? a : a | b;
}

Array compact(const Array& mask) {
  if (const Array repeated = repeated_scalar(mask); repeated.defined()) {
    return repeated;
  }
  const bool is_dense = mask.has_value() && mask.peek().slices() == nullptr;
  return mask.rank() > 0 && is_dense && all(mask).item<bool>() ? Array(true) : mask;
}

Array as_weights(const Array& mask, const Array& like) {
  return broadcast_to(astype(mask, like.dtype()), like.shape());
}

Array across(const Array& mask, const Array& from, const Array& to, int members) {
  if (mask.rank() == 0) {
    return mask;
  }
  Axes own(from.rank() - members);
  std::iota(own.begin(), own.end(), members);
  const Array each = any(mask, own);
  return members == 0 ? each : AxisRun{.count = to.rank() - members}.spread(each, to);
}

int member_axes(const Op& op, const Primal& primal, const Array& input) {
  auto end = input.shape().end();
  for (const Array& output : primal.outputs) {
    const Shape& shape = output.shape();
    end = std::mismatch(input.shape().begin(), end, shape.begin(), shape.end()).first;
  }
  const auto shared = static_cast<int>(end - input.shape().begin());
  if (dynamic_cast<const TrailingOp*>(&op) == nullptr) {
    return shared;
  }
  int members = std::clamp(input.rank() - 2, 0, shared);
  while (members < shared && !op.slicewise(primal.inputs, members).empty()) {
    ++members;
  }
  return members;
}

Arrays reach_forward(const Op& op, const Primal& primal, const Arrays& live, const Arrays& given,
                     const Arrays& tangents) {
  if (keeps_mask(op, live[0])) {
    return {live[0]};
  }
  if (op.algebra().contracts()) {
    return {product_forward(primal, live)};
  }
  if (op.algebra().origin == Origin::summed && live[0].rank() > 0) {
    return {any(live[0], static_cast<const Sum&>(op).run().axes(live[0].rank()))};
  }
  if (const auto* reduction = dynamic_cast<const AnyReduction*>(&op)) {
    const Array mask = both(live[0], contributors(*reduction, primal));
    return {mask.rank() == 0 ? mask : any(mask, reduction->run().axes(mask.rank()))};
  }
  Arrays masks = tangents;
  if (const Arrays inputs = pattern_inputs(op, primal, live); !inputs.empty()) {
    Arrays weights(live.size());
    for (std::size_t i = 0; i < live.size(); ++i) {
      weights[i] = live[i].defined() ? as_operand(op, live[i], primal.inputs[i]) : Array();
    }
    masks = op.jvp({inputs, pattern_outputs(op, primal, inputs)}, weights);
    return {masks[0].defined() ? compact(astype(masks[0], DType::boolean)) : Array()};
  }
  for (std::size_t k = 0; k < masks.size(); ++k) {
    masks[k] = masks[k].defined() ? assumed_forward(op, primal, live, given, k, masks[k]) : Array();
  }
  return masks;
}

Arrays reach_backward(const Op& op, const Primal& primal, const Arrays& live,
                      const Cotangents& cotangents, const Flags& wanted) {
  if (keeps_mask(op, live[0])) {
    return live;
  }
  if (const auto* reduction = dynamic_cast<const AnyReduction*>(&op)) {
    const Array mask =
        live[0].rank() == 0 ? live[0] : reduction->run().spread(live[0], primal.inputs[0]);
    return {both(mask, contributors(*reduction, primal))};
  }
  Cotangents weights;
  Arrays moving;
  for (const Cotangent& cotangent : cotangents) {
    moving.push_back(cotangent.values);
  }
  if (const Arrays inputs = pattern_inputs(op, primal, moving); !inputs.empty()) {
    weights = op.vjp({inputs, pattern_outputs(op, primal, inputs)},
                     {as_operand(op, live[0], primal.outputs[0])}, wanted);
  }
  Arrays masks(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Array& values = cotangents[i].values;
    if (!wanted[i] || !values.defined()) {
      continue;
    }
    if (!weights.empty()) {
      masks[i] = compact(astype(weights[i].values, DType::boolean));
    } else if (op.algebra().contracts()) {
      masks[i] = product_backward(primal, live[0], i, cotangents[1 - i].values.defined());
    } else if (cotangents[i].indices.defined()) {
      masks[i] = values != 0;
    } else {
      masks[i] = either(assumed_backward(op, primal, live, primal.inputs[i]), values != 0);
    }
  }
  return masks;
}

}  // namespace pullback::detail
