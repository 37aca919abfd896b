// The LU factorisation, and its derivative for those who ask for the factors themselves.
#include "pullback/linalg/lu.h"

#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/guard.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/small_lu.h"
#include "pullback/linalg/lu_factor.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/real_blocks.h"
#include "pullback/linalg/solve.h"
#include "pullback/linalg/triangular.h"
#include "pullback/ops/complex/linear.h"

namespace pullback::linalg {
namespace detail {
namespace {

// From (swaps, x) to P^T x, or to P x if `backward`.
class Permute final : public Named<"lu_permute", SolveOp<Permute, 2>> {
 public:
  explicit Permute(bool backward) : backward_(backward) {}

  std::string attributes() const override { return backward_ ? "backward" : ""; }

  template <class V>
  void run_small(const Matrices<V, 2>& in, Matrices<V, 1>& out) const {
    small::permute(in[0], backward_, in[1]);
    out[0] = in[1];
  }

  template <class T>
  void run_large(const Matrices<T, 2>& in, const Matrices<T, 1>& out) const {
    blocked::Passes<T>::copy(in[1], out[0]);
    small::permute(in[0], backward_, out[0]);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {tangents[1].defined() ? again(primal.inputs, tangents[1]) : Array()};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {{}, apply_new<Permute>({primal.inputs[0], cotangents[0]}, !backward_)};
  }

 private:
  bool backward_;
};

Array permuted(const Array& swaps, const Array& x, bool backward) {
  return by_parts(x,
                  [&](const Array& part) { return apply_new<Permute>({swaps, part}, backward); });
}

// From (A, k = min(m, n)) to the packed factors, the swaps and the lost pivots.
class Lu final : public Named<"lu", KernelOp<Lu, 1, 3>> {
 public:
  explicit Lu(DType dtype) : Named(1), epsilon_(epsilon(dtype)) {}

  static constexpr bool writes_column_major = true;

  ArrayTypes infer(const Arrays& inputs) const override {
    const ArrayType row{inputs[0].dtype(), with_matrix_shape(inputs[0], 1, Size(inputs[1]))};
    return {inputs[0].type(), row, row};
  }

  template <class V>
  void run_small(const Matrices<V, 1>& in, Matrices<V, 3>& out) const {
    out[0] = in[0];
    small::lu(out[0], out[1]);
    small::find_lost_pivots(out[0], epsilon_, out[2]);
  }

  template <class T>
  void run_large(const Matrices<T, 1>& in, const Matrices<T, 3>& out) const {
    if (in[0].rows > Index{1} << std::numeric_limits<T>::digits) {
      throw ValueError("lu: ", in[0].rows, " rows are too many for float32. Use float64.");
    }
    blocked::Passes<T>::copy(in[0], out[0]);
    blocked::Level3<T>::lu(out[0], out[1]);
    small::find_lost_pivots(out[0], epsilon_, out[2]);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {lu_tangent(primal.outputs, tangents[0]), {}, {}};
  }

 private:
  double epsilon_;
};

// From square packed factors, or the magnitudes of complex ones, to the row of lost pivots.
class LostPivots final : public Named<"lu_lost_pivots", KernelOp<LostPivots, 1>> {
 public:
  explicit LostPivots(DType dtype) : epsilon_(epsilon(dtype)) {}

  ArrayTypes infer(const Arrays& inputs) const override {
    return {{inputs[0].dtype(), with_matrix_shape(inputs[0], 1, inputs[0].shape(-1))}};
  }

  template <class V>
  void run_small(const Matrices<V, 1>& in, const Matrices<V, 1>& out) const {
    small::find_lost_pivots(in[0], epsilon_, out[0]);
  }

  template <class T>
  void run_large(const Matrices<T, 1>& in, const Matrices<T, 1>& out) const {
    run_small(in, out);
  }

  Arrays jvp(const Primal& /*primal*/, const Arrays& /*tangents*/) const override { return {{}}; }

 private:
  double epsilon_;
};

LuFactors apply_lu(const Array& a, const Array& factored) {
  const Size k = min_size(a.shape(-2), a.shape(-1));
  const Arrays outputs = a.is_complex() ? complex_lu(factored, k)
                                        : apply_op(std::make_shared<Lu>(a.dtype()), {factored, k});
  return {a, outputs[0], outputs[1], not_equal(from_row(outputs[2]), 0)};
}

// With packed factors that are differentiable.
LuFactors live_lu(const char* caller, const Array& a) {
  const Array matrices = as_matrices(caller, a);
  LuFactors factors = apply_lu(matrices, matrices);
  // Nothing is divided by a pivot in the last row.
  const Array divisors_lost =
      factors.lost & (arange(factors.lost.shape(-1)) < matrices.shape(-2) - 1);
  factors.packed = guard_derivatives(
      factors.packed,
      {expand_dims(any(divisors_lost, Axes{-1}, true), -1), [caller](const Failure& failure) {
         return text(caller, ": ", failure.subject, " has a zero pivot, so its factors have no ",
                     "derivative. `det` has one at singular matrices.");
       }});
  factors.swaps = stop_gradient(factors.swaps);
  return factors;
}

// The pivots of `lu_solve` as a row of swaps for each matrix.
Array checked_swaps(const Array& packed, const Array& piv) {
  const Size& n = packed.shape(-1);
  if (!is_integer(piv.dtype())) {
    throw TypeError("lu_solve: `piv` must be integers, but is ", piv.dtype(), ".");
  }
  const auto complaint = [&] {
    return text("lu_solve: `piv` must have an entry for each row of `lu`, but the shapes are ",
                piv.shape(), " and ", packed.shape());
  };
  if (piv.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  const Array rows = conform(piv, -1, n, complaint);
  const Array is_valid = (rows >= arange(n)) & (rows < n);
  require(
      all(is_valid), ErrorKind::value,
      "lu_solve: each piv[i] must be a row from i on, counted from 0, as `lu_factor` gives it.");
  return as_row(astype(where(is_valid, rows, arange(n)), real_dtype(packed.dtype())));
}

void require_pivots(const Array& packed) {
  const Array fixed = stop_gradient(packed);
  const Array sizes = fixed.is_complex() ? abs(real(fixed)) + abs(imag(fixed)) : fixed;
  const Array lost = from_row(apply_new<LostPivots>({sizes}, sizes.dtype())) != 0;
  raise_if_any(lost, [](const Failure& failure) {
    return text("lu_solve: ", failure.subject, " is singular: pivot ", failure.position,
                " (counting from 0) is zero to working precision.");
  });
}

}  // namespace

LuFactors factor_lu(const Array& a) { return apply_lu(a, stop_gradient(a)); }

// P^T A_dot = L_dot U + L U_dot. With L1 and U1 the leading k by k blocks, and X = P^T A_dot,
//   F = L1^-1 X[:k, :k] U1^-1,
//   L_dot = X[:, :k] U1^-1 - L triu(F),   U_dot = L1^-1 X[:k] - tril(F, -1) U,
// whether A is tall or wide. A lost pivot is taken as 1: `lu` lets only a harmless one get here.
Array lu_tangent(const Arrays& factors, const Array& a_dot) {
  const Array& packed = factors[0];
  const Size& k = factors[1].shape(-1);
  const Array l = tril(first_columns(packed, k), -1) + eye(packed.shape(-2), k, 0, packed.dtype());
  const Array u = triu(first_rows(packed, k));
  const Array u1 = first_columns(u, k) + diagonal_matrix(from_row(factors[2]));
  const Array x = permuted(factors[1], a_dot, false);
  const Array top = triangular_solve(first_rows(l, k), {.lower = true}, first_rows(x, k));
  const Array left = triangular_divide(first_columns(x, k), u1, {.lower = false});
  const Array f = triangular_divide(first_columns(top, k), u1, {.lower = false});
  const Array l_dot = tril(left - chain_matmul(l, triu(f)), -1);
  const Array u_dot = triu(top - chain_matmul(tril(f, -1), u));
  return unslice(l_dot, -1, 0, packed.shape(-1)) + unslice(u_dot, -2, 0, packed.shape(-2));
}

}  // namespace detail

LuResult lu(const Array& a) {
  const detail::LuFactors factors = detail::live_lu("lu", a);
  const Array& packed = factors.packed;
  const Size& m = packed.shape(-2);
  const Size& k = factors.swaps.shape(-1);
  const Array rows = broadcast_to(expand_dims(astype(arange(m), factors.swaps.dtype()), -1),
                                  detail::with_matrix_shape(packed, m, 1));
  return {astype(squeeze(detail::permuted(factors.swaps, rows, true), {-1}), DType::int64),
          tril(detail::first_columns(packed, k), -1) + eye(m, k, 0, packed.dtype()),
          triu(detail::first_rows(packed, k))};
}

PackedLu lu_factor(const Array& a) {
  const detail::LuFactors factors = detail::live_lu("lu_factor", a);
  return {factors.packed, astype(detail::from_row(factors.swaps), DType::int32)};
}

Array lu_solve(const PackedLu& factors, const Array& b, Transposition trans) {
  using detail::triangular_solve;
  const Array packed = detail::as_square("lu_solve", detail::as_coefficients(factors.lu, b), "lu");
  const Array swaps = detail::checked_swaps(packed, factors.piv);
  detail::require_pivots(packed);
  const auto solve = [trans](const Arrays& parts, const Array& right) {
    if (trans == Transposition::none) {
      const Array half = triangular_solve(parts[0], {.lower = true, .unit_diagonal = true},
                                          detail::permuted(parts[1], right, false));
      return triangular_solve(parts[0], {.lower = false}, half);
    }
    const Array t = matrix_transpose(trans == Transposition::conjugate ? conj(parts[0]) : parts[0]);
    const Array half = triangular_solve(t, {.lower = true}, right);
    return detail::permuted(
        parts[1], triangular_solve(t, {.lower = false, .unit_diagonal = true}, half), true);
  };
  return detail::solve_broadcast("lu_solve", {packed, swaps}, b, solve);
}

}  // namespace pullback::linalg
