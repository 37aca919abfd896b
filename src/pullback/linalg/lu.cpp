// The LU factorisation, and its derivative for those who ask for the factors themselves.
#include "pullback/linalg/lu.h"

#include "pullback/linalg/guard.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/small_lu.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/solve.h"
#include "pullback/linalg/triangular.h"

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

  // P^T A_dot = L_dot U + L U_dot. With L1 and U1 the leading k by k blocks, and X = P^T A_dot,
  //   F = L1^-1 X[:k, :k] U1^-1,
  //   L_dot = X[:, :k] U1^-1 - L triu(F),   U_dot = L1^-1 X[:k] - tril(F, -1) U,
  // whether A is tall or wide. A lost pivot is taken as 1: `lu` lets only a harmless one get here.
  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array& packed = primal.outputs[0];
    const Size k(primal.inputs[1]);
    const Array l =
        tril(first_columns(packed, k), -1) + eye(packed.shape(-2), k, 0, packed.dtype());
    const Array u = triu(first_rows(packed, k));
    const Array u1 = first_columns(u, k) + diagonal_matrix(from_row(primal.outputs[2]));
    const Array x = apply_new<Permute>({primal.outputs[1], tangents[0]}, false);
    const Array top = triangular_solve(first_rows(l, k), {.lower = true}, first_rows(x, k));
    const Array left = triangular_divide(first_columns(x, k), u1, {.lower = false});
    const Array f = triangular_divide(first_columns(top, k), u1, {.lower = false});
    const Array l_dot = tril(left - chain_matmul(l, triu(f)), -1);
    const Array u_dot = triu(top - chain_matmul(tril(f, -1), u));
    return {
        unslice(l_dot, -1, 0, packed.shape(-1)) + unslice(u_dot, -2, 0, packed.shape(-2)), {}, {}};
  }

 private:
  double epsilon_;
};

LuFactors apply_lu(const Array& a, const Array& factored) {
  const Arrays outputs =
      apply_op(std::make_shared<Lu>(a.dtype()), {factored, min_size(a.shape(-2), a.shape(-1))});
  return {a, outputs[0], outputs[1], not_equal(from_row(outputs[2]), 0)};
}

}  // namespace

LuFactors factor_lu(const Array& a) { return apply_lu(a, stop_gradient(a)); }

}  // namespace detail

LuResult lu(const Array& a) {
  const Array matrices = detail::as_matrices("lu", a);
  const Size& m = matrices.shape(-2);
  const Size k = min_size(m, matrices.shape(-1));
  const detail::LuFactors factors = detail::apply_lu(matrices, matrices);

  // Nothing is divided by a pivot in the last row.
  const Array divisors_lost = factors.lost & (arange(k) < m - 1);
  const Array packed = detail::guard_derivatives(
      factors.packed,
      {expand_dims(any(divisors_lost, Axes{-1}, true), -1), [](const detail::Failure& failure) {
         return text("lu: ", failure.subject, " has a zero pivot, so its factors have no ",
                     "derivative. `det` has one at singular matrices.");
       }});

  const Array rows = broadcast_to(expand_dims(astype(arange(m), matrices.dtype()), -1),
                                  detail::with_matrix_shape(matrices, m, 1));
  const Array p = apply_new<detail::Permute>({stop_gradient(factors.swaps), rows}, true);
  return {astype(squeeze(p, {-1}), DType::int64),
          tril(detail::first_columns(packed, k), -1) + eye(m, k, 0, matrices.dtype()),
          triu(detail::first_rows(packed, k))};
}

}  // namespace pullback::linalg
