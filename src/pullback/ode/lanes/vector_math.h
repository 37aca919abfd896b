// The stepper's arithmetic on whole vectors, in the CPU's SIMD registers. Nothing is fused or
// reordered, so a member's result depends on neither its lane nor the width.
#pragma once

#include <vector>

#include "pullback/core/simd/clones.h"
#include "pullback/ode/lanes/rows.h"

namespace pullback::detail::integration {

inline constexpr int max_stages = 16;

// A sum over some vectors of a stack, which holds them one after another.
struct Combination {
  Combination() = default;
  explicit Combination(const std::vector<double>& coefficients);

  // A weight of zero adds no term.
  void add(int vector, double weight) {
    if (weight != 0) {
      vectors[count] = vector;
      weights[count++] = weight;
    }
  }

  int count = 0;
  int vectors[max_stages];
  double weights[max_stages];
};

// The same, with weights that differ from lane to lane.
struct LaneCombination {
  int count = 0;
  int vectors[max_stages];
  PerLane weights[max_stages];
};

// out = base + scale * (the sum), over `size` numbers. `base` may be `out`, or null for zero.
void combine(double* out, const double* base, const PerLane& scale, const Combination& sum,
             const double* stack, Index size);
// The same for the first `count` numbers alone.
void combine(double* out, const double* base, const PerLane& scale, const LaneCombination& sum,
             const double* stack, Index size, Index count);

// The transpose of scale * (the sum): each of its vectors gains x times the scale and its weight.
void distribute(double* stack, const PerLane& scale, const LaneCombination& sum, const double* x,
                Index size);

// out += factor * x.
void add_scaled(double* out, double factor, const double* x, Index size);

void copy_numbers(double* out, const double* x, Index size);

// Both leave the other lanes of `out` as they are.
void copy_lanes(double* out, const double* x, Index rows, int width, Mask lanes);
void add_lanes(double* out, const double* x, Index rows, int width, Mask lanes);

// x = -x, or zero where that is not finite.
void negate_finite(double* x, Index size);

bool has_nan(const double* x, Index size);
// Whether some element other than zero is smaller than `limit`.
bool has_tiny(const double* x, double limit, Index size);

// Raises each peak to |x|, if that is finite. Returns whether some |x| is not within its limit.
bool raise_peaks(double* peaks, const double* x, const double* limits, Index size);

// What an element may err by: floor + relative * max(|before|, |after|, peak).
struct Tolerances {
  const double* floor;
  const double* relative;
  const double* peak;
  const double* before;
  const double* after;
  Index first_peak;  // The elements before this one go without theirs.
};

// The square of each error's ratio to the tolerance, or NaN unless `after` is finite.
void square_ratios(double* squares, const double* errors, const Tolerances& tolerances, Index size);

}  // namespace pullback::detail::integration
