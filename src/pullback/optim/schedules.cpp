#include "pullback/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::optim {
namespace {

// The formulas below take doubles or arrays.
using pullback::cos, pullback::pow, pullback::minimum, pullback::where;
using std::cos, std::pow;
double minimum(double a, double b) { return std::min(a, b); }
double where(bool condition, double a, double b) { return condition ? a : b; }

// `remaining` goes from 1 towards 0, as a function of the time since the warm-up over `span`.
template <class Remaining>
LearningRate decaying(std::string_view caller, double lr, std::int64_t span,
                      const DecayOptions& options, Remaining remaining) {
  if (!(options.final_lr >= 0 && options.final_lr <= lr && std::isfinite(lr))) {
    throw ValueError(caller, ": the rates must be finite, with 0 <= `final_lr` <= `lr`, but are ",
                     options.final_lr, " and ", lr, ".");
  }
  if (options.warmup_steps < 0) {
    throw ValueError(caller, ": `warmup_steps` is negative: ", options.warmup_steps, ".");
  }
  const auto rate = [=](const auto& count) {
    const auto warmup = static_cast<double>(options.warmup_steps);
    const auto share = remaining((count - minimum(count, warmup)) / static_cast<double>(span));
    // The first step is not wasted at a rate of zero. Both ends of the decay are exact.
    return where(count < warmup, lr * (count + 1) / std::max(warmup, 1.0),
                 where(share == 1, lr, options.final_lr + share * (lr - options.final_lr)));
  };
  return {[rate](std::int64_t step) { return rate(static_cast<double>(step)); },
          [rate](const Array& step) { return rate(astype(step, DType::float64)); }};
}

std::int64_t span_after(std::string_view caller, std::int64_t warmup_steps, std::int64_t steps) {
  const std::int64_t start = std::max<std::int64_t>(warmup_steps, 0);
  if (steps <= start) {
    throw ValueError(caller, ": `steps` must be above ", start, start > 0 ? ", the warm-up" : "",
                     ", but is ", steps, ".");
  }
  return steps - start;
}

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
  constexpr std::string_view caller = "exponential_decay";
  if (!(factor > 0 && factor <= 1)) {
    throw ValueError(caller, ": `factor` must be in (0, 1], but is ", factor, ".");
  }
  return decaying(caller, lr, span_after(caller, 0, steps), options,
                  [factor](const auto& time) { return pow(factor, time); });
}

LearningRate cosine_decay(double lr, std::int64_t steps, const DecayOptions& options) {
  constexpr std::string_view caller = "cosine_decay";
  return decaying(
      caller, lr, span_after(caller, options.warmup_steps, steps), options,
      [](const auto& time) { return (1 + cos(std::numbers::pi * minimum(time, 1.0))) / 2; });
}

LearningRate linear_decay(double lr, std::int64_t steps, const DecayOptions& options) {
  constexpr std::string_view caller = "linear_decay";
  return decaying(caller, lr, span_after(caller, options.warmup_steps, steps), options,
                  [](const auto& time) { return 1 - minimum(time, 1.0); });
}

}  // namespace pullback::optim
