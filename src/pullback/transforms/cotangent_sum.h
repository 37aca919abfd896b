#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "pullback/graph/op.h"
#include "pullback/ops/shape/pieces.h"

namespace pullback::detail {

// The sum of the cotangents that reach one value. It stays slices while all of them are slices
// along one axis, and then has no more of those than the axis has rows.
class CotangentSum {
 public:
  // `source` names the operation that made the term, at the current line.
  void add(const Cotangent& term, std::string_view source);
  // A dense term, which is only padded if there turn out to be few like it.
  void add(const Piece& term, const Array& primal, std::string_view source);
  // Leaves it empty.
  Cotangent take(const Array& primal);

 private:
  // The terms that are smaller than the value, which most sums never have.
  struct Parts {
    Cotangents slices;
    std::vector<Piece> pieces;
    double covered = 0;  // The size of the pieces, in whole arrays.
  };

  Parts& parts();
  void blame(std::string_view source);
  void add_dense(const Array& term);
  void add_up_pieces(const Array& primal);

  Array dense_;
  int dense_terms_ = 0;
  // Earlier terms of float32, added in float64 so that the error does not grow with their number.
  Array wide_;
  std::unique_ptr<Parts> parts_;
  // The operation to blame if the slices have to become dense.
  std::string_view culprit_;
  SourceLine culprit_line_;
};

}  // namespace pullback::detail
