// The functions of `ops/elementwise/special.h` and of `ops/special`.
#include "pullback/ops/special/special.h"

#include "pullback/ops/special/incomplete.h"
#include "pullback/python/define.h"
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

    {"dawsn", special::dawsn, "Dawson's integral: exp(-x^2) times that of exp(t^2) from 0 to x."},
    {"ellipe", special::ellipe, "The complete elliptic integral E, of the parameter k^2 <= 1."},
    {"ellipk", special::ellipk, "The complete elliptic integral K, of the parameter k^2 <= 1."},
    {"entr", special::entr, "-x log(x), which is 0 at 0 and -inf below."},
    {"erfcinv", special::erfcinv, "The inverse of erfc. NaN outside [0, 2]."},
    {"erfcx", special::erfcx, "exp(x^2) erfc(x), without overflow for large x."},
    {"erfinv", special::erfinv, "The inverse of erf. NaN outside [-1, 1]."},
    {"exp1", special::exp1, "The integral of exp(-t) / t from x to infinity. NaN below 0."},
    {"expi", special::expi, "The principal value of the integral of exp(t) / t up to x."},
    {"exprel", special::exprel, "(exp(x) - 1) / x, which is smooth at 0."},
    {"factorial", special::factorial, "gamma(x + 1), and 0 below 0."},
    {"gamma", special::gamma, "The gamma function. NaN at the negative integers."},
    {"gammasgn", special::gammasgn, "The sign of gamma(x)."},
    {"i0", special::i0, "The modified Bessel function of the first kind and order 0."},
    {"i0e", special::i0e, "exp(-|x|) i0(x)."},
    {"i1", special::i1, "The modified Bessel function of the first kind and order 1."},
    {"i1e", special::i1e, "exp(-|x|) i1(x)."},
    {"j0", special::j0, "The Bessel function of the first kind and order 0."},
    {"j1", special::j1, "The Bessel function of the first kind and order 1."},
    {"k0", special::k0, "The modified Bessel function of the second kind and order 0."},
    {"k0e", special::k0e, "exp(x) k0(x)."},
    {"k1", special::k1, "The modified Bessel function of the second kind and order 1."},
    {"k1e", special::k1e, "exp(x) k1(x)."},
    {"wofz", special::wofz, "Faddeeva's complex exp(-x^2) erfc(-i x), of real or complex x."},
    {"y0", special::y0, "The Bessel function of the second kind and order 0."},
    {"y1", special::y1, "The Bessel function of the second kind and order 1."},
};

const Entry<Array(const Array&, const Array&)> binary[] = {
    {"xlog1py", xlog1py, "x1 * log1p(x2), and 0 where x1 is 0 unless x2 is NaN."},
    {"xlogy", xlogy, "x1 * log(x2), and 0 where x1 is 0 unless x2 is NaN."},

    {"beta", special::beta, "gamma(x1) gamma(x2) / gamma(x1 + x2)."},
    {"betaln", special::betaln, "log|beta(x1, x2)|, accurate for large arguments too."},
    {"boxcox", special::boxcox, "(x1^x2 - 1) / x2, which is log(x1) at x2 = 0, and smooth there."},
    {"boxcox1p", special::boxcox1p, "boxcox(1 + x1, x2), accurate for small x1."},
    {"lambertw", special::lambertw, "The complex w with w exp(w) = x1, on the branch x2."},
    {"rel_entr", special::rel_entr,
     "x1 log(x1 / x2). It is 0 where x1 = 0 <= x2, and otherwise inf unless both are positive."},
};

const Entry<Array(const Array&, const Array&)> bessel[] = {
    {"iv", special::iv, "The modified Bessel function of the first kind and real order v."},
    {"ive", special::ive, "exp(-|x|) iv(v, x)."},
    {"jv", special::jv, "The Bessel function of the first kind and real order v."},
    {"kv", special::kv, "The modified Bessel function of the second kind and real order v."},
    {"kve", special::kve, "exp(x) kv(v, x)."},
    {"yv", special::yv, "The Bessel function of the second kind and real order v."},
};

const Entry<Array(const Array&, const Array&)> gamma_tails[] = {
    {"gammainc", special::gammainc, "The probability that a gamma variable of shape a is below x."},
    {"gammaincc", special::gammaincc, "1 - gammainc(a, x), accurate where it is small."},
    {"log_gammainc", special::log_gammainc, "log(gammainc(a, x)), accurate in both tails."},
    {"log_gammaincc", special::log_gammaincc, "log(gammaincc(a, x)), accurate in both tails."},
};

const Entry<Array(const Array&, const Array&)> student_tails[] = {
    {"stdtr", special::stdtr, "The probability that Student's variable is below t."},
    {"log_stdtr", special::log_stdtr, "log(stdtr(df, t)), accurate in both tails."},
};

void define_tails(nb::module_& module) {
  for (const auto& [name, function, doc] : gamma_tails) {
    define(module, name, function, "a"_a, "x"_a, doc);
  }
  for (const auto& [name, function, doc] : student_tails) {
    define(module, name, function, "df"_a, "t"_a, doc);
  }
  define(module, "betainc", special::betainc, "a"_a, "b"_a, "x"_a,
         "The probability that a beta variable of shapes a and b is below x.");
  define(module, "betaincc", special::betaincc, "a"_a, "b"_a, "x"_a,
         "1 - betainc(a, b, x), accurate where it is small.");
  define(module, "gammaincinv", special::gammaincinv, "a"_a, "y"_a,
         "The x at which gammainc(a, x) is y.");
  define(module, "gammainccinv", special::gammainccinv, "a"_a, "y"_a,
         "The x at which gammaincc(a, x) is y.");
  define(module, "betaincinv", special::betaincinv, "a"_a, "b"_a, "y"_a,
         "The x at which betainc(a, b, x) is y.");
  define(module, "betainccinv", special::betainccinv, "a"_a, "b"_a, "y"_a,
         "The x at which betaincc(a, b, x) is y.");
  define(module, "log_betainc", special::log_betainc, "a"_a, "b"_a, "x"_a, "one_minus_x"_a,
         "log(betainc(a, b, x)), from the smaller of x and 1 - x. Accurate in both tails.");
}

const Bindings bindings([](nb::module_& module) {
  define_each(module, unary);
  define_each(module, binary);
  define_tails(module);
  for (const auto& [name, function, doc] : bessel) {
    const char* limit = name[0] == 'k' ? "" : "\n\nA derivative in v raises TypeError.";
    define(module, name, function, "v"_a, "x"_a, text(doc, limit).c_str());
  }
  define(module, "comb", special::comb, "n"_a, "k"_a, "repetition"_a,
         "The ways to choose k of n things.");
  define(module, "multigammaln", special::multigammaln, "a"_a, "d"_a,
         "The logarithm of the gamma function in d dimensions.");
  define(module, "voigt_profile", special::voigt_profile, "x"_a, "sigma"_a, "gamma"_a,
         "A normal density of deviation sigma, convolved with a Cauchy one of half-width gamma."
         "\n\nEither width may be 0. A negative one gives NaN.");
  module.def(
      "polygamma", [](int n, const ArrayLike& x) { return polygamma(n, x); }, "n"_a, "x"_a,
      "The n-th derivative of digamma at x.\n\nRaises ValueError unless the integer n is from 0 to "
      "100.");
});

}  // namespace
}  // namespace pullback::python
