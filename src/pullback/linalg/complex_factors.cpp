#include "pullback/linalg/complex_factors.h"

#include "pullback/graph/continuity.h"
#include "pullback/linalg/field_op.h"
#include "pullback/linalg/kernels/complex_factors.h"
#include "pullback/linalg/real_blocks.h"

namespace pullback::linalg::detail {
namespace {

using small::Complex;

// `Derived::factor(in, out)` is generic in the element type.
template <class Derived>
class Factorisation : public FieldOp {
 public:
  // NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `Named` stands between the two.
  Factorisation(DType dtype, std::size_t size_inputs)
      : FieldOp(size_inputs), dtype_(real_dtype(dtype)) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final {
    return run_complex(inputs, types, member_flops({inputs[0]}),
                       [&](auto in, auto out) { Derived::factor(in[0], out, dtype_); });
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const final {
    return unroll_complex(program, inputs, types,
                          [&](auto in, auto out) { Derived::factor(in[0], out, dtype_); });
  }

 private:
  std::string settings() const final { return text(dtype_); }

  DType dtype_;  // Of the user's matrix, which sets the tolerances.
};

class ComplexCholesky final : public Named<"complex_cholesky", Factorisation<ComplexCholesky>>,
                              public pullback::detail::Continuous {
 public:
  explicit ComplexCholesky(DType dtype) : Named(dtype, 0) {}

  template <class V>
  static void factor(Matrix<Complex<V>> a, Members<Complex<V>> out, DType dtype) {
    using small::constant_like;
    using small::select;
    const Matrix<Complex<V>> l = out[0];
    const V half = constant_like(a(0, 0).re, 0.5);
    for (Index j = 0; j < a.rows; ++j) {
      for (Index i = j; i < a.rows; ++i) {
        l(i, j) = a(i, j) * half + conjugate(a(j, i)) * half;
      }
    }
    l(0, 0).re = select(is_hermitian(a, dtype), l(0, 0).re, constant_like(half, small::nan));
    if constexpr (std::is_same_v<V, double>) {
      if (a.rows > max_lane_extent) {
        ComplexLapack::cholesky(l);
        return;
      }
    }
    band_cholesky(small::Band<Complex<V>>::dense(l));
  }

 private:
  std::vector<Shape> shapes(const Arrays& inputs) const override { return {inputs[0].shape()}; }

  // L's diagonal is real, so its blocks are the Cholesky factor of those of A.
  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    const Array& l = primal.outputs[0];
    const Array blocks = real_blocks(l);
    const Array a_dot =
        conform(real_blocks(tangents[0]), blocks.shape(), [] { return "The blocks must agree"; });
    const Array l_dot = from_real_blocks(cholesky_tangent(blocks, a_dot), l);
    return {make_complex(real(l_dot), tril(imag(l_dot), -1))};
  }
};

// From (A, k) to the packed factors, the swaps and the lost pivots, as `Lu`.
class ComplexLu final : public Named<"complex_lu", Factorisation<ComplexLu>> {
 public:
  explicit ComplexLu(DType dtype) : Named(dtype, 1) {}

  template <class V>
  static void factor(Matrix<Complex<V>> a, Members<Complex<V>> out, DType dtype) {
    const Matrix<V> swaps = part_of(out[1], 0);
    if (a.rows <= max_lane_extent && a.columns <= max_lane_extent) {
      small::complex_lu(a, swaps);
    } else if constexpr (std::is_same_v<V, double>) {
      ComplexLapack::lu(a, swaps);
    }
    assign(out[0].transposed(), a.transposed());
    small::for_each_element(a.transposed(),
                            [&](Index j, Index i) { a(i, j).re = magnitude(a(i, j)); });
    small::find_lost_pivots(part_of(a, 0), epsilon(dtype), part_of(out[2], 0));
  }

 private:
  std::vector<Shape> shapes(const Arrays& inputs) const override {
    const Shape row = with_matrix_shape(inputs[0], 1, Size(inputs[1]));
    return {inputs[0].shape(), row, row};
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    const Arrays& out = primal.outputs;
    return {lu_tangent({out[0], real(out[1]), real(out[2])}, tangents[0]), {}, {}};
  }
};

// From (A, k, the width of the complement) to Q, R and the complement, as `Qr`.
class ComplexQr final : public Named<"complex_qr", FieldOp> {
 public:
  ComplexQr() : Named(2) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_complex(inputs, types, 1e4 + 4 * member_flops({inputs[0]}), [](auto in, auto out) {
      const Index m = in[0].rows;
      const Index k = out[0].columns;
      std::vector<Complex<double>> room(m * (k + out[2].columns));
      const Matrix<Complex<double>> q{room.data(), m, k + out[2].columns, 1, m};
      k == 0 ? set_identity(part_of(q, 0)) : ComplexLapack::qr(in[0], q, out[1]);
      std::copy_n(q.data, m * k, out[0].data);
      std::copy_n(q.data + m * k, m * out[2].columns, out[2].data);
    });
  }

 private:
  std::vector<Shape> shapes(const Arrays& inputs) const override {
    const Array& a = inputs[0];
    const Size k(inputs[1]);
    return {with_matrix_shape(a, a.shape(-2), k), with_matrix_shape(a, k, a.shape(-1)),
            with_matrix_shape(a, a.shape(-2), Size(inputs[2]))};
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    Arrays results =
        qr_tangents(primal.inputs[0], primal.outputs[0], primal.outputs[1], tangents[0]);
    results.emplace_back();
    return results;
  }
};

}  // namespace

Array complex_cholesky(const Array& a) {
  return apply_field_op<ComplexCholesky>({a}, a.dtype())[0];
}

Arrays complex_lu(const Array& a, const Size& k) {
  const Arrays outputs = apply_field_op<ComplexLu>({in_double(a), k}, a.dtype());
  return {astype(outputs[0], a.dtype()), real(outputs[1]), real(outputs[2])};
}

Arrays complex_qr(const Array& a, const Size& k, const Size& extra) {
  return apply_field_op<ComplexQr>({a, k, extra});
}

}  // namespace pullback::linalg::detail
