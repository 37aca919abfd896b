// Counts, and picks from a set. No derivative can pass an integer, so none is recorded.
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/shape/create.h"
#include "pullback/random/arguments.h"
#include "pullback/random/kernels.h"
#include "pullback/random/random.h"
#include "pullback/transforms/vmap.h"

namespace pullback::random {
namespace {

using namespace detail;

Array held(std::string_view caller, const Array& x) { return stop_gradient(parameter(caller, x)); }

Array as_counts(std::string_view caller, const Array& counts, DType dtype) {
  if (!is_integer(dtype) && !is_floating(dtype)) {
    throw TypeError(caller, ": `dtype` must be of integers or floats, but is ", dtype, ".");
  }
  if (dtype == DType::int32 || dtype == DType::float32) {
    require(all(counts <= (dtype == DType::int32 ? INT32_MAX : 1 << 24)), ErrorKind::value,
            text(caller, ": a draw does not fit in ", dtype, "."));
  }
  return astype(counts, dtype);
}

// `searchsorted` in each row of `table`, whose other axes meet those of `values` from `axis` on. A
// row that many values share is not repeated.
Array search_rows(const Array& table, const Array& values, int axis) {
  if (table.rank() == 1) {
    return searchsorted(table, values, Side::right);
  }
  if (table.shape(0) == 1) {
    return search_rows(squeeze(table, {0}), values, axis + 1);
  }
  const auto each = [axis](const Arrays& x) { return Arrays{search_rows(x[0], x[1], axis)}; };
  return vmap(each, {0, axis}, {axis})({table, values})[0];
}

// Inverts the distribution function. That ends at exactly 1, and does not rise at a weight of zero.
Array pick_by_weight(std::string_view caller, const Array& key, const Array& weights,
                     const Shape& shape) {
  const Array sums = cumsum(weights, -1);
  const Array total = slice(sums, -1, sums.shape(-1) - 1, 1);
  return search_rows(sums / total, draw_fractions(caller, key, shape),
                     static_cast<int>(shape.size()) + 1 - sums.rank());
}

// The first `count` to arrive along the last axis, each after an exponential time at the rate of
// its weight. That is the order of successive draws from those that remain.
Array race(std::string_view caller, const Array& key, const Array& log_weights, const Size& count) {
  const Array runners = sum(isfinite(log_weights), Axes{-1});
  const std::string complaint =
      text(caller, ": without replacement, {} draws need as many items of positive probability.");
  require(less_equal(count, log_weights.shape(-1)), ErrorKind::value, complaint, {count});
  require(all(runners >= count), ErrorKind::value, complaint, {count});
  const Array waits = -portable_log(draw_fractions(caller, key, log_weights.shape()));
  return slice(argsort(portable_log(waits) - log_weights), -1, 0, count);
}

Array pick_evenly(std::string_view caller, const Array& key, const Size& n, const Shape& shape,
                  bool replace) {
  const Size count = element_count(shape);
  if (replace) {
    require(greater(n, 0) | equal(count, 0), ErrorKind::value,
            text(caller, ": there is nothing to choose from."));
    return below(key, full(shape, n, DType::int64));
  }
  require(less_equal(count, n), ErrorKind::value,
          text(caller, ": without replacement, {} draws need as many items, but there are {}."),
          {count, n});
  const Array places = arange(count);
  return reshape(distinct_picks(places + below(key, n - places)), shape);
}

Array pick_in_proportion(std::string_view caller, const Array& key, const Size& n, const Array& p,
                         const Shape& shape, bool replace) {
  const Array weights = conform(held(caller, p), Shape{n}, [&] {
    return text(caller, ": `p` must be a vector with an element for each of the ", n,
                " items, but has shape ", p.shape());
  });
  require(all((weights >= 0) & isfinite(weights)) & any(weights > 0), ErrorKind::value,
          text(caller, ": `p` must be finite, not negative, and not all zero."));
  return replace ? pick_by_weight(caller, key, weights / max(weights), shape)
                 : reshape(race(caller, key, portable_log(weights), element_count(shape)), shape);
}

}  // namespace

Array poisson(const Array& key, const Array& lam, const std::optional<Shape>& shape, DType dtype) {
  constexpr std::string_view caller = "random.poisson";
  const Array fractions = draw_fractions(caller, key, shape.value_or(lam.shape()));
  const Array mean = held(caller, lam);
  require(all((mean >= 0) & (mean <= largest_count)), ErrorKind::value,
          "random.poisson: `lam` must be from 0 to 9e15.");
  return as_counts(caller, poisson_draw(fractions, spread(caller, mean, fractions.shape())), dtype);
}

Array binomial(const Array& key, const Array& n, const Array& p, const std::optional<Shape>& shape,
               DType dtype) {
  constexpr std::string_view caller = "random.binomial";
  const Shape whole = shape ? *shape : broadcast_shapes(caller, {n.shape(), p.shape()});
  const Array fractions = draw_fractions(caller, key, whole);
  const Array trials = held(caller, n);
  const Array chance = held(caller, p);
  require(all((trials >= 0) & (trials <= largest_count) & (trials == floor(trials))),
          ErrorKind::value, "random.binomial: `n` must be a whole number from 0 to 9e15.");
  require(all((chance >= 0) & (chance <= 1)), ErrorKind::value,
          "random.binomial: `p` must be in [0, 1].");
  const Array counts =
      binomial_draw(fractions, spread(caller, trials, whole), spread(caller, chance, whole));
  return as_counts(caller, counts, dtype);
}

Array categorical(const Array& key, const Array& logits, int axis,
                  const std::optional<Shape>& shape, bool replace) {
  constexpr std::string_view caller = "random.categorical";
  axis = pullback::detail::checked_axis(caller, axis, logits.rank());
  const Array rows = moveaxis(held(caller, logits), axis, -1);
  require(greater(rows.shape(-1), 0), ErrorKind::value,
          "random.categorical: `logits` has no classes.");
  const Array top = max(rows, Axes{-1});
  require(all(isfinite(top)), ErrorKind::value,
          "random.categorical: `logits` must not be NaN or +inf, or -inf for every class.");
  const Shape whole = shape.value_or(top.shape());
  check_sizes(caller, whole);
  broadcast_as(caller, top, whole);  // Only to check the shapes.
  const Array shifted = rows - expand_dims(top, -1);
  if (replace) {
    return pick_by_weight(caller, key, portable_exp(shifted), whole);
  }
  const auto batch = whole.end() - top.rank();
  Shape each(batch, whole.end());
  each.push_back(rows.shape(-1));
  const Size count = element_count(Shape(whole.begin(), batch));
  return reshape(moveaxis(race(caller, key, broadcast_as(caller, shifted, each), count), -1, 0),
                 whole);
}

Array choice(const Array& key, const Array& a, const Shape& shape, bool replace, const Array& p,
             int axis) {
  constexpr std::string_view caller = "random.choice";
  check_key(caller, key);
  check_sizes(caller, shape);
  const auto picks = [&](const Size& n) {
    return p.defined() ? pick_in_proportion(caller, key, n, p, shape, replace)
                       : pick_evenly(caller, key, n, shape, replace);
  };
  axis = pullback::detail::checked_axis(caller, axis, std::max(a.rank(), 1));
  if (a.rank() > 0) {
    return take(a, picks(a.shape(axis)), axis);
  }
  const Array count = integer_scalar(caller, "a", a);
  require(count >= 0, ErrorKind::value, "random.choice: the count {} is negative.", {count});
  return picks(Size(count));
}

}  // namespace pullback::random
