// Refusing the derivatives of a result that do not exist, or that rounding has swamped.
#pragma once

#include "pullback/linalg/failure.h"

namespace pullback::linalg::detail {

// Where a result has no derivative. The marks broadcast to its shape.
struct Hazard {
  Array marks;
  // The position that it receives is a column.
  Complaint complaint;
};

// The matrices `x`. Differentiating them raises if the program reads a marked element. What it
// reads is decided by its slicing and indexing: a cotangent can be zero where the gradient is not.
Array guard_derivatives(const Array& x, const Hazard& hazard);

// The same for any order: a derivative raises if the program reads an element whose entry of
// `orders` is no larger than its own order. There is a complaint for each order from 1, empty if
// that is not checked, and the last stands for all that follow.
Array guard_orders(const Array& x, const Array& orders, std::vector<Complaint> complaints);

}  // namespace pullback::linalg::detail
