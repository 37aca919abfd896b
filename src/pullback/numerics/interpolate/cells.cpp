#include "pullback/numerics/interpolate/cells.h"

#include "pullback/control/branch/idle_members.h"
#include "pullback/core/slices.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::interpolate::detail {
namespace {

using namespace pullback::detail;

// The places in a table whose first two axes are joined.
Array flat_places(const Array& rows, const Array& columns, const Size& width) {
  return expand_dims(rows, 1) * width + columns;
}

// The same numbers from an ordinary gather, whose cotangent the reshape would make dense.
Array gather_flat(const Arrays& inputs) {
  const Array& table = inputs[0];
  const Array flat = regroup(table, 0, 2, {table.shape(0) * table.shape(1)});
  return take_checked(flat, flat_places(inputs[1], inputs[2], table.shape(1)), 0);
}

// out[i, j] = table[rows[i], columns[i, j]]. Gathering the rows first would keep the cotangent
// slices too, but would copy a row for each point, however many points a `vmap` brings.
class GatherCells final : public Named<"gather_cells", LinearOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    return {{inputs[0].dtype(), joined(inputs[2].shape(), part(inputs[0].shape(), 2))}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor rows = inputs[1].contiguous();
    const Tensor places = inputs[2].copy();
    for (std::int64_t i = 0; i < places.size(); ++i) {
      places.mutable_data<std::int64_t>()[i] +=
          rows.data<std::int64_t>()[i / places.dim(1)] * inputs[0].dim(1);
    }
    Dims flat = part(inputs[0].dims(), 1);
    flat[0] *= inputs[0].dim(0);
    return {take_slices(inputs[0].reshaped(flat), places.reshaped({places.size()}), 0)
                .reshaped(types[0].dims)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Shape& table = primal.inputs[0].shape();
    const Array& rows = primal.inputs[1];
    const Size& count = rows.shape(0);
    const bool is_few = count.is_fixed() && table[0].is_fixed() && count.fixed() < table[0].fixed();
    const Size& height = is_few ? count : table[0];
    const Array places =
        ravel(flat_places(is_few ? arange(count) : rows, primal.inputs[2], table[1]));
    const Array terms = regroup(cotangents[0], 0, 2, places.shape());
    const Array sums = regroup(scatter_add(terms, places, -terms.rank(), height * table[1]), 0, 1,
                               {height, table[1]});
    return {is_few ? Cotangent(sums, rows, 0) : Cotangent(sums), {}, {}};
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    if (batched[0]) {
      return map_flagged({inputs, batched},
                         [](const Arrays& own) { return Arrays{gather_flat(own)}; })
          .arrays;
    }
    const Array rows = with_members(inputs[1], batched[1], members);
    const Array all_rows = ravel(rows);
    const Array columns =
        regroup(with_members(inputs[2], batched[2], members), 0, 2, all_rows.shape());
    return {regroup(apply_op(shared_from_this(), {inputs[0], all_rows, columns})[0], 0, 1,
                    rows.shape())};
  }

  void lower(Formula& formula) const override {
    const Extents table = formula.inputs[0].shape;
    const auto element = [table](Elements& in, const Place& index) {
      Place place = index;
      place[0] = in.at(1, {index[0]});
      place[1] = in.at(2, {index[0], index[1]});
      return in.at(0, place);
    };
    formula.look_up(element, part(table, 2));
  }

  Arrays simplify(const Arrays& inputs) const override { return {gather_flat(inputs)}; }
};

}  // namespace

Array take_cells(const Array& table, const Arrays& places) {
  const int axes = static_cast<int>(places.size());
  if (axes == 1) {
    return take_checked(table, places[0], 0);
  }
  // Each with an axis for every one of the places.
  const auto spread = [&](int axis) {
    Shape sizes(axes, 1);
    sizes[axis] = places[axis].shape(0);
    return regroup(places[axis], 0, 1, sizes);
  };
  Array columns = spread(1);
  for (int axis = 2; axis < axes; ++axis) {
    columns = columns * table.shape(axis) + spread(axis);
  }
  const Size width = element_count(part(table.shape(), 1, axes - 1));
  if (!table.is_traced()) {
    return take_checked(regroup(table, 0, axes, {table.shape(0) * width}),
                        spread(0) * width + columns, 0);
  }
  const Array rows = ravel(places[0]);
  const Shape others = part(columns.shape(), 1, axes - 1);
  const Size per_row = element_count(others);
  const Array last = moveaxis(regroup(columns, 1, axes - 1, {per_row}), 1, -1);
  const Array cells =
      apply_new<GatherCells>({regroup(table, 1, axes - 1, {width}), rows,
                              reshape(broadcast_to(last, joined(places[0].shape(), Shape{per_row})),
                                      {rows.shape(0), per_row})});
  const Array by_point = regroup(cells, 0, 1, places[0].shape());
  return regroup(moveaxis(by_point, places[0].rank(), 1), 1, 1, others);
}

}  // namespace pullback::interpolate::detail
