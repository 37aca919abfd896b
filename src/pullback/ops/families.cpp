#include "pullback/ops/families.h"

#include <numeric>
#include <utility>

#include "pullback/graph/scalar_array.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback {

Arrays TrailingOp::batch(const Arrays& inputs, const Flags& batched, const Size& members) const {
  const std::size_t operands = operand_count(inputs.size());
  detail::require_shared_sizes(*this, batched, operands);
  Arrays aligned = inputs;
  for (std::size_t i = 0; i < operands; ++i) {
    aligned[i] = detail::with_members(inputs[i], batched[i], members);
  }
  return apply_op(shared_from_this(), std::move(aligned));
}

std::vector<int> TrailingOp::operands_along(const Arrays& inputs, int axis) const {
  std::vector<int> needs(operand_count(inputs.size()), axis);
  needs.resize(inputs.size(), whole_input);
  return needs;
}

Arrays LinearOp::jvp(const Primal& primal, const Arrays& tangents) const {
  Arrays inputs = primal.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_floating(inputs[i].dtype())) {
      inputs[i] = detail::or_zeros(tangents[i], inputs[i]);
    }
  }
  return apply_op(shared_from_this(), std::move(inputs));
}

ScalarArrays MovingOp::unroll(ScalarProgram& program, const ScalarArrays& inputs,
                              const TensorTypes& types) const {
  return unroll_moving(program, inputs, types, operand_count(inputs.size()));
}

ScalarArrays MovingOp::unroll_moving(ScalarProgram& program, const ScalarArrays& inputs,
                                     const TensorTypes& types, std::size_t moved) const {
  std::vector<Scalar> sources{program.literal(types[0].dtype, 0)};
  Tensors positions;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i >= moved && !inputs[i].constant.defined()) {
      return {};
    }
    const Tensor& own = positions.emplace_back(
        i >= moved ? inputs[i].constant : Tensor::empty(DType::int64, inputs[i].type.dims));
    if (i < moved) {
      auto* first = own.mutable_data<std::int64_t>();
      std::iota(first, first + own.size(), std::ssize(sources));
      sources.insert(sources.end(), inputs[i].elements.begin(), inputs[i].elements.end());
    }
  }
  const Tensor result = evaluate(positions, {{DType::int64, types[0].dims}})[0].contiguous();
  ScalarArray output{types[0], {}};
  for (std::int64_t i = 0; i < result.size(); ++i) {
    output.elements.push_back(sources[result.data<std::int64_t>()[i]]);
  }
  return {output};
}

Arrays FlatOp::jvp(const Primal& primal, const Arrays& /*tangents*/) const {
  return Arrays(primal.outputs.size());
}

Cotangents FlatOp::vjp(const Primal& primal, const Arrays& /*cotangents*/,
                       const Flags& /*wanted*/) const {
  return Cotangents(primal.inputs.size());
}

namespace detail {

Array with_members(const Array& x, bool batched, const Size& members) {
  if (batched) {
    return x;
  }
  Axes sources(x.rank() + 1);
  std::iota(sources.begin(), sources.end(), new_axis);
  return rearrange(x, std::move(sources), {members});
}

void require_shared_sizes(const Op& op, const Flags& batched, std::size_t first) {
  for (std::size_t i = first; i < batched.size(); ++i) {
    if (batched[i]) {
      throw ShapeError("vmap: a size or offset of `", op.name(), "` differs between the members. ",
                       "Keep one size and mask with `where`, or index with an array.");
    }
  }
}

Array add_tangents(const Array& a, const Array& b) {
  if (a.defined() && b.defined()) {
    return add(a, b);
  }
  return a.defined() ? a : b;
}

Array or_zeros(const Array& tangent, const Array& primal) {
  return tangent.defined() ? tangent : zeros_like(primal);
}

}  // namespace detail
}  // namespace pullback
