#include "pullback/ops/products/matmul.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/core/chain_product.h"
#include "pullback/core/gemm.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

Array product(const Array& a, const Array& b, bool zero_wins);

template <class T>
void redo_nans(const Tensor& left, const Tensor& right, const Tensor& out) {
  const detail::Batch<T> a(left);
  const detail::Batch<T> b(right);
  const detail::Batch<T> c(out);
  for (std::int64_t member = 0; member < c.members(); ++member) {
    detail::let_zeros_win(a[member], b[member], c[member]);
  }
}

// C = A B, so C_dot = A_dot B + A B_dot, A_bar = C_bar B^T and B_bar = A^T C_bar.
// B has the leading axes of A, or none: then all of A's matrices share it.
class Matmul final : public Named<"matmul"> {
 public:
  explicit Matmul(bool zero_wins) : zero_wins_(zero_wins) {}

  std::string attributes() const override { return zero_wins_ ? "chain" : ""; }
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override {
    return {
        .linearity = Linearity::bilinear, .origin = Origin::contracted, .zero_wins = zero_wins_};
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.back() = inputs[1].shape(-1);
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor result = Tensor::empty(types[0]);
    const Tensor& b = inputs[1];
    Tensor a = inputs[0];
    Tensor out = result;
    if (b.rank() < a.rank()) {
      const std::int64_t rows = element_count(Dims(a.dims().begin(), a.dims().end() - 1));
      a = a.reshaped({rows, a.dim(-1)});
      out = result.reshaped({rows, b.dim(-1)});
    }
    const bool may_hold_nan = detail::gemm(a, b, out);
    if (zero_wins_ && may_hold_nan) {
      dispatch_floating(out.dtype(), [&]<class T>(T) { redo_nans<T>(a, b, out); });
    }
    return {result};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Arrays& x = primal.inputs;
    return {
        detail::add_tangents(tangents[0].defined() ? product(tangents[0], x[1], true) : Array(),
                             tangents[1].defined() ? product(x[0], tangents[1], true) : Array())};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array& a = primal.inputs[0];
    const Array& b = primal.inputs[1];
    Cotangents results(2);
    if (wanted[0]) {
      results[0] = product(cotangents[0], matrix_transpose(b), true);
    }
    if (wanted[1]) {
      // A shared B sums over all the rows of all the matrices.
      const int folded = b.rank() < a.rank() ? a.rank() - 1 : 0;
      const Shape rows(folded > 0 ? 1 : 0,
                       element_count(Shape(a.shape().begin(), a.shape().begin() + folded)));
      results[1] = product(matrix_transpose(detail::regroup(a, 0, folded, rows)),
                           detail::regroup(cotangents[0], 0, folded, rows), true);
    }
    return results;
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& /*members*/) const override {
    Array b = inputs[1];
    const int rank = inputs[0].rank() + (batched[0] ? 0 : 1);
    while (batched[1] && b.rank() < rank) {
      b = expand_dims(b, 1);
    }
    return {product(inputs[0], b, zero_wins_)};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    const int rank = inputs[0].rank();
    if (axis == rank - 1) {
      return {whole_input, inputs[1].rank() - 1};
    }
    return {axis, axis < rank - 2 && inputs[1].rank() == rank ? axis : whole_input};
  }

  void lower(Formula& formula) const override {
    if (formula.inputs[0].shape.back() != Extent{1}) {
      formula.product(zero_wins_);
      return;
    }
    formula.map([this, rank = formula.inputs[1].shape.size()](Elements& in, const Place& index) {
      Place left = index;
      Place right(index.end() - static_cast<std::ptrdiff_t>(rank), index.end());
      left.back() = right.end()[-2] = in.program().integer_literal(DType::int64, 0);
      const Scalar a = in.at(0, left);
      const Scalar b = in.at(1, right);
      return zero_wins_ ? chain(a, b) : a * b;
    });
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const Dims& dims = types[0].dims;
    const std::int64_t columns = dims.back();
    const std::int64_t depth = inputs[0].type.dims.back();
    const std::int64_t b_step = inputs[1].type.dims.size() == dims.size() ? depth * columns : 0;
    ScalarArray output{types[0], std::vector<Scalar>(element_count(dims))};
    for (std::int64_t i = 0; i < std::ssize(output.elements); ++i) {
      const std::int64_t row = i / columns;
      Scalar total = program.literal(types[0].dtype, 0);
      for (std::int64_t k = 0; k < depth; ++k) {
        const Scalar a = inputs[0].elements[row * depth + k];
        const Scalar b =
            inputs[1].elements[row / dims.end()[-2] * b_step + k * columns + i % columns];
        const Scalar term = zero_wins_ ? chain(a, b) : a * b;
        total = k == 0 ? term : total + term;
      }
      output.elements[i] = total;
    }
    return {output};
  }

 private:
  bool zero_wins_;
};

// Of matrices with one dtype and matching inner sizes. Their leading axes broadcast.
Array product(const Array& a, const Array& b, bool zero_wins) {
  if (b.rank() == 2) {
    return apply_new<Matmul>({a, b}, zero_wins);
  }
  if (a.rank() == 2) {  // A B = (B^T A^T)^T shares A, where broadcasting would repeat it.
    return matrix_transpose(product(matrix_transpose(b), matrix_transpose(a), zero_wins));
  }
  const auto leading = [](const Array& x) { return Shape(x.shape().begin(), x.shape().end() - 2); };
  const Shape members = detail::broadcast_shapes("matmul", {leading(a), leading(b)});
  const auto aligned = [&members](const Array& x) {
    Shape shape = members;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return detail::broadcast_as("matmul", x, shape);
  };
  return apply_new<Matmul>({aligned(a), aligned(b)}, zero_wins);
}

Array general_product(const Array& a, const Array& b, bool zero_wins) {
  const auto complaint = [&] {
    return text("matmul: the shapes ", a.shape(), " and ", b.shape(), " do not match");
  };
  if (a.rank() == 0 || b.rank() == 0) {
    throw ShapeError(complaint(), ": multiply by a scalar with `*`.");
  }
  const DType dtype = result_type({a, b});
  if (is_complex(dtype)) {
    return detail::bilinear(a, b, [&](const Array& left, const Array& right) {
      return general_product(astype(left, real_dtype(dtype)), astype(right, real_dtype(dtype)),
                             zero_wins);
    });
  }
  const DType working = dtype == DType::boolean ? DType::int64 : dtype;
  const Array left = astype(a.rank() == 1 ? expand_dims(a, 0) : a, working);
  const Array right = astype(b.rank() == 1 ? expand_dims(b, 1) : b, working);
  Array result =
      product(left, conform(right, -2, left.shape(-1), complaint), zero_wins && is_floating(dtype));
  Axes added;
  if (a.rank() == 1) {
    added.push_back(-2);
  }
  if (b.rank() == 1) {
    added.push_back(-1);
  }
  return astype(squeeze(result, added), dtype);
}

}  // namespace

Array matmul(const Array& a, const Array& b) { return general_product(a, b, false); }
Array chain_matmul(const Array& a, const Array& b) { return general_product(a, b, true); }

}  // namespace pullback
