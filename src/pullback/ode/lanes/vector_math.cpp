#include "pullback/ode/lanes/vector_math.h"

#include <cmath>

#include "pullback/ode/lanes/packs.h"

namespace pullback::detail::integration {
namespace {

// The numbers that go with the elements of a vector from `at` on.
template <class T>
[[gnu::always_inline]] inline T for_elements(const PerLane& numbers, Index at) {
  return LanePack<T>{}.load(numbers.values + (at & (max_width - 1)));
}
template <class T>
[[gnu::always_inline]] inline double for_elements(double number, Index /*at*/) {
  return number;
}

// Several packs in a row, whose sums do not wait for each other.
template <class T, int Count>
struct Run : LanePack<T> {};

// Generated code stores a short vector number by number, and a wider load of those would wait for
// them all to reach the cache. So up to this many are read in the same way.
constexpr int most_singles = 7;

// Calls `work(Run<double, size>)`, if that many are read singly.
template <int Count = 1, class Work>
[[gnu::always_inline]] inline bool as_singles(Index size, const Work& work) {
  if (Count == 1 && size > most_singles) {
    return false;
  }
  if (size == Count) {
    work(Run<double, Count>{});
  } else if constexpr (Count < most_singles) {
    as_singles<Count + 1>(size, work);
  }
  return true;
}

// Calls `work(i)` for each element.
template <class Work>
[[gnu::always_inline]] inline bool for_each_single(Index size, const Work& work) {
  return as_singles(size, [&]<int Count>(Run<double, Count>) {
#pragma GCC unroll 8
    for (Index i = 0; i < Count; ++i) {
      work(i);
    }
  });
}

// Calls `work(run, first)` to cover `size` elements.
template <class Work>
[[gnu::always_inline]] inline void for_each_run(Index size, const Work& work) {
  if (as_singles(size, [&](auto run) { work(run, 0); })) {
    return;
  }
  Index i = 0;
  for (; i + 16 <= size; i += 16) {
    work(Run<Quad, 4>{}, i);
  }
  for (; i + 4 <= size; i += 4) {
    work(Run<Quad, 1>{}, i);
  }
  if (i + 2 <= size) {
    work(Run<double, 2>{}, i);
    i += 2;
  }
  if (i < size) {
    work(Run<double, 1>{}, i);
  }
}

template <class Sum>
[[gnu::always_inline]] inline void combine_any(double* out, const double* base,
                                               const PerLane& scale, const Sum& sum,
                                               const double* stack, Index size, Index count) {
  for_each_run(count, [&]<class T, int Count>(Run<T, Count> pack, Index first) {
    T totals[Count] = {};
    for (int term = 0; term < sum.count; ++term) {
      const double* vector = stack + sum.vectors[term] * size + first;
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) {
        totals[i] += for_elements<T>(sum.weights[term], first + i * pack.lanes) *
                     pack.load(vector + i * pack.lanes);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      const Index at = first + i * pack.lanes;
      const T start = base != nullptr ? pack.load(base + at) : T{};
      pack.store(out + at, start + for_elements<T>(scale, at) * totals[i]);
    }
  });
}

PULLBACK_FLAT_CLONES void combine_wide(double* out, const double* base, const PerLane& scale,
                                       const Combination& sum, const double* stack, Index size) {
  combine_any(out, base, scale, sum, stack, size, size);
}

PULLBACK_FLAT_CLONES void combine_lanes_wide(double* out, const double* base, const PerLane& scale,
                                             const LaneCombination& sum, const double* stack,
                                             Index size, Index count) {
  combine_any(out, base, scale, sum, stack, size, count);
}

PULLBACK_FLAT_CLONES void distribute_wide(double* stack, const PerLane& scale,
                                          const LaneCombination& sum, const double* x, Index size) {
  for_each_run(size, [&]<class T, int Count>(Run<T, Count> pack, Index first) {
    T scaled[Count];
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      scaled[i] =
          for_elements<T>(scale, first + i * pack.lanes) * pack.load(x + first + i * pack.lanes);
    }
    for (int term = 0; term < sum.count; ++term) {
      double* vector = stack + sum.vectors[term] * size;
#pragma GCC unroll 8
      for (int i = 0; i < Count; ++i) {
        const Index at = first + i * pack.lanes;
        pack.store(vector + at,
                   pack.load(vector + at) + for_elements<T>(sum.weights[term], at) * scaled[i]);
      }
    }
  });
}

PULLBACK_SIMD_CLONES void add_scaled_wide(double* out, double factor, const double* x, Index size) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    out[i] += factor * x[i];
  }
}

PULLBACK_SIMD_CLONES void negate_finite_wide(double* x, Index size) {
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    x[i] = 0 * x[i] == 0 ? -x[i] : 0;
  }
}

// Sets `out` to change(out, x) in some lanes.
template <class Change>
void change_lanes(double* out, const double* x, Index rows, int width, Mask lanes,
                  const Change& change) {
  for_each_pack(width, [=](auto pack) {
    const auto is_chosen = pack.is_in(lanes);
    for (Index at = 0; at < rows * width; at += width) {
      const auto old = pack.load(out + at);
      pack.store(out + at, is_chosen ? change(old, pack.load(x + at)) : old);
    }
  });
}

// A sum of magnitudes is NaN only if one of them is.
PULLBACK_FLAT_CLONES bool has_nan_wide(const double* x, Index size) {
  Quad quads = {};
  double rest = 0;
  for_each_run(size, [&]<class T, int Count>(Run<T, Count> pack, Index first) {
    T sum = {};
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      sum += magnitude(pack.load(x + first + i * pack.lanes));
    }
    if constexpr (LanePack<T>::is_quad) {
      quads += sum;
    } else {
      rest += sum;
    }
  });
  return std::isnan(rest + (quads[0] + quads[1]) + (quads[2] + quads[3]));
}

PULLBACK_SIMD_CLONES bool has_tiny_wide(const double* x, double limit, Index size) {
  std::int64_t found = 0;
#pragma omp simd reduction(| : found)
  for (Index i = 0; i < size; ++i) {
    found |= (x[i] != 0) & (std::fabs(x[i]) < limit);
  }
  return found != 0;
}

// Returns whether |x| is beyond its limit.
[[gnu::always_inline]] inline bool raise_peak(double& peak, double x, double limit) {
  const double magnitude = std::fabs(x);
  const double finite = magnitude + 0 * magnitude;
  peak = finite > peak ? finite : peak;
  return !(finite <= limit);
}

PULLBACK_SIMD_CLONES bool raise_peaks_wide(double* peaks, const double* x, const double* limits,
                                           Index size) {
  std::int64_t beyond = 0;
#pragma omp simd reduction(| : beyond)
  for (Index i = 0; i < size; ++i) {
    beyond |= raise_peak(peaks[i], x[i], limits[i]) ? 1 : 0;
  }
  return beyond != 0;
}

[[gnu::always_inline]] inline double square_ratio(const double* errors,
                                                  const Tolerances& tolerances, Index i) {
  const double before = std::fabs(tolerances.before[i]);
  const double after = std::fabs(tolerances.after[i]);
  const double peak = tolerances.peak[i];
  const double ends = before > after ? before : after;
  const double magnitude = ((i >= tolerances.first_peak) & (peak > ends)) != 0 ? peak : ends;
  const double ratio = errors[i] / (tolerances.floor[i] + tolerances.relative[i] * magnitude);
  return ratio * ratio + 0 * after;
}

PULLBACK_SIMD_CLONES void square_ratios_wide(double* squares, const double* errors,
                                             const Tolerances& given, Index size) {
  const Tolerances tolerances = given;  // No store can change a copy.
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    squares[i] = square_ratio(errors, tolerances, i);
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

void combine(double* out, const double* base, const PerLane& scale, const LaneCombination& sum,
             const double* stack, Index size, Index count) {
  combine_lanes_wide(out, base, scale, sum, stack, size, count);
}

void distribute(double* stack, const PerLane& scale, const LaneCombination& sum, const double* x,
                Index size) {
  distribute_wide(stack, scale, sum, x, size);
}

void add_scaled(double* out, double factor, const double* x, Index size) {
  if (!for_each_single(size, [=](Index i) { out[i] += factor * x[i]; })) {
    add_scaled_wide(out, factor, x, size);
  }
}

void copy_numbers(double* out, const double* x, Index size) {
  if (!for_each_single(size, [=](Index i) { out[i] = x[i]; })) {
    std::memcpy(out, x, size * sizeof(double));
  }
}

void copy_lanes(double* out, const double* x, Index rows, int width, Mask lanes) {
  if (lanes + 1 == only(width)) {
    copy_numbers(out, x, rows * width);
  } else if (lanes != 0) {
    change_lanes(out, x, rows, width, lanes, [](auto /*old*/, auto given) { return given; });
  }
}

void add_lanes(double* out, const double* x, Index rows, int width, Mask lanes) {
  if (lanes + 1 == only(width)) {
    add_scaled(out, 1, x, rows * width);
  } else if (lanes != 0) {
    change_lanes(out, x, rows, width, lanes, [](auto old, auto given) { return old + given; });
  }
}

void negate_finite(double* x, Index size) { negate_finite_wide(x, size); }

bool has_nan(const double* x, Index size) {
  bool found = false;
  return for_each_single(size, [&](Index i) { found |= is_nan(x[i]); }) ? found
                                                                        : has_nan_wide(x, size);
}

bool has_tiny(const double* x, double limit, Index size) { return has_tiny_wide(x, limit, size); }

bool raise_peaks(double* peaks, const double* x, const double* limits, Index size) {
  bool beyond = false;
  const auto raise = [&](Index i) { beyond |= raise_peak(peaks[i], x[i], limits[i]); };
  return for_each_single(size, raise) ? beyond : raise_peaks_wide(peaks, x, limits, size);
}

void square_ratios(double* squares, const double* errors, const Tolerances& tolerances,
                   Index size) {
  if (!for_each_single(size, [&](Index i) { squares[i] = square_ratio(errors, tolerances, i); })) {
    square_ratios_wide(squares, errors, tolerances, size);
  }
}

}  // namespace pullback::detail::integration
