// The determinant of a complex matrix is a polynomial in its elements. So a tangent is multiplied
// by the cofactors, and a cotangent by their conjugates.
#include "pullback/graph/continuity.h"
#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/field_op.h"
#include "pullback/linalg/kernels/complex_factors.h"
#include "pullback/linalg/kernels/small_cofactors.h"
#include "pullback/linalg/lu.h"
#include "pullback/linalg/real_blocks.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/cumulative.h"

namespace pullback::linalg::detail {
namespace {

using small::Complex;
using small::narrowed;
using small::widened;

// From (A's packed factors, its swaps, A) to its cofactors.
class ComplexCofactors final : public Named<"complex_cofactors", FieldOp> {
 public:
  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_complex(inputs, types, 4 * member_flops({inputs[0]}),
                       [](auto in, auto out) { find(in[0], part_of(in[1], 0), out[0]); });
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    return unroll_complex(program, inputs, types,
                          [](auto in, auto out) { find(in[0], part_of(in[1], 0), out[0]); });
  }

 private:
  // With U = D W, where D has the pivots but ones for zeros, they are det(P) P L^-T adj(D)
  // adj(W)^T. Only adj(D) holds long products, and only it needs wide numbers.
  template <class V>
  static void find(Matrix<Complex<V>> lu, Matrix<V> swaps, Matrix<Complex<V>> out) {
    using small::constant_like;
    const Index n = lu.rows;
    const Complex<V> one = constant_like(lu(0, 0), 1);
    auto product = widened(one * small::permutation_sign(swaps));
    std::vector<Complex<V>> pivots;
    for (Index i = 0; i < n; ++i) {
      const V gap = small::as_number(magnitude(lu(i, i)) == one.im, one.re);
      pivots.push_back({lu(i, i).re + gap, lu(i, i).im});
      product = product * widened(pivots[i]);
      lu(i, i) = {one.re - gap, one.im};
      for (Index k = i + 1; k < n; ++k) {
        lu(i, k) = lu(i, k) / pivots[i];
      }
    }
    if (!invert_in_blas(lu, out)) {
      small::triangular_cofactors(lu, one, out);
    }
    for (Index j = 0; j < n; ++j) {
      const Complex<V> others = narrowed(small::quotient(product, pivots[j]));
      for (Index i = 0; i <= j; ++i) {
        out(j, i) = out(j, i) * others;
      }
    }
    if (n <= max_lane_extent) {
      substitute(small::Band<Complex<V>>::dense(lu.transposed()),
                 {.lower = false, .unit_diagonal = true}, out);
    } else if constexpr (std::is_same_v<V, double>) {
      ComplexLapack::solve_transposed(lu, true, out);
    }
    small::permute(swaps, true, part_of(out, 0));
    small::permute(swaps, true, part_of(out, 1));
  }

  // out = W^-T, which is adj(W)^T, if W is large and has no zero on its diagonal.
  template <class V>
  static bool invert_in_blas(Matrix<Complex<V>> w, Matrix<Complex<V>> out) {
    if constexpr (std::is_same_v<V, double>) {
      bool suits = w.rows > max_lane_extent;
      for (Index i = 0; i < w.rows; ++i) {
        suits = suits && w(i, i).re == 1;
      }
      if (suits) {
        set_identity(part_of(out, 0));
        ComplexLapack::solve_transposed(w, false, out);
      }
      return suits;
    } else {
      return false;
    }
  }

  std::vector<Shape> shapes(const Arrays& inputs) const override { return {inputs[0].shape()}; }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    return {cofactor_derivative_along({primal.inputs[2]}, tangents[2])};
  }

  Arrays pull(const Primal& primal, const Arrays& cotangents,
              const Flags& /*wanted*/) const override {
    return {{}, {}, conj(cofactor_derivative_along({primal.inputs[2]}, conj(cotangents[0])))};
  }
};

// A 1 by 1 matrix for each matrix, whose slopes in the last input are `slopes(inputs)`.
class HolomorphicScalar : public FieldOp {
 private:
  [[nodiscard]] virtual Array slopes(const Arrays& inputs) const = 0;

  std::vector<Shape> shapes(const Arrays& inputs) const final {
    return {with_matrix_shape(inputs[0], 1, 1)};
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const final {
    return {sum(chain(slopes(primal.inputs), tangents.back()), Axes{-2, -1}, true)};
  }

  Arrays pull(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const final {
    Arrays results(wanted.size());
    results.back() = chain(conj(slopes(primal.inputs)), cotangents[0]);
    return results;
  }
};

// It has the inputs of the cofactors.
class ComplexDeterminant final : public Named<"complex_det", HolomorphicScalar>,
                                 public pullback::detail::Continuous {
 public:
  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_complex(inputs, types, 0, [](auto in, auto out) { find(in, out[0](0, 0)); });
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    return unroll_complex(program, inputs, types,
                          [](auto in, auto out) { find(in, out[0](0, 0)); });
  }

 private:
  template <class V>
  static void find(Members<Complex<V>> in, Complex<V>& result) {
    const Matrix<Complex<V>> lu = in[0];
    result = constant_like(result, 1);
    if (lu.empty()) {
      return;
    }
    result = lu(0, 0) * small::permutation_sign(part_of(in[1], 0));
    if (lu.rows <= 2) {
      result = lu.rows == 1 ? result : result * lu(1, 1);
      return;
    }
    if constexpr (std::is_same_v<V, double>) {
      Complex<double> plain = result;
      for (Index i = 1; i < lu.rows && std::isnormal(magnitude(plain)); ++i) {
        plain = plain * lu(i, i);
      }
      if (std::isnormal(magnitude(plain))) {
        result = plain;
        return;
      }
    }
    auto product = widened(result);
    for (Index i = 1; i < lu.rows; ++i) {
      product = product * widened(lu(i, i));
    }
    result = narrowed(product);
  }

  Array slopes(const Arrays& inputs) const override {
    return apply_field_op<ComplexCofactors>(inputs)[0];
  }
};

// From (a value, A) to that value, with the derivatives of log det A. The slopes are A^-T.
class ComplexLogDeterminant final : public Named<"complex_logdet", HolomorphicScalar> {
 public:
  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return {inputs[0], inputs[1]};
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return {inputs[0], inputs[1]};
  }

 private:
  Array slopes(const Arrays& inputs) const override {
    const Array& a = inputs[1];
    return lu_solve(factor_lu(real_blocks(transpose(a))), identities(a, a.shape(-1)));
  }
};

}  // namespace

Array complex_det(const Array& a) {
  const LuFactors factors = factor_lu(in_double(a));
  const Arrays value =
      apply_field_op<ComplexDeterminant>({factors.packed, factors.swaps, factors.a});
  return astype(squeeze(value[0], {-2, -1}), a.dtype());
}

Arrays complex_slogdet(const Array& a) {
  const LuFactors factors = factor_lu(in_double(a));
  const Array pivots = diagonal(factors.packed);
  const Array moduli = abs(pivots);
  const Array stayed = from_row(factors.swaps) == arange(pivots.shape(-1));
  const Array phases = pivots / where(moduli == 0, 1.0, where(stayed, moduli, -moduli));
  const Array value = expand_dims(sum(log(moduli), Axes{-1}, true), -1);
  const Array logarithm =
      squeeze(apply_field_op<ComplexLogDeterminant>({value, factors.a})[0], {-2, -1});
  // The angle is zero, and only carries the derivatives of the phase.
  const Array angle = imag(logarithm);
  const Array phase = prod(phases, Axes{-1}) * make_complex(cos(angle), sin(angle));
  return {astype(phase, a.dtype()), astype(real(logarithm), real_dtype(a.dtype()))};
}

}  // namespace pullback::linalg::detail
