#include "pullback/optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string_view>

namespace pullback::optim {
namespace {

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
  return [=](std::int64_t step) {
    const auto count = static_cast<double>(step);
    const auto warmup = static_cast<double>(options.warmup_steps);
    // The first step is not wasted at a rate of zero.
    return count < warmup ? lr * (count + 1) / warmup
                          : std::lerp(options.final_lr, lr,
                                      remaining((count - warmup) / static_cast<double>(span)));
  };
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

LearningRate exponential_decay(double lr, std::int64_t steps, double factor,
                               const DecayOptions& options) {
  constexpr std::string_view caller = "exponential_decay";
  if (!(factor > 0 && factor <= 1)) {
    throw ValueError(caller, ": `factor` must be in (0, 1], but is ", factor, ".");
  }
  return decaying(caller, lr, span_after(caller, 0, steps), options,
                  [factor](double time) { return std::pow(factor, time); });
}

LearningRate cosine_decay(double lr, std::int64_t steps, const DecayOptions& options) {
  constexpr std::string_view caller = "cosine_decay";
  return decaying(
      caller, lr, span_after(caller, options.warmup_steps, steps), options,
      [](double time) { return (1 + std::cos(std::numbers::pi * std::min(time, 1.0))) / 2; });
}

LearningRate linear_decay(double lr, std::int64_t steps, const DecayOptions& options) {
  constexpr std::string_view caller = "linear_decay";
  return decaying(caller, lr, span_after(caller, options.warmup_steps, steps), options,
                  [](double time) { return std::max(1 - time, 0.0); });
}

}  // namespace pullback::optim
