// Chooses how to sum a correlation, and brings it to a form that the way chosen can take.
#include "pullback/ops/products/correlation/sums.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "pullback/core/function_ref.h"
#include "pullback/core/simd/clones.h"
#include "pullback/ops/products/correlation/direct.h"
#include "pullback/ops/products/correlation/transformed.h"

namespace pullback::detail {
namespace {

template <class T>
std::span<T> elements(const Tensor& contiguous) {
  return {contiguous.mutable_data<T>(), static_cast<std::size_t>(contiguous.size())};
}

// f of each element of a contiguous tensor, as float64.
template <class T, class F>
Tensor mapped(const Tensor& x, const F& f) {
  Tensor y = Tensor::empty(DType::float64, x.dims());
  std::ranges::transform(elements<T>(x), y.mutable_data<double>(), f);
  return y;
}

Tensor range_along(const Tensor& x, int axis, std::int64_t first, std::int64_t end) {
  Dims dims = x.dims();
  dims[axis] = end - first;
  return x.view(std::move(dims), x.strides(), first * x.stride(axis));
}

Tensor with_last(const Tensor& x, int axis) {
  Dims dims = x.dims();
  Dims strides = x.strides();
  std::swap(dims[axis], dims.back());
  std::swap(strides[axis], strides.back());
  return x.view(std::move(dims), std::move(strides));
}

Tensor flipped_from(const Tensor& x, int first_axis) {
  Dims strides = x.strides();
  std::int64_t start = 0;
  for (int axis = first_axis; axis < x.rank(); ++axis) {
    start += (x.dim(axis) - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return x.view(x.dims(), std::move(strides), start);
}

Tensor with_adjacent_columns(const Tensor& x) {
  return x.stride(-1) == 1 || x.dim(-1) == 1 ? x : x.copy();
}

void clear(const Tensor& y) {
  y.assign(Tensor::zeros(y.dtype(), {}).view(y.dims(), Dims(y.rank())));
}

// Runs `kernel` with `axis` last.
void run_along(Correlation sums, int axis, FunctionRef<void(const Correlation&)> kernel) {
  Tensor target;
  if (axis != sums.rank() - 1) {
    target = with_last(sums.y, axis);
    sums.y = Tensor::empty(target.dtype(), target.dims());
    sums.a = with_last(sums.a, axis);
    sums.v = with_last(sums.v, axis);
    std::swap(sums.offsets[axis], sums.offsets.back());
  }
  sums.a = with_adjacent_columns(sums.a);
  sums.v = with_adjacent_columns(sums.v);
  kernel(sums);
  if (target.defined()) {
    target.assign(sums.y);
  }
}

// The last axis, unless its score is below `enough` and another's is far higher.
int best_axis(const Correlation& sums, std::int64_t enough, FunctionRef<std::int64_t(int)> score) {
  int best = sums.rank() - 1;
  for (int axis = best - 1; axis >= sums.members && score(best) < enough; --axis) {
    best = score(axis) >= 2 * score(best) ? axis : best;
  }
  return best;
}

void run_direct(const Correlation& sums, bool zero_wins) {
  const int axis = best_axis(sums, 8, [&](int i) { return std::max(sums.y.dim(i), sums.taps(i)); });
  run_along(sums, axis, [zero_wins](const Correlation& own) { sum_directly(own, zero_wins); });
}

// A transform costs more than a sum along an axis with one output or one tap, so where this holds
// some axis has more of both.
bool transforms_pay(const Correlation& sums, int repeats = 1) {
  const double direct = direct_cost(sums);
  return direct > least_transformed_cost && direct > repeats * transformed_cost(sums);
}

// The slices of a contiguous tensor from the first to the last that is not all zeros.
std::pair<std::int64_t, std::int64_t> support(const Tensor& x, int axis) {
  const std::int64_t inner = element_count(Dims(x.dims().begin() + axis + 1, x.dims().end()));
  const auto is_zero = [&](std::int64_t i) {
    for (std::int64_t start = i * inner; start < x.size(); start += x.dim(axis) * inner) {
      const double* run = x.data<double>() + start;
      if (std::any_of(run, run + inner, [](double each) { return each != 0; })) {
        return false;
      }
    }
    return true;
  };
  std::int64_t first = 0;
  std::int64_t end = x.dim(axis);
  while (first < end && is_zero(first)) {
    ++first;
  }
  while (first < end && is_zero(end - 1)) {
    --end;
  }
  return {first, end};
}

// Without the zeros around the operands, and the outputs that only those reach, which it clears.
Correlation trimmed(const Correlation& whole) {
  Correlation sums = whole;
  for (int axis = sums.members; axis < sums.rank() && sums.y.size() > 0; ++axis) {
    const auto [a_first, a_end] = support(whole.a, axis);
    const auto [v_first, v_end] = support(whole.v, axis);
    const std::int64_t offset = sums.offsets[axis];
    const std::int64_t first = std::max<std::int64_t>(a_first - offset - (v_end - 1), 0);
    const std::int64_t end = std::min(a_end - offset - v_first, sums.y.dim(axis));
    const bool is_empty = first >= end || a_first == a_end || v_first == v_end;
    sums.y = is_empty ? range_along(sums.y, axis, 0, 0) : range_along(sums.y, axis, first, end);
    sums.a = range_along(sums.a, axis, a_first, a_end);
    sums.v = range_along(sums.v, axis, v_first, v_end);
    sums.offsets[axis] += first + v_first - a_first;
  }
  if (sums.y.size() < whole.y.size()) {
    clear(whole.y);
  }
  return sums;
}

void sum_finite(const Correlation& whole, Finish finish) {
  const Correlation sums = trimmed(whole);
  if (sums.y.size() == 0) {
    return;
  }
  if (!transforms_pay(sums)) {
    run_direct(sums, false);
    return;
  }
  const int axis = best_axis(sums, 8, [&](int i) { return std::min(sums.y.dim(i), sums.taps(i)); });
  run_along(sums, axis, [finish](const Correlation& own) { sum_by_transforms(own, finish); });
}

// The same correlation of other operands, in a new float64 tensor.
Tensor sums_of(Correlation sums, Tensor a, Tensor v, Summation summation = Summation::accurate) {
  sums.a = std::move(a);
  sums.v = std::move(v);
  sums.y = Tensor::empty(DType::float64, sums.y.dims());
  sum_terms(sums, summation, false);
  return sums.y;
}

// Adds the terms that are not finite because of `a`, or else because of `v`. Their sum is infinite
// if they all are so with one sign, which shows when they are counted with their signs and without.
void add_non_finite(const Correlation& sums, bool of_a, bool zero_wins) {
  const auto count = [&](const auto& own, const auto& other) {
    return of_a ? sums_of(sums, mapped<double>(sums.a, own), mapped<double>(sums.v, other))
                : sums_of(sums, mapped<double>(sums.a, other), mapped<double>(sums.v, own));
  };
  const auto sign = [](double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; };
  const Tensor terms = count([](double x) { return std::isfinite(x) ? 0.0 : 1.0; },
                             [zero_wins](double x) { return zero_wins && x == 0 ? 0.0 : 1.0; });
  const Tensor signs = count([sign](double x) { return std::isinf(x) ? sign(x) : 0.0; }, sign);
  using Limits = std::numeric_limits<double>;
  for (std::int64_t k = 0; k < terms.size(); ++k) {
    if (const double net = signs.data<double>()[k]; terms.data<double>()[k] > 0) {
      sums.y.mutable_data<double>()[k] +=
          std::abs(net) == terms.data<double>()[k] ? net * Limits::infinity() : Limits::quiet_NaN();
    }
  }
}

PULLBACK_SIMD_CLONES bool is_finite(const Tensor& x) {
  const auto* first = x.data<double>();
  const std::int64_t size = x.size();
  std::int64_t others = 0;
#pragma omp simd reduction(+ : others)
  for (std::int64_t i = 0; i < size; ++i) {
    others += first[i] * 0 == 0 ? 0 : 1;
  }
  return others == 0;
}

// Infinite unless all are whole numbers.
double norm_if_whole(const Tensor& x) {
  double squares = 0;
  for (const double each : elements<double>(x)) {
    if (!(std::abs(each) < 0x1p53) ||
        each != static_cast<double>(static_cast<std::int64_t>(each))) {
      return std::numeric_limits<double>::infinity();
    }
    squares += each * each;
  }
  return std::sqrt(squares);
}

void sum_floats(const Correlation& sums, Summation summation, bool zero_wins) {
  const bool finite[] = {is_finite(sums.a), is_finite(sums.v)};
  if (finite[0] && finite[1]) {
    const double v_norm = norm_if_whole(sums.v);
    const bool is_exact =
        std::isfinite(v_norm) && v_norm * norm_if_whole(sums.a) <= std::ldexp(1.0, exact_bits);
    const Finish inexact = summation == Summation::accurate ? Finish::sum_small : Finish::none;
    sum_finite(sums, is_exact ? Finish::round : inexact);
    return;
  }
  const auto or_zero = [](double x) { return std::isfinite(x) ? x : 0; };
  sums.y.assign(
      sums_of(sums, mapped<double>(sums.a, or_zero), mapped<double>(sums.v, or_zero), summation));
  for (const int operand : {0, 1}) {
    if (!finite[operand]) {
      add_non_finite(sums, operand == 0, zero_wins);
    }
  }
}

std::uint64_t magnitude(std::int64_t x) { return x < 0 ? 0 - static_cast<std::uint64_t>(x) : x; }

int bits_in(const Tensor& x) {
  std::uint64_t all = 1;
  for (const std::int64_t each : elements<std::int64_t>(x)) {
    all |= magnitude(each);
  }
  return static_cast<int>(std::bit_width(all));
}

// `count` bits of each magnitude from bit `first` on, with its sign.
Tensor digits_of(const Tensor& x, int first, int count) {
  return mapped<std::int64_t>(x, [=](std::int64_t each) {
    const auto digit = static_cast<double>(magnitude(each) >> first & ((1ULL << count) - 1));
    return each < 0 ? -digit : digit;
  });
}

// Long multiplication, in digits so short that their transforms round to the exact sums.
void sum_integers(const Correlation& sums) {
  const double sizes = static_cast<double>(sums.a.size()) * static_cast<double>(sums.v.size());
  const int room = exact_bits - static_cast<int>(std::ceil(std::log2(sizes) / 2));
  const int a_bits = bits_in(sums.a);
  const int v_bits = bits_in(sums.v);
  const int v_step = std::min(v_bits, std::max(room / 2, room - a_bits));
  const int a_step = room - v_step;
  if (room < 2 ||
      !transforms_pay(sums, ((a_bits - 1) / a_step + 1) * ((v_bits - 1) / v_step + 1))) {
    run_direct(sums, false);
    return;
  }
  clear(sums.y);
  for (int i = 0; i < a_bits; i += a_step) {
    const Tensor a = digits_of(sums.a, i, a_step);
    for (int j = 0; j < v_bits && i + j < 64; j += v_step) {
      const Tensor part = sums_of(sums, a, digits_of(sums.v, j, v_step));
      for (std::int64_t k = 0; k < part.size(); ++k) {
        sums.y.mutable_data<std::int64_t>()[k] += static_cast<std::int64_t>(part.data<double>()[k])
                                                  << (i + j);
      }
    }
  }
}

}  // namespace

void sum_terms(Correlation sums, Summation summation, bool zero_wins) {
  if (sums.y.size() == 0 || sums.a.size() == 0 || sums.v.size() == 0) {
    clear(sums.y);
    return;
  }
  // The kernels slide the smaller operand along the larger.
  if (sums.v.size() > 2 * sums.a.size()) {
    for (int axis = sums.members; axis < sums.rank(); ++axis) {
      sums.offsets[axis] += sums.v.dim(axis) - sums.a.dim(axis);
    }
    sums.a = std::exchange(sums.v, flipped_from(sums.a, sums.members));
    sums.a = flipped_from(sums.a, sums.members);
  }
  // Members that share `v` are an axis with one tap.
  while (sums.members > 0 && sums.v.stride(sums.members - 1) == 0) {
    sums.v = range_along(sums.v, --sums.members, 0, 1);
  }
  if (summation == Summation::direct || !transforms_pay(sums)) {
    run_direct(sums, zero_wins);
    return;
  }
  sums.a = sums.a.contiguous();
  sums.v = sums.v.contiguous();
  if (is_floating(sums.y.dtype())) {
    sum_floats(sums, summation, zero_wins);
  } else {
    sum_integers(sums);
  }
}

}  // namespace pullback::detail
