#include "pullback/linalg/cholesky.h"

#include <numbers>

#include "pullback/graph/continuity.h"
#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/blocked_cholesky.h"
#include "pullback/linalg/kernels/complex_factors.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/triangular.h"
#include "pullback/ops/elementwise/failed.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::linalg {
namespace detail {
namespace {

using blocked::Passes;

Array push_forward(const Array& l, const Array& a_dot);
Array pull_back(const Array& l, const Array& l_bar);

// L L^T = (A + A^T) / 2. A failed member has NaN from the failed pivot on.
class Cholesky final : public Named<"cholesky", KernelOp<Cholesky, 1>>,
                       public pullback::detail::Continuous {
 public:
  explicit Cholesky(DType dtype) : dtype_(dtype) {}

  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  template <class V>
  void run_small(const Matrices<V, 1>& in, Matrices<V, 1>& out) const {
    small::spoil_if_asymmetric(in[0], out[0], dtype_);
    small::symmetrize(in[0]);
    small::cholesky(in[0]);
    out[0] = in[0];
  }

  template <class T>
  void run_large(const Matrices<T, 1>& in, const Matrices<T, 1>& out) const {
    std::vector<T> bounds(in[0].rows);
    for (Index i = 0; i < in[0].rows; ++i) {
      bounds[i] = std::sqrt(T(asymmetry_tolerance(dtype_)) * std::abs(in[0](i, i)));
    }
    const auto scale = [&](Index i, Index j) { return small::geometric_scale(in[0], i, j); };
    if (!Passes<T>::copy_symmetric_part(in[0], bounds, out[0]) ||
        small::is_half_given(in[0], dtype_, scale)) {
      out[0](0, 0) = T(small::nan);
    }
    blocked::cholesky(out[0]);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {push_forward(primal.outputs[0], tangents[0])};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {pull_back(primal.outputs[0], cotangents[0])};
  }

 private:
  DType dtype_;
};

// The two derivatives are linear in their second input, and each is the other's transpose. Zero
// gives zero even for a failed factor, as in `chain`.
enum class Mode : std::uint8_t { forward, reverse };

template <class Derived, Mode Direction>
// NOLINTNEXTLINE(bugprone-crtp-constructor-accessibility): `Named` stands between the two.
class CholeskyDerivative : public KernelOp<Derived, 2> {
 public:
  ArrayTypes infer(const Arrays& inputs) const final { return {inputs[0].type()}; }

  template <class V>
  void run_small(const Matrices<V, 2>& in, Matrices<V, 1>& out) const {
    const auto& [l, x] = in;
    if constexpr (Direction == Mode::forward) {
      small::symmetrize(x);
    } else {
      small::scale_lower(x, 0.5);
    }
    const auto was_zero = small::is_zero(x, true);
    if constexpr (Direction == Mode::forward) {
      small::cholesky_jvp(l, x);
    } else {
      small::cholesky_vjp(l, x);
    }
    small::clear_where(was_zero, x);
    out[0] = x;
  }

  template <class T>
  void run_large(const Matrices<T, 2>& in, const Matrices<T, 1>& out) const {
    const auto& [l, x] = in;
    if constexpr (Direction == Mode::forward) {
      Passes<T>::copy_symmetric_part(x, std::vector<T>(x.rows), out[0]);
    } else {
      Passes<T>::copy_lower(x, 0.5, out[0]);
    }
    if (!Passes<T>::is_zero(out[0])) {
      Direction == Mode::forward ? blocked::cholesky_jvp(l, out[0])
                                 : blocked::cholesky_vjp(l, out[0]);
    }
  }

  // Differentiating either equation gives it again, with Y L_dot^T or Y L_dot moved to the right.
  Arrays jvp(const Primal& primal, const Arrays& tangents) const final {
    Array right = tangents[1];
    if (tangents[0].defined()) {
      const Array l_dot = Direction == Mode::forward ? transpose(tangents[0]) : tangents[0];
      right = add_tangents(right, -2.0 * chain_matmul(primal.outputs[0], l_dot));
    }
    return apply_op(this->shared_from_this(), {primal.inputs[0], right});
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const final {
    const Array& l = primal.inputs[0];
    const Array& y = primal.outputs[0];
    const bool forward = Direction == Mode::forward;
    const Array x_bar = forward ? pull_back(l, cotangents[0]) : push_forward(l, cotangents[0]);
    if (!wanted[0]) {
      return {{}, x_bar};
    }
    return {-2.0 * (forward ? chain_matmul(x_bar, y) : chain_matmul(y, x_bar)), x_bar};
  }
};

// From (L, A_dot) to the lower triangular Y with Y L^T + L Y^T = (A_dot + A_dot^T) / 2.
class CholeskyJvp final
    : public Named<"cholesky_jvp", CholeskyDerivative<CholeskyJvp, Mode::forward>> {};

// From (L, L_bar) to the symmetric Y with tril(2 Y L) = tril(L_bar).
class CholeskyVjp final
    : public Named<"cholesky_vjp", CholeskyDerivative<CholeskyVjp, Mode::reverse>> {};

Array push_forward(const Array& l, const Array& a_dot) {
  return apply_new<CholeskyJvp>({l, a_dot});
}

Array pull_back(const Array& l, const Array& l_bar) { return apply_new<CholeskyVjp>({l, l_bar}); }

std::string describe_flaw(const Failure& failure, DType dtype) {
  const Matrix<double>& a = failure.evidence;
  const auto scale = [&a](Index i, Index j) { return small::geometric_scale(a, i, j); };
  const std::string cause = describe_non_finite(failure);
  return cause.empty() ? describe_asymmetry(failure, dtype, scale) : cause;
}

// The evidence has the real and the imaginary part of each element side by side.
std::string describe_complex_flaw(const Failure& failure, DType dtype) {
  using Number = small::Complex<double>;
  const Index n = failure.evidence.rows;
  const auto a = Matrix<Number>::row_major(reinterpret_cast<Number*>(failure.evidence.data), n, n);
  const auto element = [&](Index i, Index j) {
    return text(a(i, j).re, std::signbit(a(i, j).im) ? "" : "+", a(i, j).im, "j at [", i, ", ", j,
                "]");
  };
  std::string non_finite;
  std::string worst_pair;
  double worst = 0;
  small::for_each_element(a, [&](Index i, Index j) {
    if (non_finite.empty() && !std::isfinite(magnitude(a(i, j)))) {
      non_finite = text(failure.subject, " must be finite, but has ", element(i, j), ".");
    }
    const double gap = magnitude(a(i, j) - conjugate(a(j, i))) /
                       (std::sqrt(magnitude(a(i, i))) * std::sqrt(magnitude(a(j, j))));
    if (gap > worst) {
      worst = gap;
      worst_pair = i == j ? element(i, i) : text(element(i, j), " and ", element(j, i));
    }
  });
  if (!non_finite.empty() || is_hermitian(a, dtype)) {
    return non_finite;
  }
  return text(failure.subject, " must be Hermitian, but has ", worst_pair,
              ". Fill in both triangles, or pass (a + conj(a.mT)) / 2.");
}

std::string explain(const Failure& failure, DType dtype) {
  const DType precision = real_dtype(dtype);
  std::string flaw =
      (is_complex(dtype) ? describe_complex_flaw : describe_flaw)(failure, precision);
  if (!flaw.empty()) {
    return flaw;
  }
  return text(failure.subject, " is not positive definite: pivot ", failure.position,
              " (counting from 0) is not positive. If rounding is to blame, add jitter to the ",
              "diagonal, as in a + ", precision == DType::float32 ? "1e-4" : "1e-8", " * eye(n).");
}

Array unchecked_cholesky(const Array& a) {
  return a.is_complex() ? complex_cholesky(a) : apply_new<Cholesky>({a}, a.dtype());
}

Array checked_cholesky(const char* caller, const Array& a) {
  const Array l = unchecked_cholesky(a);
  const auto complaint = [caller, dtype = a.dtype()](const Failure& failure) {
    return text(caller, ": ", explain(failure, dtype));
  };
  const Array evidence =
      a.is_complex() ? regroup(stack({real(a), imag(a)}, -1), a.rank() - 1, 2, {2 * a.shape(-1)})
                     : a;
  raise_if_any(isnan(diagonal(real(l))), complaint, evidence);
  return l;
}

}  // namespace

Array cholesky_tangent(const Array& l, const Array& a_dot) { return push_forward(l, a_dot); }

}  // namespace detail

Array cholesky(const Array& a, bool upper) {
  const Array l = detail::checked_cholesky("cholesky", detail::as_square("cholesky", a));
  return upper ? conj(matrix_transpose(l)) : l;
}

CholeskyResult cholesky_ex(const Array& a, bool upper) {
  const Array matrices = detail::as_square("cholesky_ex", a);
  const Array l = detail::unchecked_cholesky(matrices);
  return {upper ? conj(matrix_transpose(l)) : l, ~any(isnan(diagonal(real(l))), Axes{-1})};
}

// With cov = L L^T and L z = x - mean, it is -|z|^2 / 2 - sum log L[i, i] - n log(2 pi) / 2. The
// reverse rule of the factor costs what one inverse from it would.
Array mvn_logpdf(const Array& x, const Array& mean, const Array& cov, bool raises) {
  const DType dtype = detail::working_dtype({x, mean, cov});
  if (is_complex(dtype)) {
    throw TypeError("mvn_logpdf: the arguments must be real. For a complex normal distribution, ",
                    "pass the real and the imaginary parts as one vector.");
  }
  const Array matrices = detail::as_square("mvn_logpdf", astype(cov, dtype), "cov");
  const Size& n = matrices.shape(-1);
  const auto as_vectors = [&](const Array& vectors, const char* name) {
    const auto complaint = [&] {
      return text("mvn_logpdf: the last axis of `", name, "` must match `cov`, but the shapes are ",
                  vectors.shape(), " and ", cov.shape());
    };
    if (vectors.rank() == 0) {
      throw ShapeError(complaint(), ".");
    }
    return conform(astype(vectors, dtype), -1, n, complaint);
  };
  const Array residual = as_vectors(x, "x") - (mean.rank() == 0 ? mean : as_vectors(mean, "mean"));
  Array l;
  Array ok;
  if (raises) {
    l = detail::checked_cholesky("mvn_logpdf", matrices);
    detail::require_nonsingular_product("mvn_logpdf", l);
  } else {
    const CholeskyResult result = cholesky_ex(matrices);
    ok = result.ok & ~any(detail::singular_products(result.factor), Axes{-1});
    l = where(expand_dims(expand_dims(ok, -1), -1), result.factor, eye(n, dtype));
  }
  const Array z = detail::solve_broadcast(
      "mvn_logpdf", {l}, expand_dims(residual, -1), [](const Arrays& factors, const Array& b) {
        return detail::triangular_solve(factors[0], {.lower = true}, b);
      });
  const Array log_two_pi = std::log(2 * std::numbers::pi);
  // Infinities meet as NaN in the solve, but a point that far out is infinitely far in any metric.
  const Array solved = sum(square(z), Axes{-2, -1});
  const Array distance =
      where(isnan(solved), detail::small::infinity * (1 + sum(square(residual), Axes{-1})), solved);
  const Array density =
      -0.5 * (distance + astype(n, dtype) * log_two_pi) - sum(log(diagonal(l)), Axes{-1});
  return raises ? density : pullback::detail::nan_unless(ok, density);
}

}  // namespace pullback::linalg
