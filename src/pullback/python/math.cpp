// The functions of `ops/elementwise/math.h`.
#include "pullback/ops/elementwise/math.h"

#include <nanobind/stl/optional.h>

#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

const Entry<Array(const Array&)> unary[] = {
    {"acos", acos, "The angle in [0, pi] whose cosine is x. NaN for |x| > 1."},
    {"acosh", acosh, "The inverse hyperbolic cosine. NaN for x < 1."},
    {"asin", asin, "The angle in [-pi/2, pi/2] whose sine is x. NaN for |x| > 1."},
    {"asinh", asinh, "The inverse hyperbolic sine."},
    {"atan", atan, "The angle in [-pi/2, pi/2] whose tangent is x."},
    {"atanh", atanh, "The inverse hyperbolic tangent. NaN for |x| > 1."},
    {"cbrt", cbrt, "The real cube root. Its derivative at 0 is inf."},
    {"ceil", ceil, "The smallest whole number that is not below x."},
    {"conj", conj, "The complex conjugate."},
    {"cos", cos, "The cosine of x radians."},
    {"cosh", cosh, "The hyperbolic cosine."},
    {"deg2rad", deg2rad, "x degrees in radians."},
    {"exp", exp, "e ** x."},
    {"exp2", exp2, "2 ** x."},
    {"expm1", expm1, "exp(x) - 1, accurate near 0."},
    {"fabs", fabs, "|x| as a float."},
    {"imag", imag, "The imaginary part, which for a real array is zeros."},
    {"isinf", isinf, "Whether x is infinite."},
    {"isneginf", isneginf, "Whether x is -inf."},
    {"isposinf", isposinf, "Whether x is +inf."},
    {"log", log, "The natural logarithm. For x < 0 it and its derivatives are NaN."},
    {"log10", log10, "The logarithm to base 10. NaN for x < 0."},
    {"log1p", log1p, "log(1 + x), accurate near 0. NaN for x < -1."},
    {"log2", log2, "The logarithm to base 2. NaN for x < 0."},
    {"logical_not", logical_not, "Whether x is zero."},
    {"positive", positive, "+x. Raises TypeError for bools."},
    {"rad2deg", rad2deg, "x radians in degrees."},
    {"real", real, "The real part."},
    {"reciprocal", reciprocal, "1 / x, as a float for integers too."},
    {"rint", rint, "The nearest whole number, as a float. Halves go to the even side."},
    {"signbit", signbit, "Whether the sign bit of x is set, as it is for -0.0."},
    {"sin", sin, "The sine of x radians."},
    {"sinc", sinc, "sin(pi x) / (pi x), and 1 at 0, where it is smooth."},
    {"sinh", sinh, "The hyperbolic sine."},
    {"sqrt", sqrt, "The square root. Its derivative at 0 is inf. NaN for x < 0."},
    {"tan", tan, "The tangent of x radians."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"trunc", trunc, "x without its fractional part."},
};

const Entry<Array(const Array&, const Array&)> binary[] = {
    {"atan2", atan2, "The angle of the point (x2, x1). Its derivative at the origin is NaN."},
    {"bitwise_left_shift", bitwise_left_shift, "x1 << x2. Raises TypeError for floats."},
    {"bitwise_right_shift", bitwise_right_shift,
     "x1 >> x2, keeping the sign. Raises TypeError for floats."},
    {"copysign", copysign, "|x1| with the sign of x2."},
    {"float_power", float_power, "x1 ** x2 in float64."},
    {"fmax", fmax, "The larger. A number wins over NaN, and a tie shares the derivative."},
    {"fmin", fmin, "The smaller. A number wins over NaN, and a tie shares the derivative."},
    {"fmod", fmod, "The remainder of x1 / x2 that has the sign of x1."},
    {"heaviside", heaviside, "0 where x1 < 0, x2 where x1 == 0, and 1 where x1 > 0."},
    {"hypot", hypot, "sqrt(x1**2 + x2**2) without overflow. Its derivative at the origin is 0."},
    {"logaddexp", logaddexp, "log(exp(x1) + exp(x2)) without overflow."},
    {"logaddexp2", logaddexp2, "log2(2**x1 + 2**x2) without overflow."},
    {"logical_and", logical_and, "Whether both are non-zero."},
    {"logical_or", logical_or, "Whether either is non-zero."},
    {"logical_xor", logical_xor, "Whether exactly one is non-zero."},
    {"nextafter", nextafter, "The float next to x1 toward x2. Its derivative is that of x1."},
};

Array or_undefined(const std::optional<ArrayLike>& x) { return x.value_or(ArrayLike()); }

void define_closeness(nb::module_& module) {
  const Entry<Array(const Array&, const Array&, const CloseOptions&)> table[] = {
      {"isclose", isclose, "Whether |a - b| <= atol + rtol |b|."},
      {"allclose", allclose, "Whether |a - b| <= atol + rtol |b| for every element."},
  };
  for (const auto& [name, function, doc] : table) {
    module.def(
        name,
        [f = function](const ArrayLike& a, const ArrayLike& b, const ArrayLike& rtol,
                       const ArrayLike& atol,
                       bool equal_nan) { return f(a, b, {rtol, atol, equal_nan}); },
        "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false,
        text(doc, "\n\nAn infinity is close only to itself, and NaN to NaN only with `equal_nan`.",
             about_broadcasting)
            .c_str());
  }
}

const Bindings bindings([](nb::module_& module) {
  define_each(module, unary);
  define_each(module, binary);
  define_closeness(module);
  module.def(
      "round", [](const ArrayLike& x, int decimals) { return round(x, decimals); }, "x"_a,
      "decimals"_a = 0,
      "x rounded to `decimals` places, which may be negative. Halves go to the even side.");
  module.def(
      "clip",
      [](const ArrayLike& x, const std::optional<ArrayLike>& min,
         const std::optional<ArrayLike>& max) {
        return clip(x, or_undefined(min), or_undefined(max));
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(),
      text("minimum(maximum(x, min), max), where a bound may be None. At a bound, x and the "
           "bound\nshare the derivative equally.",
           about_broadcasting)
          .c_str());
  module.def(
      "nan_to_num",
      [](const ArrayLike& x, const ArrayLike& nan, const std::optional<ArrayLike>& posinf,
         const std::optional<ArrayLike>& neginf) {
        return nan_to_num(x, nan, or_undefined(posinf), or_undefined(neginf));
      },
      "x"_a, nb::kw_only(), "nan"_a = 0.0, "posinf"_a = nb::none(), "neginf"_a = nb::none(),
      "x with NaN, +inf and -inf replaced by `nan`, `posinf` and `neginf`.\n\nNone means the "
      "dtype's largest or lowest number. A replaced element has no derivative.");
});

}  // namespace
}  // namespace pullback::python
