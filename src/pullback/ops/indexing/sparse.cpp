#include "pullback/ops/indexing/sparse.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::sparse {

std::optional<Slices> slices(const Array& x) {
  if (x.is_complex()) {
    const std::optional<Slices> first = slices(x.part(0));
    const std::optional<Slices> second = slices(x.part(1));
    const bool agree = first && second && first->axis == second->axis &&
                       first->indices.shape() == second->indices.shape() &&
                       all(first->indices == second->indices).item<bool>();
    return agree ? std::optional(Slices{first->axis, first->indices,
                                        Array::of_parts(first->values, second->values)})
                 : std::nullopt;
  }
  const TensorSlices* stored = x.value("sparse.slices").slices();
  if (stored == nullptr) {
    return std::nullopt;
  }
  return Slices{stored->axis, Array(stored->indices), Array(stored->values)};
}

Array from_slices(const Slices& slices, const Size& size) {
  constexpr std::string_view caller = "sparse.from_slices";
  const int axis = detail::checked_axis(caller, slices.axis, slices.values.rank());
  const Array indices = conform(slices.indices, {slices.values.shape(axis)}, [&] {
    return text(caller, ": indices of shape ", slices.indices.shape(), " do not go with axis ",
                axis, " of values of shape ", slices.values.shape());
  });
  return detail::store_slices({slices.values, detail::checked_indices(caller, indices, size), axis},
                              size);
}

}  // namespace pullback::sparse
