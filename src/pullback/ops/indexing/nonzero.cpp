// Results whose size depends on the data. The elements are counted first, and the count is then a
// size like any other.
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/scatter_into.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Inputs: a vector of bools, and how many are true.
class Nonzero final : public Named<"nonzero", FlatOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override {
    return {{DType::int64, {Size(inputs[1])}}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor mask = inputs[0].contiguous();
    const Tensor places = Tensor::empty(types[0]);
    const bool* flags = mask.data<bool>();
    auto* place = places.mutable_data<std::int64_t>();
    const std::int64_t length = mask.size();
    const std::int64_t count = places.size();
    for (std::int64_t i = 0, found = 0; i < length && found < count; ++i) {
      place[found] = i;  // Overwritten unless it is true, which saves a branch.
      found += flags[i] ? 1 : 0;
    }
    return {places};
  }

  Arrays batch(const Arrays& /*inputs*/, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    throw ShapeError(
        "vmap: the size of the result of a mask, `nonzero` or `unique` depends on the data, so it "
        "may differ between the members. Keep every element, and mask with `where`.");
  }
};

// Whether each element of a sorted vector differs from the one before it.
Array run_starts(const Array& sorted, bool equal_nan) {
  const Array positions = arange(sorted.shape(0));
  const Array before = detail::gather(sorted, maximum(positions - 1, 0), 0);
  const Array differs = (sorted != before) | (positions == 0);
  return equal_nan ? differs & (~isnan(before) | (positions == 0)) : differs;
}

}  // namespace

Array flatnonzero(const Array& x) {
  const Array mask = ravel(astype(x, DType::boolean));
  return apply_new<Nonzero>({mask, Size(sum(mask))});
}

Arrays nonzero(const Array& x) {
  if (x.rank() == 0) {
    throw ShapeError("nonzero: a scalar has no axes to give places along.");
  }
  Arrays places(x.rank());
  places[0] = flatnonzero(x);
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    places[axis] = remainder(places[0], x.shape(axis));
    places[0] = floor_divide(places[0], x.shape(axis));
  }
  return places;
}

Array argwhere(const Array& x) {
  return x.rank() == 0 ? zeros({flatnonzero(x).shape(0), 0}, DType::int64) : stack(nonzero(x), 1);
}

Unique unique_all(const Array& x, bool equal_nan) {
  const Array flat = ravel(x);
  const Array order = argsort(flat);
  const Array sorted = detail::gather(flat, order, 0);
  const Array is_start = run_starts(sorted, equal_nan);
  const Array starts = flatnonzero(is_start);
  const Array ends = slice(concat({starts, flat.shape(0)}), 0, 1, starts.shape(0));
  const Array inverse =
      detail::scatter_into(order, order, cumsum(is_start) - 1, 0, detail::Combine::set_distinct);
  return {detail::gather(sorted, starts, 0), detail::gather(order, starts, 0),
          detail::regroup(inverse, 0, 1, x.shape()), ends - starts};
}

Array unique_values(const Array& x, bool equal_nan) {
  const Array sorted = sort(ravel(x));
  return detail::gather(sorted, flatnonzero(run_starts(sorted, equal_nan)), 0);
}

}  // namespace pullback
