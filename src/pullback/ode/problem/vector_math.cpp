#include "pullback/ode/problem/vector_math.h"

#include <cmath>
#include <type_traits>

namespace pullback::detail::integration {
namespace {

using Quad [[gnu::vector_size(32)]] = double;

// `combine` for the `Count` values of T that begin at element `first`.
template <class T, int Count>
[[gnu::always_inline]] inline void combine_at(Index first, double* out, const double* base,
                                              const PerLane& scale, const Combination& sum,
                                              const double* stack, Index size) {
  constexpr int step = std::is_same_v<T, Quad> ? 4 : 1;
  T totals[Count] = {};
  for (int term = 0; term < sum.count; ++term) {
    const double* vector = stack + sum.vectors[term] * size + first;
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) {
      T value;
      std::memcpy(&value, vector + i * step, sizeof(T));
      totals[i] += sum.weights[term] * value;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) {
    const Index at = first + i * step;
    T factor;
    T start = {};
    std::memcpy(&factor, scale.values + (at & (max_width - 1)), sizeof(T));
    if (base != nullptr) {
      std::memcpy(&start, base + at, sizeof(T));
    }
    start += factor * totals[i];
    std::memcpy(out + at, &start, sizeof(T));
  }
}

PULLBACK_SIMD_CLONES void combine_wide(double* out, const double* base, const PerLane& scale,
                                       const Combination& sum, const double* stack, Index size) {
  Index i = 0;
  for (; i + 16 <= size; i += 16) {
    combine_at<Quad, 4>(i, out, base, scale, sum, stack, size);
  }
  if (i + 8 <= size) {
    combine_at<Quad, 2>(i, out, base, scale, sum, stack, size);
    i += 8;
  }
  if (i + 4 <= size) {
    combine_at<Quad, 1>(i, out, base, scale, sum, stack, size);
    i += 4;
  }
  if (i + 2 <= size) {
    combine_at<double, 2>(i, out, base, scale, sum, stack, size);
    i += 2;
  }
  if (i < size) {
    combine_at<double, 1>(i, out, base, scale, sum, stack, size);
  }
}

PULLBACK_SIMD_CLONES void distribute_wide(double* stack, const Combination& sum, const double* x,
                                          Index size) {
  for (int term = 0; term < sum.count; ++term) {
    double* out = stack + sum.vectors[term] * size;
    const double factor = sum.weights[term];
#pragma omp simd
    for (Index i = 0; i < size; ++i) {
      out[i] += factor * x[i];
    }
  }
}

PULLBACK_SIMD_CLONES bool has_nan_wide(const double* x, Index size) {
  std::int64_t found = 0;
#pragma omp simd reduction(| : found)
  for (Index i = 0; i < size; ++i) {
    found |= x[i] != x[i] ? -1 : 0;  // NOLINT(misc-redundant-expression)
  }
  return found != 0;
}

PULLBACK_SIMD_CLONES void square_ratios_wide(double* errors, Tolerances tolerances, Index size) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    const double before = std::fabs(tolerances.before[i]);
    const double after = std::fabs(tolerances.after[i]);
    const double ends = before > after ? before : after;
    const double magnitude = tolerances.peak[i] > ends ? tolerances.peak[i] : ends;
    const double ratio = errors[i] / (tolerances.floor[i] + tolerances.relative[i] * magnitude);
    errors[i] = ratio * ratio + 0 * after;
  }
}

}  // namespace

Combination::Combination(const std::vector<double>& coefficients) {
  for (int j = 0; j < static_cast<int>(coefficients.size()); ++j) {
    add(j, coefficients[j]);
  }
}

void combine(double* out, const double* base, const PerLane& scale, const Combination& sum,
             const double* stack, Index size) {
  combine_wide(out, base, scale, sum, stack, size);
}

void distribute(double* stack, const Combination& sum, const double* x, Index size) {
  distribute_wide(stack, sum, x, size);
}

void add_scaled(double* out, double factor, const double* x, Index size) {
  Combination one;
  one.add(0, factor);
  distribute_wide(out, one, x, size);
}

bool has_nan(const double* x, Index size) { return has_nan_wide(x, size); }

void square_ratios(double* errors, const Tolerances& tolerances, Index size) {
  square_ratios_wide(errors, tolerances, size);
}

}  // namespace pullback::detail::integration
