#include "pullback/linalg/solve.h"

#include "pullback/graph/continuity.h"
#include "pullback/linalg/kernels/scaled_lu.h"
#include "pullback/linalg/lu.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/real_blocks.h"

namespace pullback::linalg {
namespace detail {
namespace {

// Inputs: A's packed factors, swaps and row scales, A, and b.
// Differentiating A x = b gives A x_dot = b_dot - A_dot x, so A's factors are reused.
class LuSolve final : public Named<"lu_solve", SolveOp<LuSolve, 5>>,
                      public pullback::detail::Continuous {
 public:
  explicit LuSolve(bool transposed) : transposed_(transposed) {}

  std::string attributes() const override { return transposed_ ? "transposed" : ""; }

  template <class V>
  void run_small(const Matrices<V, 5>& in, Matrices<V, 1>& out) const {
    out[0] = in[right];
    factors<SmallTools<V>>(in).solve_refining(transposed_, out[0]);
  }

  template <class T>
  void run_large(const Matrices<T, 5>& in, const Matrices<T, 1>& out) const {
    blocked::Passes<T>::copy(in[right], out[0]);
    factors<LargeTools<T>>(in).solve_refining(transposed_, out[0]);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    Array right_side = tangents[right];
    if (const Array& a_dot = tangents[matrix]; a_dot.defined()) {
      const Array moved = chain_matmul(transposed_ ? transpose(a_dot) : a_dot, -primal.outputs[0]);
      right_side = add_tangents(right_side, moved);
    }
    return {again(primal.inputs, right_side)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    Arrays inputs = primal.inputs;
    inputs[right] = cotangents[0];
    const Array& x = primal.outputs[0];
    const Array b_bar = apply_new<LuSolve>(std::move(inputs), !transposed_);
    if (!wanted[matrix]) {
      return {{}, {}, {}, {}, b_bar};
    }
    return {{}, {}, {}, transposed_ ? chain_outer(x, -b_bar) : chain_outer(-b_bar, x), b_bar};
  }

 private:
  static constexpr std::size_t matrix = 3;

  template <class Tools, class V>
  static small::ScaledLu<Tools, V> factors(const Matrices<V, 5>& in) {
    return {.a = in[matrix], .packed = in[0], .swaps = in[1], .scales = in[2]};
  }

  bool transposed_;
};

Array inverse(const char* caller, const Array& a) {
  const Array matrices = as_square(caller, a);
  return lu_solve(factor_nonsingular(caller, matrices), identities(matrices, matrices.shape(-1)));
}

}  // namespace

Array lu_solve(const LuFactors& factors, const Array& b, bool transposed) {
  const Array& a = factors.a;
  if (b.is_complex()) {  // The factors are of real blocks, whose transpose is the conjugate one.
    const Array x = solve_in_blocks(transposed ? conj(b) : b, a.shape(-1), [&](const Array& parts) {
      return lu_solve(factors, parts, transposed);
    });
    return transposed ? conj(x) : x;
  }
  const Array scales = factors.scales.defined()
                           ? factors.scales
                           : ones(with_matrix_shape(a, a.shape(-1), 1), a.dtype());
  return apply_new<LuSolve>({factors.packed, factors.swaps, scales, a, b}, transposed);
}

}  // namespace detail

Array solve(const Array& a, const Array& b) {
  const Array matrices = detail::as_square("solve", detail::as_coefficients(a, b));
  const detail::LuFactors factors = detail::factor_nonsingular("solve", matrices);
  const auto solve = [](const Arrays& parts, const Array& right) {
    return detail::lu_solve({parts[1], parts[2], parts[3], {}, parts[4]}, right);
  };
  return detail::solve_broadcast(
      "solve", {matrices, factors.a, factors.packed, factors.swaps, factors.scales}, b, solve);
}

Array inv(const Array& a) { return detail::inverse("inv", a); }

Array matrix_power(const Array& a, std::int64_t n) {
  // Integers stay integers, as in NumPy, unless they are inverted.
  Array base =
      n < 0 ? detail::inverse("matrix_power", a) : detail::require_square("matrix_power", a);
  if (n == 0) {
    return detail::identities(base, base.shape(-1));
  }
  Array result;
  const auto bits = static_cast<std::uint64_t>(n);
  for (std::uint64_t left = n < 0 ? 0 - bits : bits;; base = matmul(base, base)) {
    if (left % 2 == 1) {
      result = result.defined() ? matmul(result, base) : base;
    }
    left /= 2;
    if (left == 0) {
      return result;
    }
  }
}

}  // namespace pullback::linalg
