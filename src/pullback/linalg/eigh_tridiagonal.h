// Some or all of the eigenpairs of a real symmetric tridiagonal matrix, which is never formed: k of
// them and their derivatives take O(n k) memory. They have the derivatives that those of `eigh` do.
#pragma once

#include <cstdint>
#include <variant>

#include "pullback/linalg/spectral.h"

namespace pullback::linalg {

// From `first` to `last`, both included, counting from 0 in ascending order.
struct IndexRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

// Above `lower`, and up to `upper`. Their number depends on the data, and a batch must share it.
struct ValueRange {
  Array lower;
  Array upper;
};

struct TridiagonalOptions {
  // If so, the vectors of the result are undefined.
  bool eigvals_only = false;
  std::variant<std::monostate, IndexRange, ValueRange> select = {};
};

// `d` is the diagonal, of shape (..., n), and `e` the n - 1 elements beside it.
EighResult eigh_tridiagonal(const Array& d, const Array& e, const TridiagonalOptions& options = {});

}  // namespace pullback::linalg
