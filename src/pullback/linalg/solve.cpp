#include "pullback/linalg/solve.h"

#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/small_lu.h"
#include "pullback/linalg/lu.h"
#include "pullback/linalg/matrix_op.h"

namespace pullback::linalg {
namespace detail {
namespace {

// Inputs: A's packed factors and swaps, b, and A, whose numbers are not read.
// Differentiating A x = b gives A x_dot = b_dot - A_dot x, so A's factors are reused.
class LuSolve final : public Named<"lu_solve", SolveOp<LuSolve, 3>> {
 public:
  explicit LuSolve(bool transposed) : transposed_(transposed) {}

  std::string attributes() const override { return transposed_ ? "transposed" : ""; }

  template <class V>
  void run_small(const Matrices<V, 3>& in, Matrices<V, 1>& out) const {
    out[0] = in[2];
    small::lu_solve(in[0], in[1], transposed_, out[0], [](auto t, Triangle triangle, auto b) {
      small::solve_triangular(t, triangle, b);
    });
  }

  template <class T>
  void run_large(const Matrices<T, 3>& in, const Matrices<T, 1>& out) const {
    blocked::Passes<T>::copy(in[2], out[0]);
    small::lu_solve(in[0], in[1], transposed_, out[0], blocked::Level3<T>::solve_keeping_zeros);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    Array right_side = tangents[2];
    if (const Array& a_dot = tangents[3]; a_dot.defined()) {
      const Array moved = chain_matmul(transposed_ ? transpose(a_dot) : a_dot, -primal.outputs[0]);
      right_side = add_tangents(right_side, moved);
    }
    return {again(primal.inputs, right_side)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Arrays& inputs = primal.inputs;
    const Array& x = primal.outputs[0];
    const Array b_bar = lu_solve({inputs[3], inputs[0], inputs[1]}, cotangents[0], !transposed_);
    if (!wanted[3]) {
      return {{}, {}, b_bar, {}};
    }
    return {{}, {}, b_bar, transposed_ ? chain_outer(x, -b_bar) : chain_outer(-b_bar, x)};
  }

 private:
  bool transposed_;
};

LuFactors factor_nonsingular(const char* caller, const Array& a) {
  LuFactors factors = factor_lu(as_square(caller, a));
  raise_if_any(factors.lost, [caller](const Failure& failure) {
    return text(caller, ": ", failure.subject, " is singular: pivot ", failure.position,
                " (counting from 0) is zero to working precision. `lstsq` and `pinv` accept ",
                "singular matrices.");
  });
  return factors;
}

Array inverse(const char* caller, const Array& a) {
  const LuFactors factors = factor_nonsingular(caller, a);
  return lu_solve(factors, identities(factors.a, factors.a.shape(-1)));
}

}  // namespace

Array lu_solve(const LuFactors& factors, const Array& b, bool transposed) {
  return apply_new<LuSolve>({factors.packed, factors.swaps, b, factors.a}, transposed);
}

}  // namespace detail

Array solve(const Array& a, const Array& b) {
  const detail::LuFactors factors =
      detail::factor_nonsingular("solve", astype(a, detail::working_dtype({a, b})));
  return detail::solve_broadcast("solve", {factors.a, factors.packed, factors.swaps}, b,
                                 [](const Arrays& parts, const Array& right) {
                                   return detail::lu_solve({parts[0], parts[1], parts[2]}, right);
                                 });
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
