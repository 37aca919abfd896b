#pragma once

#include <string_view>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

// The sum of the cotangents that reach one value. It stays slices while all of them are slices
// along one axis.
class CotangentSum {
 public:
  // `source` names the operation that made the term, at the current line.
  void add(const Cotangent& term, std::string_view source);
  // Leaves it empty.
  Cotangent take(const Array& primal);

 private:
  Array dense_;
  int dense_terms_ = 0;
  // Earlier terms of float32, added in float64 so that the error does not grow with their number.
  Array wide_;
  Cotangents slices_;
  // The operation to blame if the slices have to become dense.
  std::string_view culprit_;
  SourceLine culprit_line_;
};

}  // namespace pullback::detail
