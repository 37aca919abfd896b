// Arrays to test on, and how to compare them.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "pullback/graph/array.h"

namespace pullback::testing {

// Dense and row-major. Floats lie in [0.5, 1.5), and integers in [0, 100).
inline Array sample(const Dims& dims, DType dtype = DType::float64, unsigned seed = 1) {
  const Tensor tensor = Tensor::empty(dtype, dims);
  std::minstd_rand random(seed * 7919);
  dispatch(dtype, [&]<class T>(T) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const double unit = static_cast<double>(random() % 4096) / 4096;
      const double integer = dtype == DType::boolean ? std::round(unit) : 100 * unit;
      tensor.mutable_data<T>()[i] = static_cast<T>(is_floating(dtype) ? 0.5 + unit : integer);
    }
  });
  return Array(tensor);
}

// Whether the types agree, and each number to within `tolerance` times one plus its size.
inline ::testing::AssertionResult close(const Arrays& found, const Arrays& expected,
                                        double tolerance = 0) {
  if (found.size() != expected.size()) {
    return ::testing::AssertionFailure() << found.size() << " arrays, not " << expected.size();
  }
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (found[k].type() != expected[k].type()) {
      return ::testing::AssertionFailure() << "array " << k << " is " << to_text(found[k].type())
                                           << ", not " << to_text(expected[k].type());
    }
    const std::vector<double> a = found[k].to_vector();
    const std::vector<double> b = expected[k].to_vector();
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (!(std::abs(a[i] - b[i]) <= tolerance * (1 + std::abs(b[i])))) {
        return ::testing::AssertionFailure()
               << "element " << i << " of array " << k << ", " << to_text(found[k].type())
               << ", is " << a[i] << ", which is off by " << a[i] - b[i];
      }
    }
  }
  return ::testing::AssertionSuccess();
}

// A few hundred roundings.
inline double rounding(DType dtype) { return dtype == DType::float32 ? 5e-5 : 1e-13; }

}  // namespace pullback::testing
