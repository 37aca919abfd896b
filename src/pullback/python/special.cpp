// The functions of `ops/elementwise/special.h`.
#include "pullback/ops/elementwise/special.h"

#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

const Entry<Array(const Array&)> unary[] = {
    {"digamma", digamma, "The derivative of lgamma. NaN at the negative integers."},
    {"erf", erf, "The error function."},
    {"erfc", erfc, "1 - erf(x), accurate for large x."},
    {"lgamma", lgamma, "log|Gamma(x)|. It is inf at 0 and the negative integers."},
    {"log_ndtr", log_ndtr, "log(ndtr(x)), accurate in both tails."},
    {"log_sigmoid", log_sigmoid, "log(sigmoid(x)), accurate in both tails."},
    {"logit", logit, "log(x / (1 - x)), the inverse of sigmoid. NaN outside [0, 1]."},
    {"ndtr", ndtr, "The probability that a standard normal variable is below x."},
    {"ndtri", ndtri, "The inverse of ndtr. NaN outside [0, 1]."},
    {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
    {"softplus", softplus, "log(1 + exp(x)) without overflow."},
};

const Entry<Array(const Array&, const Array&)> binary[] = {
    {"xlog1py", xlog1py, "x1 * log1p(x2), and 0 where x1 is 0 unless x2 is NaN."},
    {"xlogy", xlogy, "x1 * log(x2), and 0 where x1 is 0 unless x2 is NaN."},
};

const Bindings bindings([](nb::module_& module) {
  define_each(module, unary);
  define_each(module, binary);
  module.def(
      "polygamma", [](int n, const ArrayLike& x) { return polygamma(n, x); }, "n"_a, "x"_a,
      "The n-th derivative of digamma at x.\n\nRaises ValueError unless the integer n is from 0 to "
      "100.");
});

}  // namespace
}  // namespace pullback::python
