// Slices and diagonals, which are views, and their transposes, which write into zeros.
#include <typeinfo>
#include <utility>

#include "pullback/core/slices.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/piece_formulas.h"
#include "pullback/ops/shape/pieces.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Both take the operand, the start, and the output's size along the axis.
class AlongAxis : public MovingOp, public detail::Reindexing {
 public:
  AlongAxis(int axis_from_end, std::int64_t step)
      : MovingOp(2), axis_(axis_from_end), step_(step) {}

  std::string attributes() const override { return text("axis=", axis_, ", step=", step_); }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis_] = Size(inputs[2]);
    return {type};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis == inputs[0].rank() + axis_ ? std::vector<int>() : operands_along(inputs, axis);
  }

  Arrays source_indices(const Arrays& inputs, int axis, const Array& indices) const override {
    if (axis != inputs[0].rank() + axis_) {
      return {};
    }
    return {where(indices == detail::no_slice, indices, source_of(indices, inputs)), {}, {}};
  }

  detail::Piece piece(const Arrays& inputs, const Array& values) const {
    return {values, axis_, Size(inputs[1]), step_};
  }

 protected:
  virtual Array source_of(const Array& indices, const Arrays& inputs) const = 0;

  Tensor part_of(const Tensor& whole, const Tensor& first, const Dims& dims) const {
    return detail::range_of(name(), whole, axis_, first.item<std::int64_t>(), step_, dims);
  }

  int axis_;
  std::int64_t step_;
};

class Slice final : public Named<"slice", AlongAxis> {
 public:
  using Named::Named;

  Algebra algebra() const override {
    return {.linearity = Linearity::additive, .origin = Origin::sliced, .sign = ResultSign::kept};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return {part_of(inputs[0], inputs[1], types[0].dims)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Arrays& x = primal.inputs;
    return {unslice(cotangents[0], axis_, Size(x[1]), x[0].shape(axis_), step_), {}, {}};
  }

  void lower(Formula& formula) const override {
    if (auto place = detail::range_places(formula.inputs[0].shape.end()[axis_],
                                          formula.outputs[0].shape.end()[axis_], axis_,
                                          formula.integers[1], step_)) {
      formula.view(std::move(place));
    }
  }

  Array source_of(const Array& indices, const Arrays& inputs) const override {
    return inputs[1] + indices * step_;
  }
};

class Unslice final : public Named<"unslice", AlongAxis> {
 public:
  using Named::Named;

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor whole = Tensor::zeros(types[0].dtype, types[0].dims);
    part_of(whole, inputs[1], inputs[0].dims()).assign(inputs[0]);
    return {whole};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Arrays& x = primal.inputs;
    return {slice(cotangents[0], axis_, Size(x[1]), x[0].shape(axis_), step_), {}, {}};
  }

  void lower(Formula& formula) const override { detail::lower_pieces(formula, 1, axis_, step_); }

  Array source_of(const Array& indices, const Arrays& inputs) const override {
    return detail::indices_in(piece(inputs, inputs[0]), indices);
  }
};

Tensor diagonal_of(const Tensor& square) {
  Dims strides(square.strides().begin(), square.strides().end() - 1);
  strides.back() += square.stride(-1);
  return square.view(Dims(square.dims().begin(), square.dims().end() - 1), std::move(strides));
}

// Of square matrices.
class Diagonal final : public Named<"diagonal", MovingOp> {
 public:
  Algebra algebra() const override {
    return {.linearity = Linearity::additive, .origin = Origin::sliced};
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.pop_back();
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return {diagonal_of(inputs[0])};
  }

  Cotangents vjp(const Primal& /*primal*/, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {diagonal_matrix(cotangents[0])};
  }

  void lower(Formula& formula) const override {
    formula.view([](Elements& /*in*/, Place place) {
      place.push_back(place.back());
      return place;
    });
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis < inputs[0].rank() - 2 ? operands_along(inputs, axis) : std::vector<int>();
  }
};

class DiagonalMatrix final : public Named<"diagonal_matrix", MovingOp> {
 public:
  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.push_back(inputs[0].shape(-1));
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor square = Tensor::zeros(types[0].dtype, types[0].dims);
    diagonal_of(square).assign(inputs[0]);
    return {square};
  }

  Cotangents vjp(const Primal& /*primal*/, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {diagonal(cotangents[0])};
  }

  void lower(Formula& formula) const override {
    formula.map([](Elements& in, const Place& index) {
      return select(index.end()[-2] == index.back(), in.at(0, {index.begin(), index.end() - 1}), 0);
    });
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis < inputs[0].rank() - 1 ? operands_along(inputs, axis) : std::vector<int>();
  }
};

template <class Operation>
Array apply_along(const Array& x, int axis, const Size& start, const Size& size,
                  std::int64_t step) {
  axis = detail::checked_axis("slice", axis, x.rank()) - x.rank();
  if (step == 0) {
    throw ValueError("slice: the step must not be zero.");
  }
  if (start == 0 && step == 1 && size == x.shape(axis)) {
    return x;
  }
  return apply_new<Operation>({x, start, size}, axis, step);
}

void require_matrices(std::string_view caller, const Array& x) {
  if (x.rank() < 2) {
    throw ShapeError(caller, ": `x` needs two axes, but has shape ", x.shape(), ".");
  }
}

// column - row, for each element of the matrices of `x`.
Array diagonal_offsets(std::string_view caller, const Array& x) {
  require_matrices(caller, x);
  return arange(x.shape(-1)) - expand_dims(arange(x.shape(-2)), 1);
}

}  // namespace

Array slice(const Array& x, int axis, const Size& start, const Size& count, std::int64_t step) {
  return apply_along<Slice>(x, axis, start, count, step);
}

Array unslice(const Array& x, int axis, const Size& start, const Size& total, std::int64_t step) {
  return apply_along<Unslice>(x, axis, start, total, step);
}

std::optional<detail::Piece> detail::piece_read_by(const Op& op, const Arrays& inputs,
                                                   const Array& cotangent) {
  // Asked of every entry of a tape, where a failing `dynamic_cast` would be felt.
  return typeid(op) == typeid(Slice)
             ? std::optional(static_cast<const Slice&>(op).piece(inputs, cotangent))
             : std::nullopt;
}

std::optional<detail::Piece> detail::piece_padded_in(const Array& x) {
  const auto* op = producer<Unslice>(x);
  return op != nullptr ? std::optional(op->piece(x.node()->inputs, x.node()->inputs[0]))
                       : std::nullopt;
}

Array diagonal(const Array& x, std::int64_t offset) {
  require_matrices("diagonal", x);
  const Size row = offset < 0 ? -offset : 0;
  const Size column = offset > 0 ? offset : 0;
  Size length = min_size(x.shape(-2) - row, x.shape(-1) - column);
  if (offset != 0) {
    length = max_size(length, 0);
  }
  return apply_new<Diagonal>({slice(slice(x, -2, row, length), -1, column, length)});
}

Array diagonal_matrix(const Array& x) {
  if (x.rank() == 0) {
    throw ShapeError("diagonal_matrix: `x` needs an axis, but is a scalar.");
  }
  return apply_new<DiagonalMatrix>({x});
}

Array tril(const Array& x, std::int64_t k) {
  return where(diagonal_offsets("tril", x) <= k, x, false);
}

Array triu(const Array& x, std::int64_t k) {
  return where(diagonal_offsets("triu", x) >= k, x, false);
}

}  // namespace pullback
