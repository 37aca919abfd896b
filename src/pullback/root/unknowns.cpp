#include "pullback/root/unknowns.h"

#include <algorithm>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::newton {

Array flattened(const Arrays& arrays, DType dtype) {
  Arrays parts;
  for (const Array& x : arrays) {
    parts.push_back(ravel(astype(x, dtype)));
  }
  return parts.size() == 1 ? parts[0] : concat(parts);
}

Unknowns Unknowns::starting_at(const Arrays& x0) {
  Unknowns unknowns;
  for (const Array& x : x0) {
    const DType dtype = is_floating(x.dtype()) ? x.dtype() : DType::float64;
    unknowns.like.push_back(astype(stop_gradient(x), dtype).with_weak(x.is_weak()));
  }
  return unknowns;
}

Array Unknowns::flat() const { return flattened(like, result_type(like)); }

Arrays Unknowns::split(const Array& vector) const {
  Arrays arrays;
  Size start = 0;
  for (const Array& x : like) {
    const Size count = element_count(x.shape());
    const Array part = like.size() == 1 ? vector : slice(vector, 0, start, count);
    arrays.push_back(astype(regroup(part, 0, 1, x.shape()), x.dtype()).with_weak(x.is_weak()));
    start = start + count;
  }
  return arrays;
}

bool Unknowns::settle(DType dtype) {
  const bool was_weak = std::ranges::any_of(like, &Array::is_weak);
  for (Array& x : like) {
    x = x.is_weak() ? astype(x, dtype) : x;
  }
  return was_weak && dtype == DType::float32;
}

}  // namespace pullback::detail::newton
