// The gamma distribution and its relatives. They are formed from the logarithms of gamma draws, so
// draws that all underflow still have a ratio.
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/random/arguments.h"
#include "pullback/random/kernels.h"
#include "pullback/random/random.h"

namespace pullback::random {
namespace {

using namespace detail;

Array positive_parameter(std::string_view caller, std::string_view name, const Array& given) {
  Array a = parameter(caller, given);
  require(all((a >= smallest_shape) & isfinite(a)), ErrorKind::value,
          text(caller, ": `", name, "` must be finite and positive, and no less than 1e-300."));
  return a;
}

// A draw is scale exp(exponent).
struct Gamma {
  Gamma(std::string_view caller, const Array& key, const Array& a, const Shape& shape)
      : scale(where(a < 1, 1.0, a)) {
    const Array fractions = draw_fractions(caller, key, shape);
    exponent = gamma_draw(fractions, spread(caller, a, shape));
  }

  [[nodiscard]] Array logarithm() const { return exponent + portable_log(scale); }

  Array scale;
  Array exponent;
};

}  // namespace

Array exponential(const Array& key, const Shape& shape, DType dtype) {
  constexpr std::string_view caller = "random.exponential";
  check_floating(caller, dtype);
  return astype(-portable_log(draw_fractions(caller, key, shape)), dtype);
}

Array gamma(const Array& key, const Array& a, const std::optional<Shape>& shape,
            std::optional<DType> dtype) {
  constexpr std::string_view caller = "random.gamma";
  const Gamma x(caller, key, positive_parameter(caller, "a", a), shape.value_or(a.shape()));
  return astype(x.scale * portable_exp(x.exponent), floating_dtype(caller, dtype, {a}));
}

Array loggamma(const Array& key, const Array& a, const std::optional<Shape>& shape,
               std::optional<DType> dtype) {
  constexpr std::string_view caller = "random.loggamma";
  const Gamma x(caller, key, positive_parameter(caller, "a", a), shape.value_or(a.shape()));
  return astype(x.logarithm(), floating_dtype(caller, dtype, {a}));
}

// x / (x + y).
Array beta(const Array& key, const Array& a, const Array& b, const std::optional<Shape>& shape,
           std::optional<DType> dtype) {
  constexpr std::string_view caller = "random.beta";
  const Shape whole = shape ? *shape : broadcast_shapes(caller, {a.shape(), b.shape()});
  const Gamma x(caller, subkey(caller, key, 0), positive_parameter(caller, "a", a), whole);
  const Gamma y(caller, subkey(caller, key, 1), positive_parameter(caller, "b", b), whole);
  const Array logit = x.exponent - y.exponent + (portable_log(x.scale) - portable_log(y.scale));
  const Array odds = portable_exp(where(logit > 0, -logit, logit));
  return astype(where(logit > 0, 1.0, odds) / (1 + odds), floating_dtype(caller, dtype, {a, b}));
}

Array dirichlet(const Array& key, const Array& alpha, const std::optional<Shape>& shape,
                std::optional<DType> dtype) {
  constexpr std::string_view caller = "random.dirichlet";
  if (alpha.rank() == 0 || alpha.shape(-1) == 0) {
    throw ShapeError(caller, ": `alpha` must have a last axis that is not empty, but has shape ",
                     alpha.shape(), ".");
  }
  const Size& classes = alpha.shape(-1);
  Shape whole = shape.value_or(Shape(alpha.shape().begin(), alpha.shape().end() - 1));
  whole.push_back(classes);
  const Array logs =
      Gamma(caller, key, positive_parameter(caller, "alpha", alpha), whole).logarithm();
  const Array parts = portable_exp(logs - max(logs, Axes{-1}, true));
  // A running sum adds in the same order in every mode, and `sum` does not.
  const Array total = slice(cumsum(parts, -1), -1, classes - 1, 1);
  return astype(parts / total, floating_dtype(caller, dtype, {alpha}));
}

// z / sqrt(x / a), for a normal z and a gamma draw x of shape a = df / 2.
Array t(const Array& key, const Array& df, const std::optional<Shape>& shape,
        std::optional<DType> dtype) {
  constexpr std::string_view caller = "random.t";
  const Shape whole = shape.value_or(df.shape());
  const Array half = 0.5 * positive_parameter(caller, "df", df);
  const Gamma x(caller, subkey(caller, key, 0), half, whole);
  const Array log_ratio = x.exponent - portable_log(where(half < 1, half, 1.0));
  return astype(normal(subkey(caller, key, 1), whole) * portable_exp(-0.5 * log_ratio),
                floating_dtype(caller, dtype, {df}));
}

}  // namespace pullback::random
