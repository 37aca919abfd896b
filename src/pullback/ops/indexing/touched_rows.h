// Slices that outnumber the rows of their axis, added up so that there is one for each row.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// The indices of at most `rows` slices that stand for all those of the vectors `indices`. While
// those are fewer than `rows` they are simply joined. Otherwise entry k is k if any of them is, and
// `no_slice` if none is.
Array touched_rows(const Arrays& indices, const Size& rows);

// Whether `indices` was recorded as the result of `touched_rows` for an axis of this length.
bool is_touched_rows(const Array& indices, const Size& rows);

// Whether `indices` is known to be a vector of length `rows` whose entry k is k or `no_slice`.
bool is_in_row_order(const Array& indices, const Size& rows);
bool is_in_row_order(const Tensor& indices, std::int64_t rows);

}  // namespace pullback::detail
