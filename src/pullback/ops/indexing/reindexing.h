// Operations whose slices along an axis are their operands' slices, from other places.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// A mixin beside `Op`. Cotangents stay slices through it, and gathers move upstream through it.
class Reindexing {
 public:
  // For each input, where it has the output's slices `indices`: its own indices, with `no_slice`
  // for those that it does not supply. Undefined for a size. Empty for any other axis.
  [[nodiscard]] virtual Arrays source_indices(const Arrays& inputs, int axis,
                                              const Array& indices) const = 0;

 protected:
  Reindexing() = default;
  ~Reindexing() = default;
};

// `op.source_indices`, or empty if `op` is not of this kind.
Arrays source_indices(const Op& op, const Arrays& inputs, int axis, const Array& indices);

// `slices`, but zero where their index along `axis` is `no_slice`.
Array zero_missing(const Array& slices, const Array& indices, int axis);

}  // namespace pullback::detail
