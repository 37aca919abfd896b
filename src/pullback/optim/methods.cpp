#include "pullback/optim/methods.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string_view>
#include <utility>

#include "pullback/optim/update_rule.h"

namespace pullback::optim {
namespace {

using detail::kernels_of;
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

// With eps = 0, an element that has seen no gradient stays where it is.
template <class T>
T ratio(T numerator, T denominator) {
  return numerator / (denominator + (denominator == 0 ? std::numeric_limits<T>::infinity() : T(0)));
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
    const auto recurrence = []<class T>(T lr, std::int64_t) {
      return [lr](T& x, T g) { x -= lr * g; };
    };
    // A zero gradient changes nothing, so the lazy step is the dense one.
    return {.name = "SGD", .lr = options.lr, .lazy = true, .kernels = kernels_of(recurrence)};
  }
  const auto recurrence = [momentum, nesterov = options.nesterov]<class T>(T lr, std::int64_t) {
    const T keep = momentum;
    const T of_gradient = nesterov ? 1 : 0;
    const T of_velocity = nesterov ? keep : 1;
    return [=](T& x, T g, T& velocity) {
      velocity = flushed(keep * velocity + g);
      x -= lr * (of_gradient * g + of_velocity * velocity);
    };
  };
  return {.name = "SGD",
          .lr = options.lr,
          .moments = {"velocity"},
          .lazy = options.lazy,
          .kernels = kernels_of(recurrence)};
}

UpdateRule adagrad_rule(const AdagradOptions& options) {
  const double eps = checked_size("Adagrad", "eps", options.eps);
  const auto recurrence = [eps]<class T>(T lr, std::int64_t) {
    return [lr, eps = T(eps)](T& x, T g, T& squares) {
      squares += g * g;
      x -= lr * ratio(g, std::sqrt(squares) + eps);
    };
  };
  return {.name = "Adagrad",
          .lr = options.lr,
          .moments = {"sum_of_squares"},
          .squares_gradient = true,
          .lazy = true,  // As for SGD without momentum.
          .kernels = kernels_of(recurrence)};
}

UpdateRule rmsprop_rule(const RMSpropOptions& options) {
  const double decay = checked_decay("RMSprop", "decay", options.decay);
  const double eps = checked_size("RMSprop", "eps", options.eps);
  const auto recurrence = [decay, eps]<class T>(T lr, std::int64_t) {
    return [lr, eps = T(eps), average = MovingAverage<T>(decay)](T& x, T g, T& v) {
      v = average(v, g * g);
      x -= lr * ratio(g, std::sqrt(v) + eps);
    };
  };
  return {.name = "RMSprop",
          .lr = options.lr,
          .moments = {"mean_square"},
          .squares_gradient = true,
          .lazy = options.lazy,
          .kernels = kernels_of(recurrence)};
}

UpdateRule adam_rule(const std::string& name, const AdamWOptions& options) {
  const double beta1 = checked_decay(name, "betas[0]", options.betas[0]);
  const double beta2 = checked_decay(name, "betas[1]", options.betas[1]);
  const double eps = checked_size(name, "eps", options.eps);
  const double weight_decay = checked_size(name, "weight_decay", options.weight_decay);
  const auto recurrence = [=]<class T>(T lr, std::int64_t step) {
    const MovingAverage<T> first(beta1);
    const MovingAverage<T> second(beta2);
    const T step_size = lr / (1 - std::pow(beta1, step));
    const T unbias = 1 / std::sqrt(1 - std::pow(beta2, step));
    const T shrink = 1 - lr * weight_decay;
    return [=, eps = T(eps)](T& x, T g, T& m, T& v) {
      m = first(m, g);
      v = second(v, g * g);
      x = shrink * x - step_size * ratio(m, unbias * std::sqrt(v) + eps);
    };
  };
  return {.name = name,
          .lr = options.lr,
          .moments = {"first_moment", "second_moment"},
          .squares_gradient = true,
          // Past 2 / weight_decay, the decay makes the parameters grow.
          .largest_safe_lr = 2 / std::max(weight_decay, 2 / UpdateRule().largest_safe_lr),
          .lazy = options.lazy,
          .kernels = kernels_of(recurrence)};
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
