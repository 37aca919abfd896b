// Reversing, rotating, repeating and extending arrays.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/ops/reduce/reduce.h"

namespace pullback {

// No axes given means that their order is reversed.
Array transpose(const Array& x, const std::optional<Axes>& axes = std::nullopt);
// No axes given means all of them.
Array flip(const Array& x, const std::optional<Axes>& axes = std::nullopt);
// One shift for each axis, or one for all. Without axes, the flattened array is rolled.
Array roll(const Array& x, const Shape& shifts, const std::optional<Axes>& axes = std::nullopt);

// `repeats` is one count, or one for each slice. Without an axis, `x` is flattened.
Array repeat(const Array& x, const Array& repeats, std::optional<int> axis = std::nullopt);
Array tile(const Array& x, const Shape& repetitions);

enum class GridIndexing : std::uint8_t { xy, ij };

// Array k varies along axis k, but with `xy` the first two axes are exchanged. `sparse` leaves the
// other axes with size 1.
Arrays meshgrid(const Arrays& vectors, GridIndexing indexing = GridIndexing::xy,
                bool sparse = false);

// How 1 2 3 is extended by two on the left.
enum class PadMode : std::uint8_t {
  constant,   // c c 1 2 3
  edge,       // 1 1 1 2 3
  reflect,    // 3 2 1 2 3
  symmetric,  // 2 1 1 2 3
  wrap,       // 2 3 1 2 3
};

// `widths` and `constants` broadcast to (rank, 2): before and after each axis.
Array pad(const Array& x, const Array& widths, PadMode mode = PadMode::constant,
          const Array& constants = 0);

}  // namespace pullback
