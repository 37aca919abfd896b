#include "pullback/numerics/interpolate/ppoly.h"

#include <limits>

#include "pullback/core/host.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"

namespace pullback::interpolate {
namespace {

using detail::for_entries;

// What `nu` derivatives multiply a power's coefficient by.
double falling(std::int64_t power, int nu) {
  double product = 1;
  for (int i = 0; i < nu && product != 0; ++i) {
    product *= static_cast<double>(power - i);
  }
  return product;
}

// A front end can replace the arrays, so each use checks that they still fit.
Array table_of(const PPoly& p) {
  const auto complaint = [&] {
    return text("PPoly: coefficients of shape ", p.c.shape(), " do not fit breaks of shape ",
                p.x.shape());
  };
  if (p.x.rank() != 1 || p.c.rank() < p.axis + 2 || p.axis < 0 || p.c.shape(0) == 0 ||
      p.c.shape(1) == 0) {
    throw ShapeError(complaint(), ".");
  }
  return conform(p.c, 1, p.x.shape(0) - 1, complaint);
}

Array piece_of(const PPoly& p, const Array& points, Side side) {
  const Array inner = slice(p.x, 0, 1, p.x.shape(0) - 2);
  return p.descends ? searchsorted(-inner, -points, side) : searchsorted(inner, points, side);
}

// The coefficients of each piece's integral from its start.
Arrays integrated(const Array& c) {
  Arrays powers = unstack(c);
  for (std::size_t m = 0; m < powers.size(); ++m) {
    powers[m] = powers[m] / (powers.size() - m);
  }
  powers.push_back(zeros_like(powers[0]));
  return powers;
}

Array areas_of(const PPoly& p, const Array& c) {
  return detail::horner(integrated(c), for_entries(diff(p.x), c.rank() - 2), 0);
}

}  // namespace

Array detail::horner(const Arrays& coefficients, const Array& offset, int nu) {
  const std::int64_t degree = std::ssize(coefficients) - 1;
  if (nu > degree) {
    return zeros_like(coefficients[0]);
  }
  Array total;
  for (std::int64_t power = degree; power >= nu; --power) {
    const Array& given = coefficients[degree - power];
    const Array term = nu == 0 ? given : given * falling(power, nu);
    total = total.defined() ? total * offset + term : term;
  }
  return total;
}

PPoly PPoly::make(const Array& c, const Array& x, Extrapolate extrapolate, int axis) {
  const Array breaks = detail::as_knots("PPoly", "x", x, {c}, 2);
  if (axis < 0 || axis >= c.rank() - 1) {
    throw ShapeError("PPoly: `c` needs an axis of powers and one of pieces from `axis` = ", axis,
                     " on, but has shape ", c.shape(), ".");
  }
  const Array table = astype(c, result_type({c, breaks}));
  PPoly made{moveaxis(moveaxis(table, axis, 0), axis + 1, 1), breaks, extrapolate, axis};
  made.c = table_of(made);
  made.descends = breaks.has_value() && (take(breaks, -1) < take(breaks, 0)).item<bool>();
  detail::require(all(made.descends ? diff(breaks) <= 0 : diff(breaks) >= 0), ErrorKind::value,
                  "PPoly: `x` must be increasing, or decreasing and known when it is traced.");
  return made;
}

Array PPoly::at(const Array& points, int nu, Side side) const {
  detail::require_order(nu);
  const Array table = table_of(*this);
  const Array places = detail::as_places("PPoly", "x", points, {x});
  const Array piece = piece_of(*this, places, side);
  const Array offset = places - detail::take_checked(x, piece, 0);
  Arrays coefficients = unstack(table);
  for (Array& each : coefficients) {
    each = detail::take_checked(each, piece, 0);
  }
  return detail::horner(coefficients, for_entries(offset, c.rank() - 2), nu);
}

Array PPoly::operator()(const Array& points, int nu) const {
  const auto continued = [&](const Array& places) { return at(places, nu); };
  return detail::evaluate({take(x, 0), take(x, -1), descends, continued},
                          detail::as_places("PPoly", "x", points, {x}), extrapolate, axis);
}

PPoly PPoly::derivative(int nu) const {
  if (nu < 0) {
    return antiderivative(detail::opposite_order(nu));
  }
  const Arrays powers = unstack(table_of(*this));
  const std::int64_t degree = std::ssize(powers) - 1;
  Arrays lowered;
  for (std::int64_t power = degree; power >= nu; --power) {
    lowered.push_back(powers[degree - power] * falling(power, nu));
  }
  PPoly result = *this;
  result.c = stack(lowered.empty() ? Arrays{zeros_like(powers[0])} : lowered);
  return result;
}

PPoly PPoly::antiderivative(int nu) const {
  if (nu <= 0) {
    return derivative(detail::opposite_order(nu));
  }
  detail::require_few_integrations(nu);
  PPoly result = *this;
  for (int i = 0; i < nu; ++i) {
    detail::host::poll_interrupt();
    const Array table = table_of(result);
    Arrays powers = integrated(table);
    powers.back() = slice(cumulative_sum(areas_of(*this, table), 0, true), 0, 0, table.shape(1));
    result.c = stack(powers);
  }
  result.extrapolate = extrapolate == Extrapolate::periodic ? Extrapolate::no : extrapolate;
  return result;
}

// Only the pieces between the limits are added, so a small integral beside a large one is accurate.
Array PPoly::integrate(const Array& a, const Array& b) const {
  const Array table = table_of(*this);
  const int rank = c.rank() - 2;
  const Array areas = areas_of(*this, table);
  const PPoly local{stack(integrated(table)), x, Extrapolate::yes, 0, descends};
  const auto within = [&](const Array& from, const Array& to) {
    const auto precedes = [&](const Array& limit) {
      return astype(arange(table.shape(1)) < piece_of(*this, limit, Side::right), x.dtype());
    };
    const Array signs = for_entries(precedes(to) - precedes(from), rank);
    return sum(where(signs == 0, 0, signs * areas), Axes{0}) + (local.at(to) - local.at(from));
  };
  const Array from = detail::as_limit(a, x);
  const Array to = detail::as_limit(b, x);
  const Array first = take(x, 0);
  const Array last = take(x, -1);
  if (extrapolate == Extrapolate::periodic) {
    return detail::integrate_periodic(first, last, from, to, within);
  }
  if (extrapolate == Extrapolate::yes) {
    return within(from, to);
  }
  const auto is_outside = [&](const Array& limit) {
    return (limit < (descends ? last : first)) | (limit > (descends ? first : last));
  };
  return where(is_outside(from) | is_outside(to), std::numeric_limits<double>::quiet_NaN(),
               within(from, to));
}

}  // namespace pullback::interpolate
