#include "pullback/linalg/triangular.h"

#include "pullback/graph/continuity.h"
#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/singularity.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/real_blocks.h"
#include "pullback/linalg/solve.h"

namespace pullback::linalg {
namespace detail {
namespace {

// Differentiating T x = b gives T x_dot = b_dot - T_dot x, where only the triangle of T counts.
class TriangularSolve final : public Named<"solve_triangular", SolveOp<TriangularSolve, 2>>,
                              public pullback::detail::Continuous {
 public:
  explicit TriangularSolve(Triangle triangle) : triangle_(triangle) {}

  std::string attributes() const override {
    return text(triangle_.lower ? "lower" : "upper", triangle_.unit_diagonal ? ", unit" : "");
  }

  template <class V>
  void run_small(const Matrices<V, 2>& in, Matrices<V, 1>& out) const {
    small::solve_triangular(in[0], triangle_, in[1]);
    out[0] = in[1];
  }

  template <class T>
  void run_large(const Matrices<T, 2>& in, const Matrices<T, 1>& out) const {
    blocked::Passes<T>::copy(in[1], out[0]);
    blocked::Level3<T>::solve_keeping_zeros(in[0], triangle_, out[0]);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array moved = tangents[0].defined()
                            ? chain_matmul(within(triangle_, tangents[0]), -primal.outputs[0])
                            : Array();
    return {again(primal.inputs, add_tangents(tangents[1], moved))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array b_bar =
        triangular_solve(transpose(primal.inputs[0]), triangle_.transposed(), cotangents[0]);
    if (!wanted[0]) {
      return {{}, b_bar};
    }
    return {within(triangle_, chain_outer(-b_bar, primal.outputs[0])), b_bar};
  }

 private:
  Triangle triangle_;
};

// From (L, k = min(n, 1)) to a k by 1 matrix: 1 if L L^T is singular to rounding, and otherwise 0.
class ProductIsSingular final
    : public Named<"cholesky_is_singular", KernelOp<ProductIsSingular, 1>> {
 public:
  explicit ProductIsSingular(DType dtype) : Named(1), dtype_(dtype) {}

  ArrayTypes infer(const Arrays& inputs) const override {
    return {{dtype_, with_matrix_shape(inputs[0], Size(inputs[1]), 1)}};
  }

  template <class V>
  void run_small(const Matrices<V, 1>& in, Matrices<V, 1>& out) const {
    out[0](0, 0) =
        small::as_number(small::is_singular_product<SmallTools<V>>(in[0], dtype_), in[0](0, 0));
  }

  template <class T>
  void run_large(const Matrices<T, 1>& in, const Matrices<T, 1>& out) const {
    out[0](0, 0) = T(small::is_singular_product<LargeTools<T>>(in[0], dtype_));
  }

  Arrays jvp(const Primal& /*primal*/, const Arrays& /*tangents*/) const override { return {{}}; }

 private:
  DType dtype_;
};

// `a` in the precision that it shares with `b`. Raises if its diagonal has a zero.
Array checked_triangle(const char* caller, const Array& a, const Array& b, bool unit_diagonal) {
  const Array t = as_square(caller, as_coefficients(a, b));
  if (!unit_diagonal) {
    raise_if_any(equal(diagonal(t), 0), [caller](const Failure& failure) {
      return text(caller, ": ", failure.subject, " is singular: pivot ", failure.position,
                  " (counting from 0) on its diagonal is zero.");
    });
  }
  return t;
}

}  // namespace

Array within(Triangle triangle, const Array& x) {
  const int skipped = triangle.unit_diagonal ? 1 : 0;
  return triangle.lower ? tril(x, -skipped) : triu(x, skipped);
}

Array triangular_solve(const Array& t, Triangle triangle, const Array& b) {
  if (t.is_complex()) {
    return complex_triangular_solve(t, triangle, b);
  }
  return apply_new<TriangularSolve>({t, b}, triangle);
}

Array singular_products(const Array& l) {
  if (l.is_complex()) {  // The phases of its columns do not change the product.
    const Array fixed = stop_gradient(l);
    return singular_products(
        real_blocks(fixed * as_row(conj(diagonal(fixed)) / abs(diagonal(fixed)))));
  }
  const Array found =
      apply_new<ProductIsSingular>({stop_gradient(l), min_size(l.shape(-1), 1)}, l.dtype());
  return squeeze(found, {-1}) != 0;
}

void require_nonsingular_product(const char* caller, const Array& l) {
  raise_if_any(singular_products(l), [caller](const Failure& failure) {
    return text(caller, ": ", failure.subject,
                " is singular to working precision, although it has ",
                "a Cholesky factor. Add jitter to its diagonal, or use `lstsq` or `pinv`.");
  });
}

}  // namespace detail

Array solve_triangular(const Array& a, const Array& b, TriangularOptions options) {
  const Array t = detail::checked_triangle("solve_triangular", a, b, options.unit_diagonal);
  const detail::Triangle triangle{options.lower.value != options.trans, options.unit_diagonal};
  return detail::solve_broadcast("solve_triangular", {options.trans ? matrix_transpose(t) : t}, b,
                                 [&](const Arrays& factors, const Array& right) {
                                   return detail::triangular_solve(factors[0], triangle, right);
                                 });
}

Array cho_solve(const Array& factor, bool lower, const Array& b) {
  const Array t = detail::checked_triangle("cho_solve", factor, b, false);
  const Array l = lower ? t : conj(matrix_transpose(t));
  detail::require_nonsingular_product("cho_solve", l);
  const auto solve = [](const Arrays& factors, const Array& right) {
    const Array half = detail::triangular_solve(factors[0], {.lower = true}, right);
    return detail::triangular_solve(conj(matrix_transpose(factors[0])), {.lower = false}, half);
  };
  return detail::solve_broadcast("cho_solve", {l}, b, solve);
}

}  // namespace pullback::linalg
