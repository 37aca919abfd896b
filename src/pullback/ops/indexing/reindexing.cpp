#include "pullback/ops/indexing/reindexing.h"

#include "pullback/core/slices.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {

Arrays source_indices(const Op& op, const Arrays& inputs, int axis, const Array& indices) {
  const auto* reindexing = dynamic_cast<const Reindexing*>(&op);
  return reindexing != nullptr ? reindexing->source_indices(inputs, axis, indices) : Arrays();
}

Array zero_missing(const Array& slices, const Array& indices, int axis) {
  // Any leading axes of the indices are the first of the slices.
  Shape column(indices.shape().begin(), indices.shape().end() - 1);
  column.resize(slices.rank(), 1);
  column[axis] = indices.shape(-1);
  return where(reshape(indices != no_slice, column), slices, false);
}

}  // namespace pullback::detail
