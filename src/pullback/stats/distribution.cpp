// What all families share: dtypes, location and scale, invalid parameters and the support.
#include <algorithm>
#include <cmath>

#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/stats/family.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {
namespace elementwise {
namespace {

struct IfPositive : MathsFunction {
  static constexpr auto name = "if_positive";
  static constexpr Algebra algebra{.sign = ResultSign::positive};
  template <class T>
  static T value(T x) {
    return select(x > 0, x, not_a_number);
  }
  static Array partial(const Array& /*x*/, const Array& y) {
    return where(isnan(y), like(y, not_a_number), 1);
  }
};

}  // namespace
}  // namespace elementwise

namespace stats::detail {

Support whole_line(const Arrays& /*shapes*/) { return {}; }
Support half_line(const Arrays& /*shapes*/) { return {.low = 0}; }
Support unit_interval(const Arrays& /*shapes*/) { return {.low = 0, .high = 1}; }

Arrays all_positive(const Arrays& shapes) {
  Arrays checked(shapes.size());
  std::ranges::transform(shapes, checked.begin(), if_positive);
  return checked;
}

DType result_dtype(std::string_view family, const Arrays& arguments) {
  if (std::ranges::any_of(arguments, &Array::is_complex)) {
    throw TypeError("stats.", family, " takes real arguments only, but one is complex.");
  }
  return result_type(arguments) == DType::float32 ? DType::float32 : DType::float64;
}

bool is_known(const Array& condition, bool value) {
  if (!condition.has_value()) {
    return false;
  }
  const Array summary = condition.rank() == 0 ? condition : value ? all(condition) : any(condition);
  return summary.has_value() && summary.peek().item<bool>() == value;
}

Array choose(const Array& condition, FunctionRef<Array()> if_true, FunctionRef<Array()> if_false) {
  if (is_known(condition, false)) {
    return if_false();
  }
  const Array first = if_true();
  return is_known(condition, true) ? first : where(condition, first, if_false());
}

Array only_where(const Array& valid, const Array& x) {
  return is_known(valid, true) ? x : x * where(valid, ones({}, x.dtype()), not_a_number);
}

Array if_positive(const Array& x) { return elementwise::apply_rule<elementwise::IfPositive>({x}); }

Array zero_unless_nan(const Array& x) {
  const Array zero = zeros({}, x.dtype());
  const Array is_nan = isnan(x);
  return is_known(is_nan, false) ? zero : x * where(is_nan, not_a_number, zero);
}

Array by_smaller_tail(const Array& lower_is_smaller, Side side, FunctionRef<Array()> log_lower,
                      FunctionRef<Array()> log_upper) {
  if (side == Side::lower) {
    return choose(lower_is_smaller, log_lower, [&] { return log1p(-exp(log_upper())); });
  }
  return choose(lower_is_smaller, [&] { return log1p(-exp(log_lower())); }, log_upper);
}

namespace {

bool is_constant(const Array& x, double value) {
  return x.rank() == 0 && x.has_value() && !x.is_traced() && x.peek().item<double>() == value;
}

bool is_infinite(const Array& end) {
  return is_constant(end, infinity) || is_constant(end, -infinity);
}

// What to compare with an end of the support. Known data then settle it, whatever the scale is.
const Array& facing(const Point& at, const Array& end) {
  return is_infinite(end) || is_constant(end, 0) ? at.x : at.z;
}

// `value` where the point is `beyond` the formula's reach. With an invalid parameter the formula is
// taken all the same, for its NaN.
Array constant_where(Array beyond, double value, const Point& at, FunctionRef<Array()> formula) {
  if (is_known(beyond, false)) {
    return formula();
  }
  Arrays parameters = at.shapes;
  parameters.push_back(at.scale);
  for (const Array& parameter : parameters) {
    const Array is_invalid = isnan(parameter);
    beyond = is_known(is_invalid, false) ? beyond : beyond & ~is_invalid;
  }
  return where(beyond, value, formula());
}

Array log_density(const Family& family, const Point& at) {
  const auto [low, high] = family.support(at.shapes);
  Array outside = false;
  const auto exclude = [&](const Array& part) {
    if (!is_known(part, false)) {
      outside = is_known(outside, false) ? part : outside | part;
    }
  };
  if (!is_infinite(low)) {
    exclude(family.is_open ? facing(at, low) <= low : facing(at, low) < low);
  }
  if (!is_infinite(high)) {
    exclude(facing(at, high) > high);
  } else if (!family.reaches_infinity) {
    exclude(isinf(at.x));
  }
  if (family.is_discrete) {
    exclude(at.x > floor(at.x));
  }
  return constant_where(outside, -infinity, at, [&] { return family.log_density(at); });
}

// A tail is constant from either end of the support on.
Array tail(const Family& family, Point at, Side side, bool in_logarithms) {
  if (family.is_discrete) {
    at.x = at.z = floor(at.x);
  }
  const Support ends = family.support(at.shapes);
  const Array& from_low = facing(at, ends.low);
  const Array below = family.is_discrete ? from_low < ends.low : from_low <= ends.low;
  const Array above = facing(at, ends.high) >= ends.high;
  const auto inside = [&] {
    if (in_logarithms) {
      return family.log_tail(at, side);
    }
    return family.tail != nullptr ? family.tail(at, side) : exp(family.log_tail(at, side));
  };
  const bool is_lower = side == Side::lower;
  return constant_where(is_lower ? below : above, in_logarithms ? -infinity : 0, at, [&] {
    return constant_where(is_lower ? above : below, in_logarithms ? 0 : 1, at, inside);
  });
}

Shape common_shape(const std::string& caller, const Arrays& arguments) {
  std::vector<Shape> shapes;
  for (const Array& argument : arguments) {
    if (argument.rank() > 0) {
      shapes.push_back(argument.shape());
    }
  }
  return shapes.empty() ? Shape() : pullback::detail::broadcast_shapes(caller, shapes);
}

}  // namespace
}  // namespace stats::detail

namespace stats {

Array Distribution::evaluate(Method method, const Array& x) const {
  using detail::Side;
  const detail::Family& family = *family_;
  Arrays arguments{x, loc_, scale_};
  arguments.insert(arguments.end(), shapes_.begin(), shapes_.end());
  const std::string caller = text("stats.", family.name);
  const DType dtype = detail::result_dtype(family.name, arguments);
  const Shape shape = detail::common_shape(caller, arguments);

  Arrays counts;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    Array& argument = arguments[i];
    const bool is_count = family.is_discrete && (i < 2 || (i == 3 && family.has_trials));
    if (is_count && argument.is_traced() && is_floating(argument.dtype())) {
      counts.push_back(argument);
      argument = stop_gradient(argument);
    }
    const bool may_be_narrow = family.suits_float32 && method == Method::log_density;
    argument = astype(argument, may_be_narrow ? dtype : DType::float64);
  }
  const Array& loc = arguments[1];
  detail::Point at;
  at.scale = detail::if_positive(arguments[2]);
  at.shapes = family.checked(Arrays(arguments.begin() + 3, arguments.end()));
  at.x = detail::is_constant(loc, 0) ? arguments[0] : arguments[0] - loc;
  at.z = detail::is_constant(at.scale, 1) ? at.x : at.x / at.scale;

  Array result;
  if (method == Method::ppf) {
    result = loc + at.scale * family.quantile(arguments[0]);
  } else if (method == Method::log_density || method == Method::density) {
    result = detail::log_density(family, at);
    result = method == Method::density ? exp(result) : result;
  } else {
    const Side side = method == Method::logcdf || method == Method::cdf ? Side::lower : Side::upper;
    result = detail::tail(family, at, side, method == Method::logcdf || method == Method::logsf);
  }
  for (const Array& count : counts) {
    result = pullback::detail::jumping_slope(result, true, astype(count, result.dtype()));
  }
  result = astype(result, dtype);
  return result.shape() == shape ? result : pullback::detail::broadcast_as(caller, result, shape);
}

Array Distribution::logcdf(const Array& x) const { return evaluate(Method::logcdf, x); }
Array Distribution::logsf(const Array& x) const { return evaluate(Method::logsf, x); }
Array Distribution::cdf(const Array& x) const { return evaluate(Method::cdf, x); }
Array Distribution::sf(const Array& x) const { return evaluate(Method::sf, x); }

}  // namespace stats
}  // namespace pullback
