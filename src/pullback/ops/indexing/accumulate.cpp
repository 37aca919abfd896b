#include "pullback/ops/indexing/accumulate.h"

#include "pullback/graph/node.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/unwrapped.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/pieces.h"
#include "pullback/ops/shape/reshaped.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

// Bounds the search back from each sum.
constexpr std::size_t most_steps = 64;

// An open number of slices may be any number, and an open axis is taken to be long.
bool are_few(const Scattered& slices, const Array& whole) {
  const Size& count = slices.indices.shape(-1);
  const Size& rows = whole.shape(slices.axis);
  return rows.is_fixed() ? count.is_fixed() && count.fixed() < rows.fixed() : count != rows;
}

// Padding fuses with the work around it, so pieces have to be far shorter than the array.
std::optional<Scattered> short_pieces_in(const Array& x) {
  const std::vector<Piece> pieces = pieces_in(x);
  if (pieces.empty()) {
    return std::nullopt;
  }
  const int axis = pieces[0].axis;
  const Size& rows = x.shape(axis);
  std::int64_t total = 0;
  for (const Piece& piece : pieces) {
    if (!piece.values.shape(axis).is_fixed()) {
      return std::nullopt;
    }
    total += piece.values.shape(axis).fixed();
  }
  if (rows.is_fixed() && (rows.fixed() <= short_axis || total >= rows.fixed() / 4)) {
    return std::nullopt;
  }
  Arrays values;
  Arrays indices;
  for (const Piece& piece : pieces) {
    values.push_back(piece.values);
    indices.push_back(arange(piece.values.shape(axis)) * piece.step + piece.start);
  }
  return Scattered{concat(values, axis),
                   unwrapped_indices("unslice", "index", concat(indices), rows), axis};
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
  std::optional<Scattered> slices = scattered_in(first);
  slices = slices ? slices : short_pieces_in(first);
  if (!slices || !are_few(*slices, first)) {
    return {};
  }
  const auto shaped_like = [](const Array& total, const Array& like) {
    return total.shape() == like.shape() ? total : regroup(total, 0, total.rank(), like.shape());
  };
  Array total = add_scattered(shaped_like(x, first), *slices);
  for (auto step = later.rbegin(); step != later.rend(); ++step) {
    if (const std::optional<Scattered> added = added_in(*step)) {
      total = add_scattered(shaped_like(total, *step), *added);
    }
  }
  return shaped_like(total, term);
}

}  // namespace

Array sum_as_update(const Array& a, const Array& b) {
  if (a.rank() == 0 || b.rank() == 0 || a.is(b)) {
    return {};
  }
  const Array updated = updated_by(a, b);
  return updated.defined() ? updated : updated_by(b, a);
}

}  // namespace pullback::detail
