// What the search for a sparsity pattern knows of each value, and how one operation passes it on.
#pragma once

#include <optional>
#include <vector>

#include "pullback/analysis/index_sets.h"
#include "pullback/graph/formula.h"

namespace pullback::detail {

struct ElementSets {
  Dims dims;
  Tensor known = {};  // Its numbers, if constants alone decide them.
  // For each element, the id of the inputs' elements that reach it. Undefined if none reach any.
  Tensor sets = {};
};

// Contiguous sets, with a length of 1 along each of the `merged` axes.
Tensor united_along(IndexSets& sets, const ElementSets& x, const Flags& merged);

// Those of the one output of a formula that maps, sweeps or multiplies. Nothing for another kind.
std::optional<Tensor> sets_by_formula(IndexSets& sets, const Formula& formula,
                                      const std::vector<ElementSets>& inputs, const Dims& output);

// Calls `visit` with each index within `dims`, in row-major order.
template <class Visit>
void for_each_index(const Dims& dims, const Visit& visit) {
  Dims index(dims.size());
  for (std::int64_t left = element_count(dims); left > 0; --left) {
    visit(index);
    for (std::size_t axis = dims.size(); axis-- > 0;) {
      if (++index[axis] < dims[axis]) {
        break;
      }
      index[axis] = 0;
    }
  }
}

// An axis of length 1 broadcasts.
inline std::int64_t offset_at(const Tensor& x, const Dims& index) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    offset += x.dims()[axis] == 1 ? 0 : index[axis] * x.strides()[axis];
  }
  return offset;
}

// An integer or a bool as it is, and a float as whether it is other than zero.
inline std::int64_t known_number(const Tensor& x, std::int64_t offset) {
  return dispatch(x.dtype(), [&]<class T>(T) -> std::int64_t {
    if constexpr (std::is_floating_point_v<T>) {
      return x.data<T>()[offset] != 0;
    } else {
      return x.data<T>()[offset];
    }
  });
}

}  // namespace pullback::detail
