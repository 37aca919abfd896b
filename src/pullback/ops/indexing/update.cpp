// Updates through an index: the selected part is computed anew, and each step to it is undone.
#include <algorithm>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/scatter_into.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/selection.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/indexing/unwrapped.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

using detail::Combine;
using detail::scatter_into;
using detail::Selection;

struct Update {
  std::string_view name;
  Array (*apply)(const Array& old, const Array& value);
  std::optional<Combine> combine;  // None if the values of a repeated index multiply.
};

// NumPy lets the values have extra leading axes of size 1.
Array fitted(const Update& update, Array values, const Shape& shape) {
  while (values.rank() > std::ssize(shape) && values.shape(0) == 1) {
    values = squeeze(values, {0});
  }
  return detail::broadcast_as(update.name, values, shape);
}

// Sorting brings equal indices together. The last of each run has their product, and wins.
Array update_by_product(const Update& update, const Array& table, const Array& rows,
                        const Array& values, int axis) {
  const Array order = argsort(rows);
  const Array sorted = detail::gather(rows, order, 0);
  const Array starts = slice(concat({-1, sorted}), 0, 0, sorted.shape(0)) != sorted;
  const Array factors = moveaxis(detail::gather(values, order, axis), axis, -1);
  const Array products = moveaxis(detail::cumprod_by_runs(factors, starts), -1, axis);
  const Array updated = update.apply(detail::gather(table, sorted, axis), products);
  return scatter_into(table, sorted, updated, axis, Combine::set);
}

// The rule of a maximum reads all of its table, so a few rows are made a table of their own.
Array update_few_by_extremum(const Update& update, const Array& table, const Array& rows,
                             const Array& values, int axis) {
  const Array old = detail::gather(table, rows, axis);
  if (rows.shape(0) == 1) {
    return scatter_into(table, rows, update.apply(old, values), axis, Combine::set);
  }
  // The first of equal indices stands for them all.
  const Array firsts = argmax(astype(expand_dims(rows, 1) == rows, DType::int64), 1);
  const Array combined = scatter_into(old, firsts, values, axis, *update.combine);
  return scatter_into(table, rows, detail::gather(combined, firsts, axis), axis, Combine::set);
}

Array update_rows(const Update& update, const Array& table, const Array& rows, const Array& values,
                  int axis) {
  Shape shape = table.shape();
  shape.insert(shape.erase(shape.begin() + axis), rows.shape().begin(), rows.shape().end());
  const Array flat = ravel(rows);
  const Array slices =
      detail::regroup(fitted(update, values, shape), axis, rows.rank(), flat.shape());
  if ((update.combine == Combine::minimum || update.combine == Combine::maximum) &&
      detail::are_few_indices(flat.shape(0), table.shape(axis))) {
    return update_few_by_extremum(update, table, flat, slices, axis);
  }
  return update.combine ? scatter_into(table, flat, slices, axis, *update.combine)
                        : update_by_product(update, table, flat, slices, axis);
}

Array update_table(const Update& update, const Selection& selection, const Array& table,
                   const Array& values) {
  const auto everywhere = [&] {
    return update.apply(table, fitted(update, values, table.shape()));
  };
  if (!selection.gathers()) {
    return everywhere();
  }
  // The same values for every selected row need no count, so this works under `vmap` too.
  const int from_axis = table.rank() - selection.axis();
  const Array mask = selection.lone_mask();
  if (mask.defined() && (values.rank() < from_axis || values.shape(-from_axis) == 1)) {
    return where(detail::regroup(mask, 1, 0, Shape(from_axis - 1, 1)), everywhere(), table);
  }
  return update_rows(update, table, selection.rows(), values, selection.axis());
}

// One element of a matrix would cost a line, if that were cut out and written back. Where places
// may repeat, most updates need them to be few, or their rules read all of the table.
bool suits_flat_update(const Update& update, const Selection& selection, const Array& x) {
  constexpr double least_saving = 4;
  constexpr double longest_cheap_line = 32;
  return (!selection.cuts().empty() || selection.straddles()) && !selection.has_mask() &&
         selection.first_volume() >
             std::max(longest_cheap_line, least_saving * selection.volume()) &&
         (!selection.gathers() || update.combine == Combine::add ||
          detail::are_few_indices(element_count(selection.places().shape()),
                                  element_count(x.shape())));
}

Array update_flat(const Update& update, const Selection& selection, const Array& x,
                  const Array& values) {
  const Array flat = ravel(x);
  const Array places = selection.places();
  if (selection.gathers() || update.combine == Combine::add) {
    return update_rows(update, flat, places, values, 0);
  }
  const Array rows = ravel(places);
  const Array given =
      detail::regroup(fitted(update, values, places.shape()), 0, places.rank(), rows.shape());
  return scatter_into(flat, rows, update.apply(detail::gather(flat, rows, 0), given), 0,
                      Combine::set_distinct);
}

Array updated(const Update& update, const Array& x, const Indices& indices, const Array& values) {
  const bool is_lost =
      values.is_complex() ? !x.is_complex() : is_floating(values.dtype()) && !is_inexact(x.dtype());
  if (is_lost && values.shape() != Shape{0}) {
    throw TypeError(update.name, ": ", values.dtype(), " values would be truncated in an array of ",
                    x.dtype(), ". Convert one of the two with `astype`.");
  }
  if (x.dtype() == DType::boolean && update.combine != Combine::set) {
    const Array flags = astype(values, DType::boolean);
    return astype(updated(update, astype(x, DType::int64), indices, flags), DType::boolean);
  }
  Selection selection(x, indices);
  selection.cut_narrowly();
  if (suits_flat_update(update, selection, x)) {
    return detail::regroup(update_flat(update, selection, x, astype(values, x.dtype())), 0, 1,
                           x.shape());
  }
  Arrays wholes{x};
  for (const Selection::Cut& cut : selection.cuts()) {
    wholes.push_back(cut.of(wholes.back()));
  }
  Array part = selection.restore(
      update_table(update, selection, selection.arrange(wholes.back()), astype(values, x.dtype())));
  for (std::size_t i = selection.cuts().size(); i-- > 0;) {
    const Selection::Cut& cut = selection.cuts()[i];
    part = scatter_into(wholes[i], cut.indices(), part, cut.axis, Combine::set_distinct);
  }
  return part;
}

Array second(const Array& /*old*/, const Array& value) { return value; }

}  // namespace

Array At::set(const Array& values) const {
  return updated({"at.set", second, Combine::set}, x_, indices_, values);
}

Array At::add(const Array& values) const {
  return updated({"at.add", pullback::add, Combine::add}, x_, indices_, values);
}

Array At::subtract(const Array& values) const {
  if (x_.dtype() == DType::boolean) {
    throw TypeError("at.subtract is not defined for bools.");
  }
  const Array negated = -astype(values, result_type({x_, values}));
  return updated({"at.subtract", pullback::add, Combine::add}, x_, indices_, negated);
}

Array At::multiply(const Array& values) const {
  return updated({"at.multiply", pullback::multiply, {}}, x_, indices_, values);
}

Array At::divide(const Array& values) const {
  if (!is_inexact(x_.dtype())) {
    throw TypeError("at.divide: an array of ", x_.dtype(), " cannot hold the quotients.");
  }
  return updated({"at.divide", pullback::divide, {}}, x_, indices_, values);
}

Array At::power(const Array& values) const {
  return updated({"at.power", pow, {}}, x_, indices_, values);
}

Array At::min(const Array& values) const {
  return updated({"at.min", minimum, Combine::minimum}, x_, indices_, values);
}

Array At::max(const Array& values) const {
  return updated({"at.max", maximum, Combine::maximum}, x_, indices_, values);
}

Array segment_sum(const Array& data, const Array& segment_ids, const std::optional<Size>& count) {
  constexpr std::string_view caller = "segment_sum";
  const int rank = segment_ids.rank();
  Shape shape = segment_ids.shape();
  shape.insert(shape.end(), data.shape().begin() + std::min(rank, data.rank()), data.shape().end());
  const Array rows = conform(data, shape, [&] {
    return text(caller, ": the shape ", data.shape(), " must begin with that of the ids, ",
                segment_ids.shape());
  });
  const Array ids = ravel(segment_ids);
  const Size total = count ? *count : Size(astype(max(concat({-1, ids})), DType::int64)) + 1;
  const DType dtype = data.dtype() == DType::boolean ? DType::int64 : data.dtype();
  return detail::scatter_add(astype(detail::regroup(rows, 0, rank, ids.shape()), dtype),
                             detail::unwrapped_indices(caller, "id", ids, total), 0, total);
}

}  // namespace pullback
