// What a family of distributions states, and the tools that its formulas share.
//
// An invalid parameter becomes NaN before a formula sees it. A formula need only hold within the
// support, and may give anything in a branch that is not taken.
#pragma once

#include <limits>
#include <numbers>
#include <string_view>

#include "pullback/core/function_ref.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/special/special.h"
#include "pullback/stats/stats.h"

namespace pullback::stats::detail {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
inline constexpr double log_pi = 1.1447298858494002;
inline constexpr double log_root_two_pi = 0.9189385332046728;
inline constexpr double root_half = std::numbers::sqrt2 / 2;

// Where a distribution is evaluated. All have one floating dtype, and are not yet broadcast, so
// work on a parameter alone is done once.
struct Point {
  Array x;  // Less `loc`.
  Array z;  // x / scale.
  Array scale;
  Arrays shapes;
};

enum class Side : std::uint8_t { lower, upper };

inline Side opposite(Side side) { return side == Side::lower ? Side::upper : Side::lower; }

// The ends of the support of z.
struct Support {
  Array low = -infinity;
  Array high = infinity;
};

Support whole_line(const Arrays& shapes);
Support half_line(const Arrays& shapes);
Support unit_interval(const Arrays& shapes);
Arrays all_positive(const Arrays& shapes);

struct Family {
  std::string_view name;
  Support (*support)(const Arrays& shapes) = whole_line;
  Arrays (*checked)(const Arrays& shapes) = all_positive;
  Array (*log_density)(const Point& at) = nullptr;
  Array (*log_tail)(const Point& at, Side side) = nullptr;
  // Optional: the tail itself, and the z that has the probability q below it.
  Array (*tail)(const Point& at, Side side) = nullptr;
  Array (*quantile)(const Array& q) = nullptr;

  bool is_discrete = false;
  // Its first shape is a count.
  bool has_trials = false;
  // The density is 0 at the low end itself.
  bool is_open = false;
  // `log_density` gives -inf at an infinite x unaided.
  bool reaches_infinity = false;
  // `log_density` is accurate in float32. All else is computed in float64.
  bool suits_float32 = false;
};

// The dtype of a result. Raises TypeError for a complex argument.
DType result_dtype(std::string_view family, const Arrays& arguments);

// Whether the bools are known, and all equal `value`.
bool is_known(const Array& condition, bool value);

// `where`, of which a side that is known not to be taken is not built. The result may then lack
// axes that only the condition or that side has.
Array choose(const Array& condition, FunctionRef<Array()> if_true, FunctionRef<Array()> if_false);

// `x` where it is `valid`. Elsewhere it and its derivative are NaN.
Array only_where(const Array& valid, const Array& x);
// `only_where(x > 0, x)`, which also tells the engine that a division by it is safe.
Array if_positive(const Array& x);
// Zero, with no slope, except that both are NaN where `x` is NaN. It must not be infinite.
Array zero_unless_nan(const Array& x);

// The logarithm of one tail, from the formula for whichever of the two is the smaller.
Array by_smaller_tail(const Array& lower_is_smaller, Side side, FunctionRef<Array()> log_lower,
                      FunctionRef<Array()> log_upper);

}  // namespace pullback::stats::detail
