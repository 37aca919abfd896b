#pragma once

#include <vector>

#include "pullback/core/tensor.h"
#include "pullback/ir/scalar_program.h"

namespace pullback {

// A small array unrolled into the scalars of a program.
struct ScalarArray {
  TensorType type;
  std::vector<Scalar> elements;  // Row-major.
  Tensor constant = {};          // The numbers, if they are known already, as most sizes are.
};

}  // namespace pullback
