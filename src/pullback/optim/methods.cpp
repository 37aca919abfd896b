#include "pullback/optim/methods.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/optim/update_rule.h"

namespace pullback::optim {
namespace {

using detail::recurrence_of;
using detail::UpdateRule;

double checked_decay(std::string_view caller, std::string_view option, double value) {
  if (!(value >= 0 && value < 1)) {
    throw ValueError(caller, ": `", option, "` must be in [0, 1), but is ", value, ".");
  }
  return value;
}

double checked_size(std::string_view caller, std::string_view option, double value) {
  if (!(value >= 0 && std::isfinite(value))) {
    throw ValueError(caller, ": `", option, "` must be finite and not negative, but is ", value,
                     ".");
  }
  return value;
}

// Under a zero gradient a moment decays into the subnormal numbers, where rounding holds it for
// ever and arithmetic is many times slower.
template <class T>
T flushed(T moment) {
  return std::abs(moment) < std::numeric_limits<T>::min() ? T(0) : moment;
}

// One that is exactly zero keeps its derivative.
Array flushed(const Array& moment) {
  const double least = moment.dtype() == DType::float32 ? std::numeric_limits<float>::min()
                                                        : std::numeric_limits<double>::min();
  return where((abs(moment) < least) & (moment != 0), 0.0, moment);
}

template <class T>
T root_of(T squares) {
  return std::sqrt(squares);
}

// Where no gradient has been seen the step's numerator is zero, so the root adds nothing to the
// step's derivative, although its own slope is infinite.
Array root_of(const Array& squares) {
  const Array is_zero = squares == 0;
  return where(is_zero, 0.0, sqrt(where(is_zero, 1.0, squares)));
}

// With eps = 0, an element that has seen no gradient stays where it is.
template <class T>
T ratio(T numerator, T denominator) {
  return numerator / (denominator + (denominator == 0 ? std::numeric_limits<T>::infinity() : T(0)));
}

Array ratio(const Array& numerator, const Array& denominator) {
  const Array is_zero = denominator == 0;
  return where(is_zero, 0.0, numerator / where(is_zero, 1.0, denominator));
}

// A number that was worked out in double precision, to be used in that of the parameter.
template <class T>
T coefficient(double x) {
  return static_cast<T>(x);
}

template <class T>
T coefficient(const Array& x) {
  return x.with_weak(true);
}

template <class T>
class MovingAverage {
 public:
  // 1 - decay is formed in double precision: in float32, 1 - 0.999 keeps four digits.
  explicit MovingAverage(double decay) : keep_(decay), take_(1 - decay) {}

  T operator()(T average, T sample) const { return flushed(keep_ * average + take_ * sample); }

 private:
  T keep_;
  T take_;
};

UpdateRule sgd_rule(const SGDOptions& options) {
  const double momentum = checked_decay("SGD", "momentum", options.momentum);
  checked_size("SGD", "eps", options.eps);
  if (momentum == 0) {
    const auto recurrence = []<class T>(T lr, const auto& /*step*/) {
      return [lr](T& x, T g) { x = x - lr * g; };
    };
    return {.name = "SGD",
            .lr = options.lr,
            .lazy = options.lazy,
            .rests_at_zero = true,
            .recurrence = recurrence_of(recurrence)};
  }
  const auto recurrence = [momentum, nesterov = options.nesterov]<class T>(T lr,
                                                                           const auto& /*step*/) {
    const T keep = momentum;
    const T of_gradient = T(nesterov ? 1.0 : 0.0);
    const T of_velocity = nesterov ? keep : T(1.0);
    return [=](T& x, T g, T& velocity) {
      velocity = flushed(keep * velocity + g);
      x = x - lr * (of_gradient * g + of_velocity * velocity);
    };
  };
  return {.name = "SGD",
          .lr = options.lr,
          .moments = {"velocity"},
          .lazy = options.lazy,
          .recurrence = recurrence_of(recurrence)};
}

UpdateRule adagrad_rule(const AdagradOptions& options) {
  const double eps = checked_size("Adagrad", "eps", options.eps);
  const auto recurrence = [eps]<class T>(T lr, const auto& /*step*/) {
    return [lr, eps = T(eps)](T& x, T g, T& squares) {
      squares = squares + g * g;
      x = x - lr * ratio(g, root_of(squares) + eps);
    };
  };
  return {.name = "Adagrad",
          .lr = options.lr,
          .moments = {"sum_of_squares"},
          .squares_gradient = true,
          .lazy = options.lazy,
          .rests_at_zero = true,
          .recurrence = recurrence_of(recurrence)};
}

UpdateRule rmsprop_rule(const RMSpropOptions& options) {
  const double decay = checked_decay("RMSprop", "decay", options.decay);
  const double eps = checked_size("RMSprop", "eps", options.eps);
  const auto recurrence = [decay, eps]<class T>(T lr, const auto& /*step*/) {
    return [lr, eps = T(eps), average = MovingAverage<T>(decay)](T& x, T g, T& v) {
      v = average(v, g * g);
      x = x - lr * ratio(g, root_of(v) + eps);
    };
  };
  return {.name = "RMSprop",
          .lr = options.lr,
          .moments = {"mean_square"},
          .squares_gradient = true,
          .lazy = options.lazy,
          .recurrence = recurrence_of(recurrence)};
}

UpdateRule adam_rule(const std::string& name, const AdamWOptions& options) {
  const double beta1 = checked_decay(name, "betas[0]", options.betas[0]);
  const double beta2 = checked_decay(name, "betas[1]", options.betas[1]);
  const double eps = checked_size(name, "eps", options.eps);
  const double weight_decay = checked_size(name, "weight_decay", options.weight_decay);
  const auto recurrence = [=]<class T>(T lr, const auto& step) {
    const MovingAverage<T> first(beta1);
    const MovingAverage<T> second(beta2);
    using std::pow, std::sqrt;
    const T step_size = coefficient<T>(lr / (1 - pow(beta1, step)));
    const T unbias = coefficient<T>(1 / sqrt(1 - pow(beta2, step)));
    const T shrink = coefficient<T>(1 - lr * weight_decay);
    return [=, eps = T(eps)](T& x, T g, T& m, T& v) {
      m = first(m, g);
      v = second(v, g * g);
      x = shrink * x - step_size * ratio(m, unbias * root_of(v) + eps);
    };
  };
  return {.name = name,
          .lr = options.lr,
          .moments = {"first_moment", "second_moment"},
          .squares_gradient = true,
          // Past 2 / weight_decay, the decay makes the parameters grow.
          .largest_safe_lr = 2 / std::max(weight_decay, 2 / UpdateRule().largest_safe_lr),
          .lazy = options.lazy,
          .recurrence = recurrence_of(recurrence)};
}

AdamWOptions without_weight_decay(const AdamOptions& options) {
  return {.lr = options.lr,
          .betas = options.betas,
          .eps = options.eps,
          .weight_decay = 0,
          .lazy = options.lazy};
}

}  // namespace

SGD::SGD(const Arrays& params, const SGDOptions& options, Labels labels)
    : Optimizer(params, sgd_rule(options), std::move(labels)) {}

Adagrad::Adagrad(const Arrays& params, const AdagradOptions& options, Labels labels)
    : Optimizer(params, adagrad_rule(options), std::move(labels)) {}

RMSprop::RMSprop(const Arrays& params, const RMSpropOptions& options, Labels labels)
    : Optimizer(params, rmsprop_rule(options), std::move(labels)) {}

Adam::Adam(const Arrays& params, const AdamOptions& options, Labels labels)
    : Optimizer(params, adam_rule("Adam", without_weight_decay(options)), std::move(labels)) {}

AdamW::AdamW(const Arrays& params, const AdamWOptions& options, Labels labels)
    : Optimizer(params, adam_rule("AdamW", options), std::move(labels)) {}

}  // namespace pullback::optim
