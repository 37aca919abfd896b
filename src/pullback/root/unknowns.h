// The unknowns of a search as one vector.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail::newton {

Array flattened(const Arrays& arrays, DType dtype);

struct Unknowns {
  // They are floating, and constants to every derivative.
  static Unknowns starting_at(const Arrays& x0);

  [[nodiscard]] Array flat() const;
  [[nodiscard]] Arrays split(const Array& vector) const;

  // Gives weak scalars the dtype of the function's result. Returns whether that calls for a second
  // trace.
  bool settle(DType dtype);

  Arrays like;
};

}  // namespace pullback::detail::newton
