// An optimiser is a recurrence on one element. This turns it into a vectorised loop, and into
// operations on arrays.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "pullback/core/simd/lanes.h"
#include "pullback/optim/optimizer.h"

namespace pullback::detail {

inline constexpr int max_moments = 2;

// Consecutive elements of a parameter, then of each of its moments; and of its gradient.
struct UpdateRun {
  std::array<void*, 1 + max_moments> state{};
  const void* gradient = nullptr;
  std::int64_t count = 0;
};

using UpdateKernel = std::function<void(const UpdateRun&)>;
// `step` counts from 1, as the published recurrences do.
using UpdateKernels = std::function<UpdateKernel(DType dtype, double lr, std::int64_t step)>;

struct Recurrence {
  UpdateKernels kernels;
  // From a parameter and its moments to the next. `lr` and `step` are weak scalars.
  std::function<Arrays(Arrays state, const Array& gradient, const Array& lr, const Array& step)>
      on_arrays;
};

struct UpdateRule {
  std::string name;
  optim::LearningRate lr = 0.0;
  // Each starts at zero. If the rule squares the gradient, the last one holds the squares.
  std::vector<std::string> moments;
  bool squares_gradient = false;
  // Above this rate, the result of a step is checked for overflow.
  double largest_safe_lr = 1e6;
  // Whether to leave alone the slices that a gradient does not store.
  bool lazy = false;
  // Whether a zero gradient changes nothing, so that the lazy step is the dense one.
  bool rests_at_zero = false;
  Recurrence recurrence;
};

#ifdef __x86_64__
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] auto run_with_avx2(const Loop& loop) {
  return loop();
}
#endif

// Runs `loop`, compiled for this CPU's vectors. Without FMA, every CPU gives the same bits.
template <class Loop>
auto run_vectorised(const Loop& loop) {
#ifdef __x86_64__
  if (has_wide_lanes()) {
    return run_with_avx2(loop);
  }
#endif
  return loop();
}

// `update` is a copy, so that the compiler knows that no store changes its coefficients.
template <class T, class Update, class... Moments>
void update_elements(Update update, std::int64_t count, T* x, const T* g, Moments*... moments) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    update(x[i], g[i], moments[i]...);
  }
}

template <class T, class Update>
void update_run(const Update& update, const UpdateRun& run) {
  const auto state = [&run](int index) { return static_cast<T*>(run.state[index]); };
  const T* gradient = static_cast<const T*>(run.gradient);
  if constexpr (std::is_invocable_v<Update, T&, T>) {
    update_elements(update, run.count, state(0), gradient);
  } else if constexpr (std::is_invocable_v<Update, T&, T, T&>) {
    update_elements(update, run.count, state(0), gradient, state(1));
  } else {
    update_elements(update, run.count, state(0), gradient, state(1), state(2));
  }
}

template <class Update>
Arrays update_arrays(const Update& update, Arrays state, const Array& gradient) {
  if constexpr (std::is_invocable_v<Update, Array&, Array>) {
    update(state[0], gradient);
  } else if constexpr (std::is_invocable_v<Update, Array&, Array, Array&>) {
    update(state[0], gradient, state[1]);
  } else {
    update(state[0], gradient, state[1], state[2]);
  }
  return state;
}

// `at(T lr, step)` returns that step's update of one element: (T& x, T g, T& moment...). T is
// float, double or Array.
template <class At>
Recurrence recurrence_of(At at) {
  const auto kernels = [at](DType dtype, double lr, std::int64_t step) {
    return dispatch_floating(dtype, [&]<class T>(T) -> UpdateKernel {
      return [update = at(static_cast<T>(lr), step)](const UpdateRun& run) {
        run_vectorised([&] { update_run<T>(update, run); });
      };
    });
  };
  return {kernels, [at](Arrays state, const Array& gradient, const Array& lr, const Array& step) {
            return update_arrays(at(lr, step), std::move(state), gradient);
          }};
}

}  // namespace pullback::detail
