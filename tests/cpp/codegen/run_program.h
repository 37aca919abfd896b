// Compiles small scalar programs and runs them on vectors of any length.
#pragma once

#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <vector>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/ir/scalar.h"

namespace pullback::testing {

inline constexpr std::array lane_counts{1, 2, 4, 8, 16};

using Formula = std::function<Scalar(Scalar, Scalar)>;

// formula(x[i], y[i]) for each i, through ports that are deliberately misaligned.
template <class Result, class T>
std::vector<Result> run_formula(const Formula& formula, const std::vector<T>& x,
                                const std::vector<T>& y, detail::KernelOptions options) {
  ScalarProgram program;
  const Scalar a = program.load(program.add_port({dtype_of<T>()}));
  const Scalar b = program.load(program.add_port({dtype_of<T>()}));
  program.store(program.add_port({dtype_of<Result>()}), 0,
                convert(formula(a, b), dtype_of<Result>()));

  const std::size_t packs = (x.size() + options.lanes - 1) / options.lanes;
  const std::size_t stride = 8 * packs * options.lanes;
  std::vector<char> memory(1 + 3 * stride);
  char* const start = memory.data() + 1;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const T pair[] = {x[i], y[i]};
    std::memcpy(start + i * sizeof(T), &pair[0], sizeof(T));
    std::memcpy(start + stride + i * sizeof(T), &pair[1], sizeof(T));
  }
  void* const ports[] = {start, start + stride, start + 2 * stride};
  detail::compile_kernel(program, options).run(ports, static_cast<std::int64_t>(packs));

  std::vector<Result> results(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) {
    Result result{};
    std::memcpy(&result, start + 2 * stride + i * sizeof(Result), sizeof(Result));
    results[i] = result;
  }
  return results;
}

// Equal, zeros' signs included, or both NaN.
template <class T>
bool identical(T a, T b) {
  return a == b ? std::signbit(a) == std::signbit(b) : std::isnan(a) && std::isnan(b);
}

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_same_v<T, bool>) {
    return {false, true};
  } else if constexpr (std::is_integral_v<T>) {
    return {0, 1, -1, 2, -2, 7, -7, 31, 32, 63, 64, Limits::max(), Limits::min()};
  } else {
    std::vector<T> values{0,
                          0.25,
                          0.5,
                          1,
                          1.5,
                          2,
                          2.5,
                          3,
                          10,
                          0x1p31,
                          0x1p64,
                          1e30,
                          Limits::min(),
                          Limits::denorm_min(),
                          Limits::max(),
                          Limits::infinity()};
    for (const T value : std::vector(values)) {
      values.push_back(-value);
    }
    values.push_back(Limits::quiet_NaN());
    return values;
  }
}

// Every pair of special values.
template <class T>
std::pair<std::vector<T>, std::vector<T>> special_pairs() {
  std::pair<std::vector<T>, std::vector<T>> pairs;
  for (const T x : special_values<T>()) {
    for (const T y : special_values<T>()) {
      pairs.first.push_back(x);
      pairs.second.push_back(y);
    }
  }
  return pairs;
}

}  // namespace pullback::testing
