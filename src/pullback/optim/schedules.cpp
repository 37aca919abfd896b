#include "pullback/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <type_traits>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/shape/size.h"

namespace pullback::optim {
namespace {

// The formulas below take plain numbers or arrays.
using pullback::cos, pullback::pow, pullback::minimum, pullback::where, pullback::isfinite;
using std::cos, std::pow, std::isfinite;
double minimum(double a, double b) { return std::min(a, b); }
double where(bool condition, double a, double b) { return condition ? a : b; }
double to_real(double x) { return x; }
double to_real(std::int64_t x) { return static_cast<double>(x); }
Array to_real(const Array& x) { return astype(x, DType::float64); }

template <class Bool, class... Values>
void check(const Bool& ok, const char* caller, const char* complaint, const Values&... values) {
  if constexpr (std::is_same_v<Bool, bool>) {
    if (ok) {
      return;
    }
  }
  detail::require(ok, ErrorKind::value, text(caller, ": ", complaint), {Array(values)...});
}

// The rate as a function of the step. `remaining` goes from 1 towards 0, as a function of the time
// since the warm-up over `span`.
template <class Real, class Count, class Options, class Remaining>
auto decaying(const char* caller, const Real& lr, const Count& span, const Options& options,
              const Remaining& remaining) {
  const Real last = to_real(options.final_lr);
  const char* const rates =
      "the rates must be finite, with 0 <= `final_lr` <= `lr`, but are {} and {}.";
  check(last >= 0, caller, rates, last, lr);
  check(last <= lr, caller, rates, last, lr);
  check(isfinite(lr), caller, rates, last, lr);
  check(options.warmup_steps >= 0, caller, "`warmup_steps` is negative: {}.", options.warmup_steps);
  return [=, warmup = to_real(options.warmup_steps)](const auto& step) {
    const auto count = to_real(step);
    const auto share = remaining((count - minimum(count, warmup)) / to_real(span));
    // The first step is not wasted at a rate of zero. Both ends of the decay are exact, and a share
    // of 1 keeps its derivative.
    return where(count < warmup, lr * (count + 1) / where(warmup > 0, warmup, 1.0),
                 where(share == 1, lr + (share - 1) * (lr - last), last + share * (lr - last)));
  };
}

// One that ends at step `steps`, after which the time stands still.
template <class Real, class Count, class Options, class Remaining>
auto ending(const char* caller, const Real& lr, const Count& steps, const Options& options,
            const Remaining& remaining) {
  check(steps > 0, caller, "`steps` must be above 0, but is {}.", steps);
  check(steps > options.warmup_steps, caller, "`steps` must be above {}, the warm-up, but is {}.",
        options.warmup_steps, steps);
  const auto span = to_real(steps) - to_real(options.warmup_steps);
  return decaying(caller, to_real(lr), span, options,
                  [=](const auto& time) { return remaining(minimum(time, 1.0)); });
}

auto exponential(const auto& lr, const auto& steps, const auto& factor, const auto& options) {
  const char* const caller = "exponential_decay";
  const char* const range = "`factor` must be in (0, 1], but is {}.";
  check(factor > 0, caller, range, factor);
  check(factor <= 1, caller, range, factor);
  check(steps > 0, caller, "`steps` must be above 0, but is {}.", steps);
  return decaying(caller, to_real(lr), steps, options,
                  [base = to_real(factor)](const auto& time) { return pow(base, time); });
}

auto cosine(const auto& lr, const auto& steps, const auto& options) {
  return ending("cosine_decay", lr, steps, options,
                [](const auto& time) { return (1 + cos(std::numbers::pi * time)) / 2; });
}

auto linear(const auto& lr, const auto& steps, const auto& options) {
  return ending("linear_decay", lr, steps, options, [](const auto& time) { return 1 - time; });
}

LearningRate in_both_forms(const auto& rate) { return {rate, rate}; }

}  // namespace

Array LearningRate::rate(const Array& step) const {
  if (!step.is_traced()) {
    return at(step.item<std::int64_t>());
  }
  if (!traced_) {
    throw TraceError("The schedule takes a plain integer, but the step is traced. Make the ",
                     "`LearningRate` from two functions, or pass `updated` the rate.");
  }
  return traced_(step);
}

LearningRate exponential_decay(double lr, std::int64_t steps, double factor,
                               const DecayOptions& options) {
  return in_both_forms(exponential(lr, steps, factor, options));
}

LearningRate cosine_decay(double lr, std::int64_t steps, const DecayOptions& options) {
  return in_both_forms(cosine(lr, steps, options));
}

LearningRate linear_decay(double lr, std::int64_t steps, const DecayOptions& options) {
  return in_both_forms(linear(lr, steps, options));
}

Array exponential_decay_at(const Array& step, const Array& lr, const Array& steps,
                           const Array& factor, const DecayArrays& options) {
  return exponential(lr, steps, factor, options)(step);
}

Array cosine_decay_at(const Array& step, const Array& lr, const Array& steps,
                      const DecayArrays& options) {
  return cosine(lr, steps, options)(step);
}

Array linear_decay_at(const Array& step, const Array& lr, const Array& steps,
                      const DecayArrays& options) {
  return linear(lr, steps, options)(step);
}

}  // namespace pullback::optim
