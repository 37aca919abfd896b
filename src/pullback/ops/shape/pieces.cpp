#include "pullback/ops/shape/pieces.h"

#include <numeric>
#include <utility>

#include "pullback/core/slices.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

// Inputs: the values of the pieces, their starts, and the output's size along the axis.
class AddPieces final : public Named<"add_pieces", LinearOp>, public Reindexing {
 public:
  AddPieces(std::size_t count, int axis_from_end, std::int64_t step)
      : Named(count + 1), count_(count), axis_(axis_from_end), step_(step) {}

  std::string attributes() const override { return text("axis=", axis_, ", step=", step_); }
  OpTraits traits() const override { return {.mergeable = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis_] = Size(inputs.back());
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor whole = Tensor::zeros(types[0].dtype, types[0].dims);
    dispatch(whole.dtype(), [&]<class T>(T) {
      for (std::size_t i = 0; i < count_; ++i) {
        const Tensor values = inputs[i].contiguous();
        const T* value = values.data<T>();
        T* totals = whole.mutable_data<T>();
        for_runs(whole, values.dims(), inputs[count_ + i],
                 [&](std::int64_t first, std::int64_t length) {
                   for (T* total = totals + first; total != totals + first + length; ++total) {
                     *total = static_cast<T>(*total + *value++);
                   }
                 });
      }
    });
    return {whole};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Arrays& x = primal.inputs;
    Cotangents results(wanted.size());
    for (std::size_t i = 0; i < count_; ++i) {
      if (wanted[i]) {
        results[i] = slice(cotangents[0], axis_, Size(x[count_ + i]), x[i].shape(axis_), step_);
      }
    }
    return results;
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis == inputs[0].rank() + axis_ ? std::vector<int>() : operands_along(inputs, axis);
  }

  Arrays source_indices(const Arrays& inputs, int axis, const Array& indices) const override {
    if (axis != inputs[0].rank() + axis_) {
      return {};
    }
    Arrays sources(inputs.size());
    for (std::size_t i = 0; i < count_; ++i) {
      sources[i] = indices_in({inputs[i], axis_, Size(inputs[count_ + i]), step_}, indices);
    }
    return sources;
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const Tensor whole = Tensor::empty(types[0]);
    const Scalar zero = program.literal(types[0].dtype, 0);
    ScalarArray output{types[0], std::vector<Scalar>(whole.size(), zero)};
    for (std::size_t i = 0; i < count_; ++i) {
      if (!inputs[count_ + i].constant.defined()) {
        return {};
      }
      auto value = inputs[i].elements.begin();
      for_runs(whole, inputs[i].type.dims, inputs[count_ + i].constant,
               [&](std::int64_t first, std::int64_t length) {
                 for (std::int64_t k = first; k < first + length; ++k, ++value) {
                   Scalar& total = output.elements[k];
                   total = total.id == zero.id ? *value : total + *value;
                 }
               });
    }
    return {output};
  }

 private:
  // Calls `visit(first, length)` for the runs of elements of the row-major `whole` that a piece of
  // shape `dims` covers, in the piece's own order.
  template <class Visit>
  void for_runs(const Tensor& whole, const Dims& dims, const Tensor& start,
                const Visit& visit) const {
    const auto first = start.item<std::int64_t>();
    if (range_of(name(), whole, axis_, first, step_, dims).size() == 0) {
      return;
    }
    const std::int64_t count = dims.end()[axis_];
    const std::int64_t inner = element_count(Dims(dims.end() + axis_ + 1, dims.end()));
    const std::int64_t joined = step_ == 1 ? count : 1;
    for (std::int64_t block = 0; block < whole.size(); block += whole.dim(axis_) * inner) {
      for (std::int64_t k = 0; k < count; k += joined) {
        visit(block + (first + k * step_) * inner, joined * inner);
      }
    }
  }

  std::size_t count_;
  int axis_;
  std::int64_t step_;
};

}  // namespace

Array add_pieces(const std::vector<Piece>& pieces, const Size& total) {
  Arrays inputs;
  inputs.reserve(2 * pieces.size() + 1);
  for (const Piece& piece : pieces) {
    inputs.push_back(piece.values);
  }
  for (const Piece& piece : pieces) {
    inputs.push_back(piece.start);
  }
  inputs.push_back(total);
  return apply_new<AddPieces>(std::move(inputs), pieces.size(), pieces[0].axis, pieces[0].step);
}

Tensor range_of(std::string_view caller, const Tensor& whole, int axis, std::int64_t start,
                std::int64_t step, const Dims& dims) {
  const std::int64_t count = dims.end()[axis];
  start = count > 0 ? start : 0;
  const std::int64_t length = whole.dim(axis);
  const std::int64_t room = step > 0 ? (length - 1 - start) / step : start / -step;
  if (count > 0 && (start < 0 || start >= length || count - 1 > room)) {
    throw IndexError(caller, ": ", count, " elements from ", start, " in steps of ", step,
                     " do not fit an axis of size ", length, ".");
  }
  Dims strides = whole.strides();
  strides.end()[axis] *= count > 1 ? step : 1;
  return whole.view(dims, std::move(strides), start * whole.stride(axis));
}

Array indices_in(const Piece& piece, const Array& indices) {
  const Array offset = indices - piece.start;
  const Array source = floor_divide(offset, piece.step);
  const Array inside = (source >= 0) & (source < piece.values.shape(piece.axis));
  return where(inside & (source * piece.step == offset), source, no_slice);
}

bool is_long(const Piece& piece, const Size& total) {
  const Size& count = piece.values.shape(piece.axis);
  return count.is_fixed() && total.is_fixed() && total.fixed() > short_axis &&
         count.fixed() >= total.fixed() / 4;
}

}  // namespace pullback::detail
