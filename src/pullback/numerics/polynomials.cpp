#include "pullback/numerics/polynomials.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "pullback/control/loop/loops.h"
#include "pullback/core/host.h"
#include "pullback/linalg/eig.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/spectral.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

Array inexact(const Array& x) { return astype(x, result_type({x, 1.0})); }

Array require_vector(std::string_view caller, std::string_view name, const Array& x) {
  if (x.rank() != 1) {
    throw ShapeError(caller, ": `", name, "` must be a vector, but has shape ", x.shape(), ".");
  }
  return x;
}

Array coefficients_of(std::string_view caller, const Array& p) {
  return require_vector(caller, "p", atleast_1d(p));
}

// It keeps one coefficient at least.
Array without_leading_zeros(const Array& p) {
  if (p.shape(0) == 0) {
    return zeros({1}, p.dtype());
  }
  if (p.is_traced()) {
    return p;
  }
  const Array is_set = p != 0;
  const Size first = any(is_set).item<bool>() ? Size(argmax(is_set)) : p.shape(0) - 1;
  return slice(p, 0, first, p.shape(0) - first);
}

// Both, with zeros in front of the shorter.
std::pair<Array, Array> aligned(std::string_view caller, const Array& a, const Array& b) {
  const Array first = coefficients_of(caller, a);
  const Array second = coefficients_of(caller, b);
  if (first.shape(0) == second.shape(0)) {
    return {first, second};
  }
  const Size length = max_size(first.shape(0), second.shape(0));
  return {unslice(first, 0, length - first.shape(0), length),
          unslice(second, 0, length - second.shape(0), length)};
}

// n, n - 1, ..., 1, in a dtype that leaves that of the floats in `p` alone.
Array exponents_for(const Array& p) {
  const Array exponents = p.shape(0) - arange(p.shape(0));
  return is_inexact(p.dtype()) ? astype(exponents, real_dtype(p.dtype())) : exponents;
}

void require_order(std::string_view caller, int order) {
  if (order < 0) {
    throw ValueError(caller, ": the order must not be negative, but is ", order, ".");
  }
}

bool are_conjugate_pairs(const Array& z) {
  const std::vector<double> x = z.part(0).to_vector();
  const std::vector<double> y = z.part(1).to_vector();
  std::vector<std::pair<double, double>> own;
  std::vector<std::pair<double, double>> mirrored;
  for (std::size_t i = 0; i < x.size(); ++i) {
    own.emplace_back(x[i], y[i]);
    mirrored.emplace_back(x[i], -y[i]);
  }
  return std::ranges::is_permutation(own, mirrored);
}

}  // namespace

Array vander(const Array& x, const std::optional<Size>& columns, bool increasing) {
  const Size rows = require_vector("vander", "x", x).shape(0);
  const Size count = columns.value_or(rows);
  detail::require(greater_equal(count, 0), ErrorKind::value,
                  "vander: the number of columns must not be negative, but is {}.", {count});
  const Array column = expand_dims(is_inexact(x.dtype()) ? x : astype(x, DType::int64), 1);
  const Array powers = cumprod(where(arange(count) == 0, ones({}, column.dtype()), column), 1);
  return increasing ? powers : flip(powers, Axes{1});
}

Array polyadd(const Array& a, const Array& b) {
  const auto [first, second] = aligned("polyadd", a, b);
  return first + second;
}

Array polysub(const Array& a, const Array& b) {
  const auto [first, second] = aligned("polysub", a, b);
  return first - second;
}

Array polymul(const Array& a, const Array& b) {
  return convolve(without_leading_zeros(coefficients_of("polymul", a)),
                  without_leading_zeros(coefficients_of("polymul", b)));
}

Array polyder(const Array& p, int order) {
  require_order("polyder", order);
  Array result = require_vector("polyder", "p", p);
  for (int i = 0; i < order && result.shape(0) != 0; ++i) {
    detail::host::poll_interrupt();
    result = slice(result, 0, 0, max_size(result.shape(0) - 1, 0));
    result = result * exponents_for(result);
  }
  return result;
}

Array polyint(const Array& p, int order, const Array& constants) {
  require_order("polyint", order);
  if (order > 1000) {  // The work grows as its square. NumPy's recursion ends here too.
    throw ValueError("polyint: the order must be at most 1000, but is ", order, ".");
  }
  Array result = require_vector("polyint", "p", p);
  const Array given = require_vector(
      "polyint", "k", atleast_1d(astype(constants, result_type({p, constants, 1.0}))));
  const std::int64_t count = given.shape(0).fixed();
  if (count != 1 && count < order) {
    throw ValueError("polyint: `k` must have one constant, or one for each of the ", order,
                     " integrations, but has ", count, ".");
  }
  for (int i = 0; i < order; ++i) {
    detail::host::poll_interrupt();
    result = concat({result / exponents_for(result), slice(given, 0, count == 1 ? 0 : i, 1)});
  }
  return result;
}

// The eigenvalues of the companion matrix. Balancing sets the roots at zero apart, exactly. With
// their columns first it moves nothing, so the others come in NumPy's order, and the zeros then go
// last.
Array roots(const Array& p) {
  const Array all = without_leading_zeros(inexact(coefficients_of("roots", p)));
  const Size degree = all.shape(0) - 1;
  if (degree == 0) {
    return zeros({0}, complex_dtype(all.dtype()));
  }
  const Array leading = take(all, 0);
  detail::require(leading != 0, ErrorKind::value,
                  "roots: the leading coefficient is traced and zero, so a root is at infinity. "
                  "Leave that coefficient out.");
  const Array places = arange(degree);
  const Array companion = where(expand_dims(places == 0, 1), -slice(all, 0, 1, degree) / leading,
                                eye(degree, degree, -1, real_dtype(all.dtype())));
  const Array at_zero = argmax(flip(all) != 0);
  const Array order = where(places < at_zero, (degree - 1) - places, places - at_zero);
  const Array found = linalg::eigvals(take(take(companion, order, 0), order, 1));
  return take(found, where(places + at_zero < degree, places + at_zero, (degree - 1) - places));
}

Array poly(const Array& zeros) {
  const Array given = inexact(atleast_1d(zeros));
  if (given.rank() > 2 || (given.rank() == 2 && given.shape(0) == 0)) {
    throw ShapeError("poly: it takes a vector of roots or a square matrix, but the shape is ",
                     given.shape(), ".");
  }
  const Array all = given.rank() == 2 ? linalg::eigvals(given) : given;
  const Size length = all.shape(0) + 1;
  const auto times_factor = [&](const Arrays& product, const Arrays& root) {
    const Array shifted = unslice(slice(product[0], 0, 0, all.shape(0)), 0, 1, length);
    return Scanned{{product[0] - root[0] * shifted}, {}};
  };
  const Array one = ones({}, all.dtype());
  const Array result =
      all.shape(0) == 0
          ? one
          : scan(times_factor, {unslice(expand_dims(one, 0), 0, 0, length)}, {all}).carry[0];
  const bool is_real = !given.is_complex() || (!all.is_traced() && are_conjugate_pairs(all));
  return is_real ? real(result) : result;
}

Polyfit::Polyfit(const Array& x, const Array& y, int degree, const PolyfitOptions& options) {
  if (degree < 0) {
    throw ValueError("polyfit: the degree must not be negative, but is ", degree, ".");
  }
  // NumPy raises TypeError for these.
  const auto require_shapes = [&](const Array& fits, std::string_view rule) {
    detail::require(
        fits, ErrorKind::type,
        text("polyfit: ", rule, ", but `x` has shape ", x.shape(), " and `y` ", y.shape(), "."));
  };
  require_shapes(x.rank() == 1, "`x` must be a vector");
  require_shapes(y.rank() == 1 || y.rank() == 2, "`y` must be a vector or a matrix");
  const Size& count = x.shape(0);
  require_shapes(greater(count, 0), "it needs a point at least");
  require_shapes(equal(count, y.shape(0)), "the lengths must agree");
  const auto by_row = [&](const Array& v) { return y.rank() == 2 ? expand_dims(v, 1) : v; };
  const Array places = inexact(x);
  Array powers = vander(places, Size(degree) + 1);
  Array right = conform(inexact(y), 0, count, [] { return "polyfit"; });
  if (const Array& w = options.weights; w.defined()) {
    require_shapes(w.rank() == 1 ? equal(w.shape(0), count) : Array(false),
                   text("`w` of shape ", w.shape(), " must be a vector with one for each point"));
    powers = powers * expand_dims(w, 1);
    right = right * by_row(w);
  }
  const Array norms = linalg::vector_norm(powers, {.axis = Axes{0}});
  scales_ = where(norms == 0, 1, norms);
  matrix_ = powers / scales_;
  const DType precision = real_dtype(places.dtype());
  const double epsilon = precision == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                     : std::numeric_limits<double>::epsilon();
  rcond = options.rcond.defined() ? options.rcond : astype(count, precision) * epsilon;
  // To LAPACK, a negative bound stands for the rounding unit.
  const linalg::LstsqResult found =
      linalg::lstsq(matrix_, right, {.rtol = where(rcond < 0, epsilon / 2, rcond)});
  coefficients = found.x / by_row(scales_);
  residuals = found.residuals;
  rank = found.rank;
  singular_values = found.s;
}

// (A^T A)^-1 = A^+ (A^+)^T, which does not square the condition number.
Array Polyfit::covariance(bool scaled) const {
  if (matrix_.is_complex()) {
    throw TypeError("polyfit: a covariance needs real `x` and `w`.");
  }
  const Size freedom = matrix_.shape(0) - matrix_.shape(1);
  if (scaled) {
    detail::require(greater(freedom, 0), ErrorKind::value,
                    "polyfit: the number of points must exceed that of the coefficients to scale "
                    "the covariance. With known errors, pass `w` and cov=\"unscaled\".");
  }
  detail::require(equal(rank, matrix_.shape(1)), ErrorKind::linalg,
                  "polyfit: the points determine only {} of the coefficients, so those have no "
                  "covariance. Lower the degree, or centre `x`.",
                  {rank});
  const Array inverse = linalg::pinv(matrix_, {.rtol = 0}) / expand_dims(scales_, 1);
  const Array product = matmul(inverse, matrix_transpose(inverse));
  const Array shaped = residuals.rank() == 1 ? expand_dims(product, -1) : product;
  return scaled ? shaped * (residuals / freedom) : shaped;
}

}  // namespace pullback
