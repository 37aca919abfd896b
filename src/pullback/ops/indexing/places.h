// Arrays of indices, as int64, and conversions between flat indices and those of each axis.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

// Ones on and below diagonal `k`. Without `columns` it is square.
Array tri(const Size& rows, const std::optional<Size>& columns = std::nullopt, const Size& k = 0,
          DType dtype = DType::float64);

// The rows and the columns of the elements that `tril` and `triu` keep, in row-major order.
Arrays tril_indices(const Size& rows, const Size& k = 0,
                    const std::optional<Size>& columns = std::nullopt);
Arrays triu_indices(const Size& rows, const Size& k = 0,
                    const std::optional<Size>& columns = std::nullopt);
Arrays diag_indices(const Size& n, int rank = 2);

// Vector k along axis k, so that together they index a block. A mask gives its places.
Arrays ix_(const Arrays& vectors);
// out[k, i0, i1, ...] is ik.
Array indices(const Shape& shape);

// Open sizes are checked when the program runs, as those of arrays are.
Shape broadcast_shapes(const std::vector<Shape>& shapes);

// Whether the last axis varies fastest, or the first.
enum class IndexOrder : std::uint8_t { row_major, column_major };
// What becomes of an index outside its axis.
enum class OutOfRange : std::uint8_t { raise, wrap, clip };

// Both raise ValueError for an index out of range, and a negative one is. `modes` has one entry, or
// one for each axis.
Arrays unravel_index(const Array& flat, const Shape& shape,
                     IndexOrder order = IndexOrder::row_major);
Array ravel_multi_index(const Arrays& places, const Shape& shape,
                        const std::vector<OutOfRange>& modes = {OutOfRange::raise},
                        IndexOrder order = IndexOrder::row_major);

namespace detail {

// As int64. Raises TypeError for floats, but not for none at all, which an empty list gives.
Array as_indices(std::string_view caller, std::string_view name, const Array& x);

}  // namespace detail
}  // namespace pullback
