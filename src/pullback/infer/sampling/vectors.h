// The vectors of a chain, which are too short and too many to be tensors.
#pragma once

#include <array>
#include <numeric>
#include <vector>

namespace pullback::infer::detail {

using Vector = std::vector<double>;

// Separate sums let the compiler use vectors, and hide the latency of an addition.
inline double dot(const Vector& a, const Vector& b) {
  std::array<double, 8> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (std::size_t k = 0; k < sums.size(); ++k) {
      sums[k] += a[i + k] * b[i + k];
    }
  }
  return std::inner_product(a.data() + i, a.data() + a.size(), b.data() + i,
                            std::reduce(sums.begin(), sums.end()));
}

inline void add_to(Vector& x, double factor, const Vector& change) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] += factor * change[i];
  }
}

}  // namespace pullback::infer::detail
