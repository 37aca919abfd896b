// The elements of a box are sorted by which of their limits are finite, so that each kind is one
// formula on a slice.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "pullback/infer/sampling/charts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::infer::detail {
namespace {

using Indices = std::vector<std::int64_t>;

enum class Kind : std::uint8_t { free, above, below, between, fixed };

Kind kind_of(double lower, double upper) {
  if (lower == upper) {
    return Kind::fixed;
  }
  if (std::isinf(lower)) {
    return std::isinf(upper) ? Kind::free : Kind::below;
  }
  return std::isinf(upper) ? Kind::above : Kind::between;
}

struct Group {
  Kind kind;
  Indices elements;
  Array lower;
  Array upper;

  [[nodiscard]] Array half_width() const { return 0.5 * upper - 0.5 * lower; }

  // Between two limits, x = middle + half_width tanh(u). It is measured from the nearest of the
  // middle and the ends, since any of those may be zero.
  [[nodiscard]] Charted apply(const Array& u) const {
    if (kind == Kind::free) {
      return {u};
    }
    if (kind != Kind::between) {
      return {kind == Kind::above ? lower + exp(u) : upper - exp(u), sum(u)};
    }
    const Array from_middle = (0.5 * lower + 0.5 * upper) + half_width() * tanh(u);
    const Array from_end = where(u < 0, lower + half_width() * (2 * sigmoid(2 * u)),
                                 upper - half_width() * (2 * sigmoid(-2 * u)));
    return {where(abs(u) < 0.5, from_middle, from_end), 2 * sum(u - softplus(2 * u))};
  }

  [[nodiscard]] Array invert(const Array& x) const {
    if (kind == Kind::free) {
      return x;
    }
    if (kind != Kind::between) {
      return log(kind == Kind::above ? x - lower : upper - x);
    }
    const Array offset = (x - (0.5 * lower + 0.5 * upper)) / half_width();
    return where(abs(offset) < 0.5, atanh(offset), 0.5 * (log(x - lower) - log(upper - x)));
  }
};

std::vector<Group> groups_of(const Dims& dims, const Interval& box) {
  const auto spread = [&](const Array& limit, double absent) {
    return ravel(
        broadcast_to(astype(limit.defined() ? limit : absent, DType::float64), shape_of(dims)));
  };
  const Array lower = spread(box.lower, -std::numeric_limits<double>::infinity());
  const Array upper = spread(box.upper, std::numeric_limits<double>::infinity());
  const std::vector<double> lows = lower.to_vector();
  const std::vector<double> highs = upper.to_vector();
  std::vector<Group> groups;
  for (const Kind kind : {Kind::free, Kind::above, Kind::below, Kind::between, Kind::fixed}) {
    Indices elements;
    for (std::int64_t i = 0; i < std::ssize(lows); ++i) {
      if (kind_of(lows[i], highs[i]) == kind) {
        elements.push_back(i);
      }
    }
    if (!elements.empty() || (kind == Kind::free && lows.empty())) {
      const Array chosen = index_array(elements);
      groups.push_back({kind, std::move(elements), take(lower, chosen), take(upper, chosen)});
    }
  }
  return groups;
}

}  // namespace

Shape batch_of(const Array& u, const Dims& dims) {
  Shape shape(u.shape().begin(), u.shape().end() - 1);
  shape.insert(shape.end(), dims.begin(), dims.end());
  return shape;
}

Chart box_chart(const Dims& dims, const Interval& box) {
  const std::vector<Group> groups = groups_of(dims, box);
  Chart chart;
  Indices places(element_count(dims));
  std::int64_t place = 0;
  for (const Group& group : groups) {
    for (const std::int64_t element : group.elements) {
      places[element] = place++;
      if (group.kind != Kind::fixed) {
        chart.coordinates.push_back({element, group.kind != Kind::free});
      }
    }
  }
  const Array order = std::ranges::is_sorted(places) ? Array() : index_array(places);
  chart.apply = [groups, order, dims](const Array& u) {
    Charted whole;
    Arrays parts;
    std::int64_t first = 0;
    for (const Group& group : groups) {
      const std::int64_t count = std::ssize(group.elements);
      const Charted part = group.kind == Kind::fixed
                               ? Charted{broadcast_to(group.lower, batch_of(u, {count}))}
                               : group.apply(slice(u, -1, first, count));
      first += count;
      parts.push_back(part.value);
      whole.log_jacobian = whole.log_jacobian + part.log_jacobian;
    }
    const Array sorted = concat(parts, -1);
    whole.value = reshape(order.defined() ? take(sorted, order, -1) : sorted, batch_of(u, dims));
    return whole;
  };
  chart.invert = [groups](const Array& x) {
    Arrays parts{zeros({0})};
    for (const Group& group : groups) {
      if (group.kind != Kind::fixed) {
        parts.push_back(group.invert(take(ravel(x), index_array(group.elements))));
      }
    }
    return concat(parts);
  };
  return chart;
}

}  // namespace pullback::infer::detail
