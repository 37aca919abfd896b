#pragma once

#include <cstdint>
#include <vector>

#include "pullback/core/tensor.h"

namespace pullback::detail {

// The sum of a floating tensor from each step of a loop. It stays slices while all its terms are,
// and merges them now and then, so that it never holds many more than are distinct.
class StepSum {
 public:
  explicit StepSum(const Tensor& start);

  void add(const Tensor& term);
  Tensor take();

 private:
  void add_dense(const Tensor& term);
  void merge();

  Tensor dense_;
  bool has_dense_ = false;
  std::vector<TensorSlices> slices_;
  std::int64_t held_ = 0;
  std::int64_t merged_ = 0;
};

}  // namespace pullback::detail
