// The functions of `ops/elementwise/arithmetic.h`, and products and reductions.
#include "pullback/ops/elementwise/arithmetic.h"

#include "pullback/ops/indexing/search.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/python/define.h"
#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

const Entry<Array(const Array&)> unary[] = {
    {"abs", abs, "|x|. Its derivative at 0 is 0."},
    {"bitwise_invert", bitwise_invert, "~x, for integers and bools."},
    {"floor", floor, "The largest whole number that is not above x."},
    {"isfinite", isfinite, "Whether x is neither infinite nor NaN."},
    {"isnan", isnan, "Whether x is NaN."},
    {"negative", negative, "-x."},
    {"sign", sign, "-1, 0 or 1, and NaN for NaN."},
    {"square", square, "x * x."},
};

const Entry<Array(const Array&, const Array&)> binary[] = {
    {"add", add, "x1 + x2."},
    {"bitwise_and", bitwise_and, "x1 & x2, for integers and bools."},
    {"bitwise_or", bitwise_or, "x1 | x2, for integers and bools."},
    {"bitwise_xor", bitwise_xor, "x1 ^ x2, for integers and bools."},
    {"divide", divide, "x1 / x2."},
    {"equal", equal, "x1 == x2."},
    {"floor_divide", floor_divide, "x1 // x2."},
    {"greater", greater, "x1 > x2."},
    {"greater_equal", greater_equal, "x1 >= x2."},
    {"less", less, "x1 < x2."},
    {"less_equal", less_equal, "x1 <= x2."},
    {"matmul", matmul, "x1 @ x2. A vector is a row on the left, and a column on the right."},
    {"maximum", maximum, "The larger. NaN wins, and a tie shares the derivative equally."},
    {"minimum", minimum, "The smaller. NaN wins, and a tie shares the derivative equally."},
    {"multiply", multiply, "x1 * x2."},
    {"not_equal", not_equal, "x1 != x2."},
    {"pow", pow, "x1 ** x2. An integer with a negative exponent raises ValueError."},
    {"remainder", remainder, "x1 % x2, which has the sign of x2."},
    {"subtract", subtract, "x1 - x2."},
};

const Entry<Array(const Array&, const ReducedAxes&, bool)> reductions[] = {
    {"all", all, "Whether every element is true."},
    {"any", any, "Whether some element is true."},
    {"max", max,
     "The largest element. Ties share the derivative; an empty axis raises ValueError."},
    {"min", min,
     "The smallest element. Ties share the derivative; an empty axis raises ValueError."},
};

const Entry<Array(const Array&, const ReducedAxes&, bool)> sums[] = {
    {"mean", mean, "The mean, computed in `dtype` if one is given."},
    {"prod", prod, "The product, computed in `dtype` if one is given. Integers give int64."},
    {"sum", sum, "The sum, computed in `dtype` if one is given. Integers and bools give int64."},
};

void define_reductions(nb::module_& module) {
  for (const auto& [name, function, doc] : reductions) {
    module.def(
        name,
        [f = function](const ArrayLike& x, const AxesLike& axis, bool keepdims) {
          return f(x, axis, keepdims);
        },
        "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
        text(doc, about_axes).c_str());
  }
  for (const auto& [name, function, doc] : sums) {
    module.def(
        name,
        [f = function](const ArrayLike& x, const AxesLike& axis, const DTypeLike& dtype,
                       bool keepdims) {
          return dtype ? astype(f(astype(x, *dtype), axis, keepdims), *dtype)
                       : f(x, axis, keepdims);
        },
        "x"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(), "keepdims"_a = false,
        text(doc, about_axes).c_str());
  }
}

const Bindings bindings([](nb::module_& module) {
  define_each(module, unary);
  define_each(module, binary);
  module.def(
      "where",
      [](const ArrayLike& condition, const ArrayLike& a, const ArrayLike& b) {
        return where(condition, a, b);
      },
      "condition"_a, "x1"_a, "x2"_a,
      text("x1 where the condition holds, and x2 elsewhere. The side that is not chosen adds "
           "nothing\nto any derivative, even if it is NaN.",
           about_broadcasting)
          .c_str());
  module.def(
      "where", [](const ArrayLike& x) { return nb::tuple(from_arrays(nonzero(x))); }, "condition"_a,
      "With one argument, `nonzero`.");
  module.def("result_type",
             [](const ArrayList& arrays) { return from_dtype(result_type(arrays)); });
  define_reductions(module);
});

}  // namespace
}  // namespace pullback::python
