// The pseudoinverse and least squares.
//
// X = V G U^H, where G inverts the singular values that are kept and is zero for the rest. It is
// the solution, of that rank, of X A X = X, X X^H A^H = X and A^H X^H X = X. The usual derivative
// assumes that the dropped values are exactly zero; these equations hold for any cut-off.
#include <array>

#include "pullback/linalg/inner_products.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"

namespace pullback::linalg {
namespace detail {
namespace {

Array rank_of(const Array& kept) { return sum(kept, Axes{-2, -1}); }

// p q r, for an n by m `p`, in the order that keeps the intermediate small.
Array triple_product(const Array& p, const Array& q, const Array& r) {
  const bool is_wide =
      is_fixed({p.shape(-2), p.shape(-1)}) && p.shape(-2).fixed() > p.shape(-1).fixed();
  return is_wide ? chain_matmul(p, chain_matmul(q, r)) : chain_matmul(chain_matmul(p, q), r);
}

class Truncation {
 public:
  // The spectrum, the row G, and A.
  explicit Truncation(const Arrays& operands)
      : s_(operands[0]), u_(operands[1]), v_(operands[2]), g_(operands[3]), a_(operands[4]) {}

  [[nodiscard]] Array inverse() const { return matmul(v_ * g_, adjoint(u_)); }

  // The term of X, or of X b if `b` is defined. The first is found without forming X.
  [[nodiscard]] Array term(int order, const Array& change, const Array& b = {}) const {
    if (order == 1) {
      return newton_step(first_residuals(change), b);
    }
    const Array a = a_ + change;
    const Array step = iteration_term(
        order, inverse(), [&](const Array& x) { return newton_step(residuals(x, a), {}); });
    return times(step, b);
  }

 private:
  // The residuals r0, r1 and r2 of the three equations, in the bases V and U. What lies outside
  // those belongs to dropped values of zero, and exists only on the longer side of A.
  struct Residuals {
    std::array<Array, 3> cores;  // V^H r U.
    Array rows;                  // Those of V^H r1 that are kept, and of V^H r0 that are not.
    Array columns;               // Likewise from r2 U and r0 U.
  };

  static Array times(const Array& x, const Array& b) {
    return b.defined() ? chain_matmul(x, b) : x;
  }

  [[nodiscard]] bool may_be_longer(const Array& side) const {
    return side.shape(-2) != s_.shape(-1);
  }

  [[nodiscard]] Residuals residuals(const Array& x, const Array& a) const {
    const Array r0 = triple_product(x, a, x) - x;
    const Array r1 = triple_product(x, adjoint(x), adjoint(a)) - x;
    const Array r2 = triple_product(adjoint(a), adjoint(x), x) - x;
    const Array v_r0 = chain_matmul(adjoint(v_), r0);
    const Array v_r1 = chain_matmul(adjoint(v_), r1);
    const Array r2_u = chain_matmul(r2, u_);
    return {{chain_matmul(v_r0, u_), chain_matmul(v_r1, u_), chain_matmul(adjoint(v_), r2_u)},
            where(transpose(g_) != 0, v_r1, v_r0),
            where(g_ != 0, r2_u, chain_matmul(r0, u_))};
  }

  // At the frozen X they are X D X, X X^H D^H and D^H X^H X.
  [[nodiscard]] Residuals first_residuals(const Array& change) const {
    const Array moved = adjoint(chain_matmul(change, v_));
    const Array e = chain_matmul(moved, u_);
    const Array down = transpose(g_);
    const auto twice = [](const Array& x, const Array& g) { return chain(chain(x, g), g); };
    return {{chain(chain(adjoint(e), down), g_), twice(e, down), twice(e, g_)},
            may_be_longer(u_) ? twice(moved, down) : Array(),
            may_be_longer(v_) ? twice(chain_matmul(adjoint(change), u_), g_) : Array()};
  }

  // Element (i, j) of the step is -r0 if both values are kept, and r0 if neither is. If only i is
  // kept, it is (r1[i, j] + t r2[j, i]) / (1 - t^2) with t = s_j / s_i, and the reverse likewise.
  [[nodiscard]] Array newton_step(const Residuals& r, const Array& b) const {
    const auto& [c0, c1, c2] = r.cores;
    const Array column_kept = g_ != 0;
    const Array row_kept = transpose(column_kept);
    const Array t = where(row_kept & ~column_kept, transpose(g_) * s_, 0.0);
    const Array ratio = t + transpose(t);
    const Array own = where(row_kept, c1, c2);
    const Array mixed = chain(own + chain(ratio, adjoint(own)), 1.0 / (1.0 - square(ratio)));
    const Array inside = where(row_kept ^ column_kept, mixed, where(row_kept, -c0, c0));

    const Size& k = s_.shape(-1);
    const Array u_b = times(adjoint(u_), b);
    Array left = chain_matmul(inside, u_b);
    if (may_be_longer(u_)) {
      const Array outside = times(r.rows, b) - chain_matmul(where(row_kept, c1, c0), u_b);
      left = left + where(Array(u_.shape(-2)) > k, outside, 0.0);
    }
    Array step = chain_matmul(v_, left);
    if (may_be_longer(v_)) {
      const Array outside = r.columns - chain_matmul(v_, where(column_kept, c2, c0));
      step = step + chain_matmul(where(Array(v_.shape(-2)) > k, outside, 0.0), u_b);
    }
    return step;
  }

  Array s_;
  Array u_;
  Array v_;
  Array g_;
  Array a_;
};

Arrays truncation_operands(const Spectrum& spectrum, const Array& kept, const Array& a) {
  Arrays operands = spectrum.operands();
  operands.insert(operands.end(), {reciprocal_where(kept, spectrum.values), stop_gradient(a)});
  return operands;
}

// From (A, its truncation) and b to x. The value is found without forming the pseudoinverse.
Array solve_least_squares(const Arrays& factors, const Array& b) {
  Arrays operands(factors.begin() + 1, factors.end());
  const Array scaled = transpose(operands[3]) * matmul(adjoint(operands[1]), b);
  const Array x = matmul(operands[2], scaled);
  operands.push_back(b);
  const auto term = [](int order, const Array& change, const Arrays& all) {
    return Arrays{Truncation(all).term(order, change, all.back())};
  };
  return with_series({x}, factors[0], operands, term)[0];
}

}  // namespace

Array kept_values(const Array& values, const Array& a, const RankOptions& options) {
  const auto by_member = [&](const Array& tolerance) {
    require(tolerance >= 0, ErrorKind::value,
            "A tolerance for the rank must not be negative or NaN.");
    return as_row(expand_dims(astype(stop_gradient(tolerance), values.dtype()), -1));
  };
  const Array rtol =
      options.rtol.value_or(max_size(a.shape(-2), a.shape(-1)) * Array(epsilon(values.dtype())));
  // The first value is the largest, if there is one.
  const Array largest = sum(where(arange(values.shape(-1)) == 0, values, 0.0), Axes{-1}, true);
  const Array kept = values > by_member(options.atol) + by_member(rtol) * largest;
  return broadcast_as("the tolerances", kept & (values > 0), values.shape());
}

Array truncated_inverse(const Spectrum& spectrum, const Array& kept, const Array& a) {
  const Arrays operands = truncation_operands(spectrum, kept, a);
  const auto term = [](int order, const Array& change, const Arrays& all) {
    return Arrays{Truncation(all).term(order, change)};
  };
  return with_series({Truncation(operands).inverse()}, a, operands, term)[0];
}

}  // namespace detail

Array matrix_rank(const Array& a, const RankOptions& options) {
  const Array matrices = stop_gradient(detail::as_matrices("matrix_rank", a));
  const Array values = detail::as_row(detail::singular_values("matrix_rank", matrices));
  return detail::rank_of(detail::kept_values(values, matrices, options));
}

Array pinv(const Array& a, const RankOptions& options) {
  const Array matrices = detail::as_matrices("pinv", a);
  const detail::Spectrum spectrum = detail::singular_spectrum("pinv", matrices);
  const Array kept = detail::kept_values(spectrum.values, matrices, options);
  return detail::truncated_inverse(spectrum, kept, matrices);
}

LstsqResult lstsq(const Array& a, const Array& b, const RankOptions& options) {
  const Array matrices = detail::as_matrices("lstsq", astype(a, detail::working_dtype({a, b})));
  const detail::Spectrum spectrum = detail::singular_spectrum("lstsq", matrices);
  const Array kept = detail::kept_values(spectrum.values, matrices, options);
  Arrays factors = detail::truncation_operands(spectrum, kept, matrices);
  factors.insert(factors.begin(), matrices);
  const Array x =
      detail::solve_broadcast("lstsq", factors, b, std::ref(detail::solve_least_squares));
  const Array misfit = b - (b.rank() == 1 ? squeeze(matmul(matrices, expand_dims(x, -1)), {-1})
                                          : matmul(matrices, x));
  const Array residuals = sum(detail::squared_magnitude(misfit), Axes{b.rank() == 1 ? -1 : -2});
  return {x, residuals, detail::rank_of(kept), detail::guarded_values("lstsq", spectrum, matrices)};
}

}  // namespace pullback::linalg
