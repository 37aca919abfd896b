// Arrays that are zero but for a range along one axis, held as what is in that range.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

// Stands for `unslice(values, axis, start, ..., step)`. The axis counts from the end.
struct Piece {
  Array values;
  int axis = -1;
  Size start;
  std::int64_t step = 1;
};

// The sum of pieces with one axis and one step, in an array of length `total` along that axis. It
// costs their sizes and one such array.
Array add_pieces(const std::vector<Piece>& pieces, const Size& total);

// If this application is a `slice`, the piece of its input's cotangent that `cotangent` is.
std::optional<Piece> piece_read_by(const Op& op, const Arrays& inputs, const Array& cotangent);

// If `x` was recorded as the result of `unslice`, the piece that it pads.
std::optional<Piece> piece_padded_in(const Array& x);

// The view of `whole` that a piece of shape `dims` covers. Raises, naming `caller`, if it sticks
// out.
Tensor range_of(std::string_view caller, const Tensor& whole, int axis, std::int64_t start,
                std::int64_t step, const Dims& dims);

// Where the piece has the slices `indices` of the whole, with `no_slice` for those outside it.
Array indices_in(const Piece& piece, const Array& indices);

// Whether the piece is known to cover so much of a long axis that padding it costs little more
// than reading it.
bool is_long(const Piece& piece, const Size& total);

// An array of no more slices than this costs about what one operation does.
inline constexpr std::int64_t short_axis = 64;

}  // namespace pullback::detail
