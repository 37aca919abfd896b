#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

enum class QrMode : std::uint8_t { reduced, complete };

struct QrResult {
  Array q;  // (..., m, k) with k = min(m, n), or (..., m, m) if complete.
  Array r;  // (..., k, n), or (..., m, n) if complete.
};

// With LAPACK's signs. Raises LinAlgError unless `a` is finite. Past the rank, the columns of q and
// the rows of r have no derivative, and differentiating raises if the program reads one.
QrResult qr(const Array& a, QrMode mode = QrMode::reduced);

}  // namespace pullback::linalg
