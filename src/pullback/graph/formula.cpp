#include "pullback/graph/formula.h"

namespace pullback::detail {

Place same_place(Elements& /*in*/, const Place& place) { return place; }

Pick::Pick(Elements& in, std::size_t input, std::size_t indices_rank, Place index, std::size_t axis,
           const Extent& length)
    : place(std::move(index)) {
  Place where(place.begin(), place.begin() + static_cast<std::ptrdiff_t>(indices_rank) - 1);
  where.push_back(place[axis]);
  const Scalar given = in.at(input, where);
  is_valid = (given >= 0) & (given < in.size(length));
  place[axis] = select(is_valid, given, 0);
}

}  // namespace pullback::detail
