#include "pullback/ops/indexing/accumulate.h"

#include <algorithm>

#include "pullback/core/slices.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/unwrapped.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/makers.h"
#include "pullback/ops/shape/pieces.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// Bounds the search back from each sum.
constexpr std::size_t most_steps = 64;

// Padding fuses with the work around it, so what is padded has to be far shorter than the array.
bool is_far_shorter(std::int64_t count, const Size& rows) {
  return !rows.is_fixed() || (rows.fixed() > short_axis && count < rows.fixed() / 4);
}

Scattered as_slices(const std::vector<Piece>& pieces, const Array& whole) {
  const int axis = pieces[0].axis;
  Arrays values;
  Arrays indices;
  for (const Piece& piece : pieces) {
    values.push_back(piece.values);
    indices.push_back(arange(piece.values.shape(axis)) * piece.step + piece.start);
  }
  return {concat(values, axis),
          unwrapped_indices("unslice", "index", concat(indices), whole.shape(axis)), axis};
}

std::optional<Scattered> short_pieces_in(const Array& x) {
  const std::vector<Piece> pieces = pieces_in(x);
  std::int64_t total = 0;
  for (const Piece& piece : pieces) {
    if (!piece.values.shape(piece.axis).is_fixed()) {
      return std::nullopt;
    }
    total += piece.values.shape(piece.axis).fixed();
  }
  return !pieces.empty() && is_far_shorter(total, x.shape(pieces[0].axis))
             ? std::optional(as_slices(pieces, x))
             : std::nullopt;
}

// If `x` is nearly all zeros along some axis, by one vector of indices.
std::optional<Scattered> thin_slices_in(const Array& x) {
  const Node& node = *x.node();
  const auto is_one = [](const Size& size) { return size == 1; };
  if (node.op != nullptr && node.op->algebra().reshapes() && node.inputs[0].rank() == 1 &&
      x.rank() > 1 && x.shape(-1) == node.inputs[0].shape(0) &&
      std::all_of(x.shape().begin(), x.shape().end() - 1, is_one)) {
    std::optional<Scattered> in_row = thin_slices_in(node.inputs[0]);
    if (in_row) {
      in_row->values = regroup(in_row->values, 0, 0, Shape(x.rank() - 1, 1));
    }
    return in_row;
  }
  const std::optional<Scattered> slices = scattered_in(x);
  if (!slices) {
    return short_pieces_in(x);
  }
  const Shape& count = slices->indices.shape();
  return slices->reader.empty() && count.size() == 1 && count[0].is_fixed() &&
                 is_far_shorter(count[0].fixed(), x.shape(slices->axis))
             ? slices
             : std::nullopt;
}

Array add_narrowly(const Array& x, const Scattered& slices) {
  const Array total = add_by_elements(x, slices);
  return total.defined() ? total : add_scattered(x, slices);
}

// x + slices, if those were recorded as a join of parts that are each nearly all zeros.
Array add_by_parts(Array x, const Scattered& slices) {
  const Arrays parts = parts_joined_in(slices.values, slices.axis);
  const auto is_thin = [](const Array& part) { return thin_slices_in(part).has_value(); };
  if (parts.empty() || parts.size() > most_steps || !std::ranges::all_of(parts, is_thin)) {
    return {};
  }
  Size start = 0;
  for (const Array& part : parts) {
    const Size& count = part.shape(slices.axis);
    x = add_narrowly(x, {part, slice(slices.indices, 0, start, count), slices.axis, slices.reader});
    start = start + count;
  }
  return x;
}

// x + term, if each piece of `term` is nearly all zeros itself.
Array updated_by_pieces(Array x, const Array& term) {
  const std::vector<Piece> pieces = pieces_in(term);
  const auto is_thin = [](const Piece& piece) { return thin_slices_in(piece.values).has_value(); };
  if (pieces.empty() || pieces.size() > most_steps || !std::ranges::all_of(pieces, is_thin)) {
    return {};
  }
  for (const Piece& piece : pieces) {
    x = add_narrowly(x, as_slices({piece}, term));
  }
  return x;
}

// x + term, if `term` is zeros to which a few slices were added, between reshapes or not.
Array updated_by(const Array& x, const Array& term) {
  Arrays later;  // The reshapes and updates that lead to `term`, from the last to the first.
  Array first = term;
  for (; is_reshaped(first) || added_in(first); first = later.back().node()->inputs[0]) {
    const std::optional<Scattered> added = added_in(first);
    if (later.size() == most_steps || (added && !are_few(*added, first))) {
      return {};
    }
    later.push_back(first);
  }
  const auto shaped_like = [](const Array& total, const Array& like) {
    return total.shape() == like.shape() ? total : regroup(total, 0, total.rank(), like.shape());
  };
  Array total =
      pieces_in(first).empty() ? Array() : updated_by_pieces(shaped_like(x, first), first);
  if (!total.defined()) {
    std::optional<Scattered> slices = scattered_in(first);
    slices = slices ? slices : short_pieces_in(first);
    if (!slices || !are_few(*slices, first)) {
      return {};
    }
    total = add_narrowly(shaped_like(x, first), *slices);
  }
  for (auto step = later.rbegin(); step != later.rend(); ++step) {
    if (const std::optional<Scattered> added = added_in(*step)) {
      total = add_narrowly(shaped_like(total, *step), *added);
    }
  }
  return shaped_like(total, term);
}

}  // namespace

bool are_few(const Scattered& slices, const Array& whole) {
  const Size& count = slices.indices.shape(-1);
  const Size& rows = whole.shape(slices.axis);
  return rows.is_fixed() ? count.is_fixed() && count.fixed() < rows.fixed() : count != rows;
}

Array add_by_elements(const Array& x, const Scattered& slices) {
  if (slices.indices.rank() != 1) {
    return {};
  }
  Arrays lines(x.rank());
  lines.end()[slices.axis] = slices.indices;
  Array values = slices.values;
  for (auto inner = thin_slices_in(values); inner && !lines.end()[inner->axis].defined();
       inner = thin_slices_in(values)) {
    lines.end()[inner->axis] = inner->indices;
    values = inner->values;
  }
  if (values.is(slices.values)) {
    return add_by_parts(x, slices);
  }
  Array places = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Array line = lines[axis].defined() ? lines[axis] : arange(x.shape(axis));
    const Array outer = expand_dims(places, -1);
    places =
        where((outer == no_slice) | (line == no_slice), no_slice, outer * x.shape(axis) + line);
  }
  const Array flat = ravel(values);
  const Array total = add_scattered(
      ravel(x), {flat, regroup(places, 0, x.rank(), flat.shape()), -1, slices.reader});
  return regroup(total, 0, 1, x.shape());
}

Array sum_as_update(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.is(b)) {
    return {};
  }
  const Array updated = updated_by(a, b);
  return updated.defined() ? updated : updated_by(b, a);
}

}  // namespace pullback::detail
