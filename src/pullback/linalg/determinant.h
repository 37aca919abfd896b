#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

// It is differentiated as the polynomial that it is: at singular matrices too, and to any order.
Array det(const Array& a);

struct SlogdetResult {
  Array sign;       // Of modulus 1, or 0 for a singular matrix.
  Array logabsdet;  // -inf for a singular matrix, where its derivative is not finite.
};

SlogdetResult slogdet(const Array& a);

}  // namespace pullback::linalg
