#include "pullback/ops/indexing/accumulate.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/unwrapped.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/pieces.h"

namespace pullback::detail {
namespace {

// An open number of slices may be any number, and an open axis is taken to be long.
bool are_few(const Size& count, const Size& rows) {
  return rows.is_fixed() ? count.is_fixed() && count.fixed() < rows.fixed() : count != rows;
}

// Padding fuses with the work around it, so a piece has to be far shorter than the array.
std::optional<Scattered> short_piece_in(const Array& x) {
  const std::optional<Piece> piece = piece_padded_in(x);
  if (!piece) {
    return std::nullopt;
  }
  const Size& count = piece->values.shape(piece->axis);
  const Size& rows = x.shape(piece->axis);
  if (!count.is_fixed() ||
      (rows.is_fixed() && (rows.fixed() <= short_axis || is_long(*piece, rows)))) {
    return std::nullopt;
  }
  const Array indices = arange(count) * piece->step + piece->start;
  return Scattered{piece->values, unwrapped_indices("unslice", "index", indices, rows),
                   piece->axis};
}

Array updated_by(const Array& x, const Array& term) {
  std::optional<Scattered> slices = scattered_in(term);
  if (slices && !are_few(slices->indices.shape(-1), term.shape(slices->axis))) {
    return {};
  }
  slices = slices ? slices : short_piece_in(term);
  return slices ? add_scattered(x, *slices) : Array();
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
