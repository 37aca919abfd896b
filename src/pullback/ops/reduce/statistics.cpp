#include "pullback/ops/reduce/statistics.h"

#include <algorithm>
#include <utility>

#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

Array floating(const Array& x) { return astype(x, result_type({x, 1.0})); }

// A sum of squares over `count` elements, divided by its degrees of freedom.
Array per_freedom(const Array& squares, const Size& count, const Array& correction) {
  if (correction.rank() > 0) {
    throw ShapeError("The correction of a variance must be a scalar.");
  }
  return squares / astype(maximum(subtract(count, correction), 0), squares.dtype());
}

// The elements of each reduced line in order, along a first axis.
Array order_statistics(std::string_view caller, const Array& x, const ReducedAxes& axes,
                       bool keepdims) {
  detail::require_real(caller, x);
  Axes sources = detail::checked_axes(caller, axes, x.rank());
  const int count = static_cast<int>(sources.size());
  Shape sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::find(sources.begin(), sources.begin() + count, axis) == sources.begin() + count) {
      sources.push_back(axis);
    } else {
      sizes.push_back(x.shape(axis));
      sources.insert(sources.end(), keepdims ? 1 : 0, detail::new_axis);
    }
  }
  const Size length = element_count(sizes);
  detail::require(greater(length, 0), ErrorKind::value,
                  text(caller, ": an axis of shape ", x.shape(), " is empty."));
  const Array front = detail::rearrange(floating(x), sources, Shape(keepdims ? count : 0, 1));
  return sort(detail::regroup(front, 0, count, {length}), 0);
}

Array nth(const Array& sorted, const Size& place) {
  return squeeze(slice(sorted, 0, place, 1), {0});
}

// `result`, but NaN, and with NaN for a derivative, for the lines that hold one. It sorts last.
Array unless_nan(const Array& sorted, const Array& result) {
  const Array last = nth(sorted, sorted.shape(0) - 1);
  return where(isnan(last), last * result, result);
}

}  // namespace

Array var(const Array& x, const ReducedAxes& axes, const Array& correction, bool keepdims) {
  const Axes checked = detail::checked_axes("var", axes, x.rank());
  Size count = 1;
  for (const int axis : checked) {
    count = count * x.shape(axis);
  }
  const Array deviations = floating(x) - mean(x, checked, true);
  const Array squares =
      x.is_complex() ? square(real(deviations)) + square(imag(deviations)) : square(deviations);
  return per_freedom(sum(squares, checked, keepdims), count, correction);
}

Array stddev(const Array& x, const ReducedAxes& axes, const Array& correction, bool keepdims) {
  return sqrt(var(x, detail::checked_axes("std", axes, x.rank()), correction, keepdims));
}

Array average(const Array& x, const ReducedAxes& axes, const Array& weights, bool keepdims) {
  const Axes checked = detail::checked_axes("average", axes, x.rank());
  if (!weights.defined()) {
    return mean(x, checked, keepdims);
  }
  const auto complaint = [&] {
    return text("average: weights of shape ", weights.shape(), " must have the shape ", x.shape(),
                ", or the sizes of the axes given");
  };
  Array aligned = astype(weights, result_type({x, weights, 1.0}));
  if (weights.rank() != x.rank() && axes && std::ssize(*axes) == weights.rank()) {
    Axes sources(x.rank(), detail::new_axis);
    for (int k = 0; k < weights.rank(); ++k) {
      aligned = conform(aligned, k, x.shape((*axes)[k]), complaint);
      sources[detail::checked_axis("average", (*axes)[k], x.rank())] = k;
    }
    aligned = detail::rearrange(aligned, std::move(sources), Shape(x.rank() - weights.rank(), 1));
  } else {
    aligned = conform(aligned, x.shape(), complaint);
  }
  const Array total = sum(aligned, checked, keepdims);
  detail::require(all(total != 0), ErrorKind::value, "average: the weights sum to zero.");
  return sum(x * aligned, checked, keepdims) / total;
}

Array median(const Array& x, const ReducedAxes& axes, bool keepdims) {
  const Array sorted = order_statistics("median", x, axes, keepdims);
  const Array low = nth(sorted, (sorted.shape(0) - 1) / 2);
  const Array high = nth(sorted, sorted.shape(0) / 2);
  return unless_nan(sorted, (low + high) / 2);
}

Array quantile(const Array& x, const Array& q, const ReducedAxes& axes, bool keepdims) {
  detail::require(all((q >= 0) & (q <= 1)), ErrorKind::value, "quantile: `q` must be in [0, 1].");
  const Array sorted = order_statistics("quantile", x, axes, keepdims);
  const Size last = sorted.shape(0) - 1;
  const Array position = astype(q, DType::float64) * last;
  const Array below = astype(position, DType::int64);
  const Array low = take(sorted, below);
  const Array high = take(sorted, minimum(below + 1, last));
  const Array fraction = astype(position - below, result_type({sorted, q}));
  const Array weight = detail::regroup(fraction, q.rank(), 0, Shape(sorted.rank() - 1, 1));
  return unless_nan(sorted, chain(1 - weight, low) + chain(weight, high));
}

Array nansum(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return sum(where(isnan(x), false, x), detail::checked_axes("nansum", axes, x.rank()), keepdims);
}

Array nanmean(const Array& x, const ReducedAxes& axes, bool keepdims) {
  const Array total =
      nansum(floating(x), detail::checked_axes("nanmean", axes, x.rank()), keepdims);
  return total / astype(sum(~isnan(x), axes, keepdims), total.dtype());
}

Array ptp(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return max(x, axes, keepdims) - min(x, axes, keepdims);
}

Array count_nonzero(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return sum(astype(x, DType::boolean), detail::checked_axes("count_nonzero", axes, x.rank()),
             keepdims);
}

Array cov(const Array& x, bool rowvar, const Array& correction) {
  if (x.rank() > 2) {
    throw ShapeError("cov: `x` must be a vector or a matrix, but has shape ", x.shape(), ".");
  }
  const Array rows = floating(rowvar || x.rank() < 2 ? atleast_2d(x) : matrix_transpose(x));
  const Array deviations = rows - mean(rows, Axes{1}, true);
  const Array covariance = per_freedom(matmul(deviations, matrix_transpose(conj(deviations))),
                                       rows.shape(1), correction);
  return rows.shape(0) == 1 ? squeeze(covariance, {0, 1}) : covariance;
}

Array select(const Arrays& conditions, const Arrays& choices, const Array& otherwise) {
  if (conditions.empty() || conditions.size() != choices.size()) {
    throw ValueError("select: there must be a choice for each of one condition or more, but got ",
                     conditions.size(), " conditions and ", choices.size(), " choices.");
  }
  Arrays candidates = choices;
  candidates.push_back(otherwise);
  Array result = astype(otherwise, result_type(candidates));
  for (std::size_t i = conditions.size(); i-- > 0;) {
    result = where(conditions[i], choices[i], result);
  }
  return result;
}

}  // namespace pullback
