// The outermost eigenvalues of a linear map that is known only by its action, by Arnoldi's method.
#pragma once

#include <complex>
#include <vector>

#include "pullback/core/function_ref.h"

namespace pullback::detail::integration {

struct RitzValue {
  std::complex<double> value;
  // It is an eigenvalue of a map that is this close to the true one.
  double residual = 0;
};

class Arnoldi {
 public:
  using Vector = std::vector<double>;

  // `start` must not be zero.
  explicit Arnoldi(Vector start);

  // Grows the Krylov space to this dimension, unless it closes before. `map` works in place.
  void extend(std::size_t dimension, FunctionRef<void(Vector&)> map);
  // None if the map has given numbers that are not finite.
  [[nodiscard]] std::vector<RitzValue> values() const;

 private:
  std::vector<Vector> basis_;
  std::vector<Vector> columns_;  // Of the Hessenberg matrix, down to the subdiagonal.
};

}  // namespace pullback::detail::integration
