// Ready-made learning rates. Each climbs to `lr` in `warmup_steps` equal rises, and then decays.
#pragma once

#include <cstdint>

#include "pullback/optim/optimizer.h"

namespace pullback::optim {

struct DecayOptions {
  std::int64_t warmup_steps = 0;
  double final_lr = 0;
};

// After the warm-up, the distance to `final_lr` shrinks by `factor` in every `steps` steps.
LearningRate exponential_decay(double lr, std::int64_t steps, double factor,
                               const DecayOptions& options = {});

// These reach `final_lr` at step `steps`, which counts the warm-up, and stay there.
LearningRate cosine_decay(double lr, std::int64_t steps, const DecayOptions& options = {});
LearningRate linear_decay(double lr, std::int64_t steps, const DecayOptions& options = {});

// The rates of the same schedules at `step`, from scalars that may all be traced.
struct DecayArrays {
  Array warmup_steps = 0;
  Array final_lr = 0.0;
};

Array exponential_decay_at(const Array& step, const Array& lr, const Array& steps,
                           const Array& factor, const DecayArrays& options = {});
Array cosine_decay_at(const Array& step, const Array& lr, const Array& steps,
                      const DecayArrays& options = {});
Array linear_decay_at(const Array& step, const Array& lr, const Array& steps,
                      const DecayArrays& options = {});

}  // namespace pullback::optim
