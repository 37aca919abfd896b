// Finding where a NaN came from. Each new NaN gets the number of its origin as its payload, which
// arithmetic passes on, and only one that reaches a result is reported.
#pragma once

#include "pullback/graph/op.h"

namespace pullback {

// During the scope, a NaN in a result on this thread raises FloatingPointError, which names the
// operation that made it. Inside a transformation or a loop, one that is discarded does no harm.
// Programs run an operation at a time, and so more slowly.
class DebugNans {
 public:
  DebugNans();
  DebugNans(const DebugNans&) = delete;
  DebugNans& operator=(const DebugNans&) = delete;
  ~DebugNans();
};

namespace detail {

bool is_debugging_nans();

// Work that has results of its own. Those of the outermost such work are what the user gets.
class NanBoundary {
 public:
  NanBoundary();
  NanBoundary(const NanBoundary&) = delete;
  NanBoundary& operator=(const NanBoundary&) = delete;
  ~NanBoundary();

  // Under `DebugNans`, these raise if the user would get a NaN.
  void check(const Tensor& result) const;
  void check(const Array& result) const;
  void check(const Cotangent& result) const { check(result.values); }
  template <class T>
  [[nodiscard]] std::vector<T> checked(std::vector<T> results) const {
    for (std::size_t k = 0; is_outermost_ && k < results.size(); ++k) {
      check(results[k]);
    }
    return results;
  }

 private:
  bool is_counted_;
  bool is_outermost_;
};

// `evaluate_op`, with the origin marked in each NaN that it gives.
Tensors evaluate_marking_nans(const Op& op, const Tensors& inputs, const TensorTypes& types,
                              SourceLine line);

}  // namespace detail
}  // namespace pullback
