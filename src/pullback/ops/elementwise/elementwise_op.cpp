#include "pullback/ops/elementwise/elementwise_op.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <utility>

#include "pullback/core/float_mode.h"
#include "pullback/core/stored_slices.h"
#include "pullback/graph/node.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/elementwise/compiled_elementwise.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/repeated_axes.h"
#include "pullback/ops/shape/shape.h"

namespace pullback {
namespace {

// A plain loop calls the C library for each element, at about this many cycles.
constexpr std::int64_t plain_cost = 6;

bool repeats_one_element(const Tensor& x) {
  return std::all_of(x.strides().begin(), x.strides().end(), [](auto s) { return s == 0; });
}

// Up to this many elements, setting up the block loop costs more than the work.
constexpr std::int64_t small_size = 64;

// The result of `op` by one call of its plain kernel. Undefined unless the operands are known,
// small and contiguous, and each is a scalar or has the result's shape.
Tensor evaluate_small(const ElementwiseOp& op, Operands operands) {
  std::array<DType, ElementwiseOp::max_operands> dtypes{};
  std::array<void*, ElementwiseOp::max_operands + 1> ports{};
  const Tensor* widest = nullptr;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Tensor& x = detail::output_of(operands[i]).value;
    if (!x.defined() || !x.is_contiguous() || x.size() == 0 || x.size() > small_size) {
      return {};
    }
    if (widest == nullptr || widest->dims().empty()) {
      widest = &x;
    } else if (!x.dims().empty() && x.dims() != widest->dims()) {
      return {};
    }
    dtypes[i] = x.dtype();
    ports[i] = x.mutable_data();
  }
  const std::int64_t size = widest->size();
  alignas(8) std::byte repeats[ElementwiseOp::max_operands][small_size * 8];
  for (std::size_t i = 0; i < operands.size() && size > 1; ++i) {
    if (const Tensor& x = detail::output_of(operands[i]).value; x.dims().empty()) {
      ports[i] = repeats[i];
      dispatch(x.dtype(), [&]<class T>(T) {
        std::uninitialized_fill_n(static_cast<T*>(ports[i]), size, *x.data<T>());
      });
    }
  }
  Tensor output = Tensor::empty(op.result_dtype(operands), widest->dims());
  ports[operands.size()] = output.mutable_data();
  op.plain_kernel(dtypes)(ports.data(), size);
  return output;
}

Arrays broadcast_operands(std::string_view caller, Operands operands) {
  std::vector<Shape> shapes;
  for (const Array& operand : operands) {
    if (operand.rank() > 0 && operands.size() > 1) {
      shapes.push_back(operand.shape());
    }
  }
  Arrays broadcast(operands.begin(), operands.end());
  if (std::adjacent_find(shapes.begin(), shapes.end(), std::not_equal_to()) != shapes.end()) {
    const Shape shape = detail::broadcast_shapes(caller, shapes);
    for (Array& operand : broadcast) {
      operand = operand.rank() > 0 ? detail::broadcast_as(caller, operand, shape) : operand;
    }
  }
  return broadcast;
}

// If all the arrays among the operands repeat along some axes, the result does too.
Arrays before_broadcast(const OpPtr& op, Arrays operands) {
  const Array* widest = nullptr;
  Flags common;
  for (const Array& operand : operands) {
    if (operand.rank() > 0) {
      const Flags own = detail::repeated_axes(operand);
      common = widest == nullptr ? own : common;
      std::transform(own.begin(), own.end(), common.begin(), common.begin(), std::logical_and());
      widest = &operand;
    }
  }
  if (std::find(common.begin(), common.end(), true) == common.end()) {
    return {};
  }
  const Shape shape = widest->shape();
  for (Array& operand : operands) {
    operand = operand.rank() > 0 ? detail::without_repeats(operand, common) : operand;
  }
  return {detail::with_repeats(apply_op(op, std::move(operands))[0], common, shape)};
}

}  // namespace

ArrayTypes ElementwiseOp::infer(const Arrays& inputs) const {
  const Array* widest = inputs.data();
  for (const Array& input : inputs) {
    if (widest->rank() == 0) {
      widest = &input;
    } else if (input.rank() > 0 && input.shape() != widest->shape()) {
      throw ShapeError(name(), ": the shapes ", widest->shape(), " and ", input.shape(),
                       " differ.");
    }
  }
  return {{result_dtype(inputs), widest->shape()}};
}

Tensors ElementwiseOp::evaluate(const Tensors& inputs, const TensorTypes& types) const {
  const Dims& dims = types[0].dims;
  if (detail::has_slices(inputs)) {
    return detail::run_on_slices(inputs, dims, name(),
                                 [&](const Tensors& dense, const Dims& own, bool) {
                                   return evaluate(dense, {{types[0].dtype, own}});
                                 });
  }
  std::array<DType, max_operands> dtypes{};
  std::transform(inputs.begin(), inputs.end(), dtypes.begin(), [](auto& x) { return x.dtype(); });
  const detail::BlockKernel kernel = plain_kernel(dtypes);
  if (element_count(dims) > 0 && std::all_of(inputs.begin(), inputs.end(), repeats_one_element)) {
    const Tensor element = Tensor::empty(types[0].dtype, {});
    void* ports[max_operands + 1] = {};
    std::transform(inputs.begin(), inputs.end(), ports, [](auto& x) { return x.mutable_data(); });
    ports[inputs.size()] = element.mutable_data();
    kernel(ports, 1);
    return {dims.empty() ? element : element.view(dims, Dims(dims.size()))};
  }
  const Tensor output = Tensor::empty(types[0]);
  if (!detail::run_compiled(*this, inputs, output)) {
    detail::run_blocks({.kernel = kernel, .cost = plain_cost}, dims, inputs, {{output}});
  }
  return {output};
}

Arrays ElementwiseOp::jvp(const Primal& primal, const Arrays& tangents) const {
  const Array& output = primal.outputs[0];
  Array total;
  for (std::size_t i = 0; i < tangents.size(); ++i) {
    if (const Factors slope = tangents[i].defined() ? factors(primal, i) : Factors();
        slope.first.defined()) {
      total = detail::add_tangents(
          total, detail::times_partial(astype(tangents[i], output.dtype()), slope));
    }
  }
  return {total.defined() ? broadcast_to(total, output.shape()) : total};
}

Cotangents ElementwiseOp::vjp(const Primal& primal, const Arrays& cotangents,
                              const Flags& wanted) const {
  Cotangents results(wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (const Factors slope = wanted[i] ? factors(primal, i) : Factors(); slope.first.defined()) {
      const Array& input = primal.inputs[i];
      const Array product = detail::times_partial(cotangents[0], slope);
      results[i] = astype(input.rank() < product.rank() ? sum(product) : product, input.dtype());
    }
  }
  return results;
}

Array ElementwiseOp::pinned(const Arrays& /*inputs*/, std::size_t /*index*/,
                            bool /*other_moves*/) const {
  return {};
}

Arrays ElementwiseOp::batch(const Arrays& inputs, const Flags& batched, const Size& members) const {
  Shape shape{members};
  for (std::size_t i = 0; i < inputs.size() && shape.size() == 1; ++i) {
    shape.insert(shape.end(), inputs[i].shape().begin() + (batched[i] ? 1 : 0),
                 inputs[i].shape().end());
  }
  Arrays operands = inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (batched[i] && inputs[i].rank() == 1) {
      Axes sources(shape.size(), detail::new_axis);
      sources[0] = 0;
      operands[i] = detail::rearrange(inputs[i], sources, Shape(shape.begin() + 1, shape.end()));
    } else if (inputs[i].rank() > 0) {
      operands[i] = detail::with_members(inputs[i], batched[i], members);
    }
  }
  return apply_op(shared_from_this(), std::move(operands));
}

std::vector<int> ElementwiseOp::slicewise(const Arrays& inputs, int axis) const {
  std::vector<int> needs;
  needs.reserve(inputs.size());
  for (const Array& input : inputs) {
    needs.push_back(input.rank() > 0 ? axis : whole_input);
  }
  return needs;
}

ScalarArrays ElementwiseOp::unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                                   const TensorTypes& types) const {
  ScalarArray output{types[0], std::vector<Scalar>(element_count(types[0].dims))};
  std::vector<Scalar> operands(inputs.size());
  for (std::size_t element = 0; element < output.elements.size(); ++element) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      operands[i] = inputs[i].elements[inputs[i].type.dims.empty() ? 0 : element];
    }
    output.elements[element] = emit(operands);
  }
  return {output};
}

// A repeated scalar is read as the scalar, so that a kernel keeps it in a register.
Arrays ElementwiseOp::simplify(const Arrays& inputs) const {
  // Every gradient begins with a product by 1, which would write out a broadcast operand.
  if (algebra().zero_wins) {
    for (std::size_t i = 0; i < 2; ++i) {
      if (inputs[i].rank() == 0 && inputs[i].has_value() && inputs[i].peek().item<double>() == 1) {
        return {broadcast_to(inputs[1 - i], infer(inputs)[0].shape)};
      }
    }
  }
  Arrays operands = inputs;
  Array repeated;
  for (Array& operand : operands) {
    if (const Array scalar = detail::repeated_scalar(operand); scalar.defined()) {
      repeated = std::exchange(operand, scalar);
    }
  }
  if (!repeated.defined()) {
    return before_broadcast(shared_from_this(), inputs);
  }
  const Arrays smaller = before_broadcast(shared_from_this(), operands);
  return {broadcast_to(smaller.empty() ? apply_op(shared_from_this(), operands)[0] : smaller[0],
                       repeated.shape())};
}

const ElementwiseOp* detail::as_elementwise(const Op& op) {
  return dynamic_cast<const ElementwiseOp*>(&op);
}

Array detail::apply_elementwise(const OpPtr& op, Operands operands) {
  if (evaluates_plainly()) {
    const StandardFloatMode float_mode;
    if (Tensor value = evaluate_small(static_cast<const ElementwiseOp&>(*op), operands);
        value.defined()) {
      return apply_evaluated(op, operands, std::move(value));
    }
  }
  return apply_op(op, broadcast_operands(op->name(), operands))[0];
}

}  // namespace pullback
