#pragma once

#include <string>
#include <vector>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/core/blocks.h"
#include "pullback/runtime/fusion.h"

namespace pullback::detail {

// A fused region as machine code. It has no sizes in it, and of the constants only the literal
// ones.
class FusedKernel {
 public:
  // `escapes` says, by value, which are read outside the region that makes them. `constants` holds
  // the graph's, by value.
  FusedKernel(const Graph& graph, const Region& region, const Flags& escapes,
              const Tensors& constants);

  [[nodiscard]] const ValueIds& inputs() const { return inputs_; }
  [[nodiscard]] const ValueIds& outputs() const { return outputs_; }

  [[nodiscard]] Tensors run(const Tensors& inputs) const;

 private:
  [[nodiscard]] Tensors run_dense(const Tensors& inputs, const Dims& dims, bool keep_terms) const;

  ValueIds inputs_;
  ValueIds outputs_;
  std::vector<DType> dtypes_;
  Flags summed_;
  std::string names_;  // Of the operations that make the outputs.
  Kernel kernel_;
  BlockLoop loop_;
};

}  // namespace pullback::detail
