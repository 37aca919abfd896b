#include "pullback/numerics/distance.h"

#include <cmath>
#include <utility>

#include "pullback/control/checkpoint.h"
#include "pullback/control/loop/loops.h"
#include "pullback/graph/lists.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/solve.h"
#include "pullback/ops/elementwise/magnitude.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/statistics.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/runtime/jit.h"
#include "pullback/transforms/vmap.h"

namespace pullback::spatial::distance {
namespace {

// Storing this many differences takes about as long as compiling a kernel: 20 ms.
constexpr std::int64_t most_stored = 1 << 22;

// Its first operand, which is the root of its second. The norm would do, but has no formula that
// fuses with the differences.
struct Length {
  static constexpr auto name = "length";
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = elementwise::Domain::floats;
  template <class T>
  static T value(T root, T /*squared*/) {
    return root;
  }
  static Array partial_a(const Array& root, const Array& /*squared*/, const Array& /*y*/) {
    return elementwise::like(root, 1);
  }
  static Array partial_b(const Array& root, const Array& /*squared*/, const Array& /*y*/) {
    return elementwise::like(root, 0);
  }
};

class LengthOp final : public elementwise::RuleOp<Length>, public detail::Magnitude {
 public:
  Array squared(const Arrays& inputs) const override { return inputs[1]; }
  Arrays simplify(const Arrays& inputs) const override { return {inputs[0]}; }
};

Array length(const Array& root, const Array& squared) {
  static const OpPtr op = std::make_shared<LengthOp>();
  return elementwise::apply_promoted(op, std::array{root, squared}, Length::domain);
}

Array total(const Array& x) { return sum(x, Axes{-1}); }
Array weighted(const Array& x, const Array& w) { return w.defined() ? x * w : x; }

Array euclidean(const Array& gaps, const Array& w) {
  const Array plain = total(square(w.defined() ? gaps * sqrt(w) : gaps));
  if (!w.defined()) {
    return length(sqrt(plain), plain);
  }
  // The first form has the kink of a norm, but no slope in a weight of zero.
  const Array squares = total(w * square(gaps));
  const Array is_zero = squares == 0;
  return length(
      w.is_traced() ? where(is_zero, sqrt(plain), sqrt(where(is_zero, 1, squares))) : sqrt(plain),
      squares);
}

Array chebyshev(const Array& gaps, const Array& w) {
  const Array sizes = w.defined() ? where(w > 0, abs(gaps), 0) : abs(gaps);
  return gaps.shape(-1) == 0 ? total(sizes) : max(sizes, Axes{-1});
}

// It is homogeneous, so a constant scale keeps the powers in range and changes no derivative.
Array minkowski(const Array& gaps, const Array& w, const Array& p) {
  const Array size = chebyshev(gaps, w);
  const Array is_scaled = (size > 0) & isfinite(size) & isfinite(p);
  const Array scale = stop_gradient(where(is_scaled, size, 1));
  const Array powers = total(weighted(pow(abs(gaps) / expand_dims(scale, -1), p), w));
  // At zero the root is infinitely steep, but the distance has only a kink.
  const Array at_zero = euclidean(gaps, w.defined() ? pow(w, 2 / p) : w);
  return where(is_scaled, scale * pow(powers, 1 / p), where(size == 0, at_zero, size));
}

// From a matrix and the numbers of some rows, twice over.
Arrays gather_pairs(const Arrays& x) {
  return {detail::take_checked(x[0], x[1], 0), detail::take_checked(x[2], x[3], 0)};
}

// A product with a matrix fuses only along a list of pairs. So all pairs are taken a row at a time,
// and reverse mode repeats each product rather than store it.
Array quadratic_forms(const Array& u, const Array& v, const Array& matrix) {
  if (u.rank() < 3) {
    const Array gaps = u - v;
    return total(matmul(gaps, matrix) * gaps);
  }
  const Function row =
      checkpoint([](const Arrays& x) { return Arrays{quadratic_forms(x[0], x[1], x[2])}; });
  const auto step = [&](const Arrays& /*carry*/, const Arrays& x) {
    return Scanned{{}, row({x[0], v, matrix})};
  };
  return scan(step, {}, {u}).ys[0];
}

// Where the points coincide it has the kink of a norm.
Array mahalanobis(const Array& u, const Array& v, const Array& inverse) {
  const Array squares = quadratic_forms(u, v, inverse);
  const Array plain = total(square(u - v));
  const Array is_zero = plain == 0;
  const Array unit = stop_gradient(sqrt(total(diagonal(inverse))));
  return length(where(is_zero, sqrt(plain) * unit, sqrt(where(is_zero, 1, squares))), squares);
}

// A named metric with its options settled, for points with `count` coordinates.
class Measure {
 public:
  Measure(std::string_view caller, NamedMetric metric, const MetricOptions& given,
          const Arrays& sets)
      : caller_(caller), metric_(metric), count_(sets[0].shape(1)), dtype_(sets[0].dtype()) {
    const bool is_scaled = metric == NamedMetric::seuclidean;
    const bool is_sheared = metric == NamedMetric::mahalanobis;
    p_ = option("p", given.p, metric == NamedMetric::minkowski, {});
    w_ = option("w", given.w, !is_scaled && !is_sheared, {count_});
    const Array variances = option("V", given.variances, is_scaled, {count_});
    inverse_ = option("VI", given.inverse_covariance, is_sheared, {count_, count_});
    if (w_.defined()) {
      check(all(w_ >= 0), "the weights must not be negative.");
    }
    if (is_scaled) {
      w_ = 1 / (variances.defined() ? variances : var(concat(sets), Axes{0}, 1));
    }
    if (is_sheared && !inverse_.defined()) {
      const Array points = concat(sets);
      check(greater(points.shape(0), count_),
            "the number of observations is too small, so their covariance is singular. Pass `VI`.");
      inverse_ = linalg::inv(reshape(cov(points, false), {count_, count_}));
    }
    if (metric == NamedMetric::minkowski) {
      settle_order();
    }
  }

  // What depends on one point alone.
  [[nodiscard]] Array prepared(const Array& x) const {
    if (metric_ != NamedMetric::cosine && metric_ != NamedMetric::correlation) {
      return x;
    }
    const Array y = metric_ == NamedMetric::cosine ? x : x - average(x, Axes{1}, w_, true);
    const Array unit = y / linalg::vector_norm(y, {.axis = Axes{1}, .keepdims = true});
    return w_.defined() ? unit / sqrt(sum(w_ * square(unit), Axes{1}, true)) : unit;
  }

  // The distances between the two arrays that `pair_up` makes. Plain
  // evaluation would store their differences, so many pairs of known points are compiled.
  [[nodiscard]] Array of_pairs(const Arrays& inputs, const Size& pairs,
                               const Function& pair_up) const {
    const Function f = [&](const Arrays& own) {
      const Arrays ends = pair_up(own);
      return Arrays{between(ends[0], ends[1])};
    };
    const bool is_known =
        std::ranges::none_of(detail::joined(inputs, Arrays{p_, w_, inverse_}),
                             [](const Array& x) { return x.defined() && x.is_traced(); });
    return (is_known && (pairs * count_).fixed() > most_stored ? jit(f) : f)(inputs)[0];
  }

 private:
  [[nodiscard]] Array between(const Array& u, const Array& v) const {
    const Array gaps = u - v;
    switch (metric_) {
      case NamedMetric::sqeuclidean:
        return total(weighted(square(gaps), w_));
      case NamedMetric::cityblock:
        return total(weighted(abs(gaps), w_));
      case NamedMetric::chebyshev:
        return chebyshev(gaps, w_);
      case NamedMetric::minkowski:
        return minkowski(gaps, w_, p_);
      case NamedMetric::cosine:  // For unit vectors 1 - u.v = |u - v|^2 / 2, which does not cancel.
      case NamedMetric::correlation:
        return total(weighted(square(gaps), w_)) / 2;
      case NamedMetric::mahalanobis:
        return mahalanobis(u, v, inverse_);
      case NamedMetric::canberra:
        return total(weighted(abs(gaps) / where((u == 0) & (v == 0), 1, abs(u) + abs(v)), w_));
      case NamedMetric::braycurtis:
        return total(weighted(abs(gaps), w_)) / total(weighted(abs(u + v), w_));
      case NamedMetric::hamming:
        return total(weighted(astype(u != v, dtype_), w_)) / (w_.defined() ? sum(w_) : count_);
      default:
        return euclidean(gaps, w_);
    }
  }

  void check(const Array& holds, const char* rule) const {
    detail::require(holds, ErrorKind::value, text(caller_, ": ", rule));
  }

  [[nodiscard]] Array option(const char* name, const Array& x, bool is_taken,
                             const Shape& shape) const {
    if (!x.defined()) {
      return x;
    }
    if (!is_taken) {
      throw TypeError(caller_, ": this metric takes no `", name, "`.");
    }
    return conform(astype(x, dtype_), shape, [&] {
      return text(caller_, ": `", name, "` must have shape ", shape, ", but has ", x.shape());
    });
  }

  void settle_order() {
    if (p_.defined()) {
      check(p_ > 0, "`p` must be greater than 0.");
    }
    const double p = !p_.defined() ? 2 : p_.is_traced() ? 0 : p_.item();
    metric_ = p == 1          ? NamedMetric::cityblock
              : p == 2        ? NamedMetric::euclidean
              : std::isinf(p) ? NamedMetric::chebyshev
                              : metric_;
  }

  std::string_view caller_;
  NamedMetric metric_;
  Size count_;
  DType dtype_;
  Array p_;
  Array w_;
  Array inverse_;
};

// The matrices, with one number of columns. A named metric gets them as floats.
Arrays as_points(std::string_view caller, Arrays sets, const Metric& metric) {
  const DType dtype = result_type({sets.front(), sets.back(), 1.0});
  for (Array& x : sets) {
    if (x.rank() != 2) {
      throw ShapeError(caller, ": the points must be the rows of a 2-dimensional array, but the ",
                       "shape is ", x.shape(), ".");
    }
    x = conform(x, 1, sets[0].shape(1), [&] {
      return text(caller, ": the points must have the same number of columns, but the shapes are ",
                  sets[0].shape(), " and ", x.shape());
    });
    if (std::holds_alternative<NamedMetric>(metric)) {
      if (x.is_complex()) {
        throw TypeError(caller, ": the points must be real, but are ", x.dtype(), ".");
      }
      x = astype(x, real_dtype(dtype));
    }
  }
  return sets;
}

Function of_two_rows(std::string_view caller, const Metric& metric) {
  return [caller, &metric](const Arrays& rows) {
    const Array d = std::get<1>(metric)(rows[0], rows[1]);
    if (element_count(d.shape()) != 1) {
      throw ShapeError(caller, ": the metric must give one number, but gives shape ", d.shape(),
                       ".");
    }
    return Arrays{astype(reshape(d, {}), result_type({d, 1.0}))};
  };
}

// The place in the condensed vector at which row `i` of `n` would have its column 0.
Array row_offset(const Array& i, const Size& n) {
  return floor_divide(i * (2 * Array(n) - i - 3), 2) - 1;
}

// The rows and columns of the elements above the diagonal.
std::pair<Array, Array> pairs_of(const Size& n) {
  const Array later = arange(max_size(n - 1, 0)) + 1;
  const Array places = arange(n * max_size(n - 1, 0) / 2);
  const Array rows = searchsorted(row_offset(later, n) + later + 1, places, Side::right);
  return {rows, places - row_offset(rows, n)};
}

Array upper_triangle(const Array& x) {
  const auto [rows, columns] = pairs_of(x.shape(0));
  return detail::take_checked(ravel(x), rows * x.shape(0) + columns, 0);
}

}  // namespace

Array cdist(const Array& a, const Array& b, const Metric& metric, const MetricOptions& options) {
  const Arrays sets = as_points("cdist", {a, b}, metric);
  if (const auto* named = std::get_if<NamedMetric>(&metric)) {
    const Measure measure("cdist", *named, options, sets);
    const Arrays points{measure.prepared(sets[0]), measure.prepared(sets[1])};
    const auto crossed = [](const Arrays& x) { return Arrays{expand_dims(x[0], 1), x[1]}; };
    return measure.of_pairs(points, a.shape(0) * b.shape(0), crossed);
  }
  return vmap(vmap(of_two_rows("cdist", metric), {std::nullopt, 0}), {0, std::nullopt})(sets)[0];
}

Array pdist(const Array& x, const Metric& metric, const MetricOptions& options) {
  const Arrays sets = as_points("pdist", {x}, metric);
  const auto [rows, columns] = pairs_of(x.shape(0));
  if (const auto* named = std::get_if<NamedMetric>(&metric)) {
    const Measure measure("pdist", *named, options, sets);
    const Array points = measure.prepared(sets[0]);
    return measure.of_pairs({points, rows, points, columns}, rows.shape(0), gather_pairs);
  }
  return vmap(of_two_rows("pdist", metric))(gather_pairs({x, rows, x, columns}))[0];
}

Array squareform(const Array& x, bool checks) {
  if (x.rank() == 2) {
    const Array square = conform(x, 1, x.shape(0), [&] {
      return text("squareform: the matrix must be square, but has shape ", x.shape());
    });
    if (checks) {
      detail::require(all(square == matrix_transpose(square)) & all(diagonal(square) == 0),
                      ErrorKind::value,
                      "squareform: the matrix must be symmetric, with a diagonal of zeros. Pass "
                      "checks=False to read its upper triangle all the same.");
    }
    return upper_triangle(square);
  }
  if (x.rank() != 1) {
    throw ShapeError("squareform: it takes a vector or a matrix, but the shape is ", x.shape(),
                     ".");
  }
  const Size& count = x.shape(0);
  const Size n(astype(floor(sqrt(2 * astype(count, DType::float64))), DType::int64) + 1);
  detail::require(equal(n * (n - 1), count * 2), ErrorKind::value,
                  "squareform: the length {} is not n (n - 1) / 2 for any n.", {count});
  const Array i = expand_dims(arange(n), 1);
  const Array j = arange(n);
  const Array places = where(i == j, count, row_offset(minimum(i, j), n) + maximum(i, j));
  return take(concat({x, zeros({1}, x.dtype())}), places);
}

}  // namespace pullback::spatial::distance
