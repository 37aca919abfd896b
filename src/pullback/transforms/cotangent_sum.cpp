#include "pullback/transforms/cotangent_sum.h"

#include <map>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/indexing/touched_rows.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

constexpr int most_narrow_terms = 32;
// So many padded arrays fuse with the work around them, and cost a bounded multiple of one.
constexpr std::size_t most_padded = 4;
// Pieces are held until they are as large as this many arrays.
constexpr double most_covered = 8;
// So few slices cost less than finding out at run time whether an open axis has fewer rows.
constexpr std::int64_t few_slices = 256;

Cotangent joined(const Cotangents& terms) {
  Arrays values;
  Arrays indices;
  for (const Cotangent& term : terms) {
    values.push_back(term.values);
    indices.push_back(term.indices);
  }
  return {concat(values, terms[0].axis), concat(indices), terms[0].axis};
}

// The terms along `axis`, to be scattered one by one. A term with about as many slices as there are
// rows stays apart, since joining would copy it. The others are joined.
Cotangents in_batches(const Cotangents& terms, int axis, const Size& rows) {
  Cotangents batches;
  Cotangents small;
  for (const Cotangent& term : terms) {
    if (term.axis == axis) {
      const Size& count = term.indices.shape(0);
      const bool large = count.is_fixed() && rows.is_fixed() && count.fixed() > rows.fixed() / 2;
      (large ? batches : small).push_back(term);
    }
  }
  if (!small.empty()) {
    batches.push_back(joined(small));
  }
  return batches;
}

// For a number of slices and of rows that are both known, with no fewer slices.
Cotangent row_by_row(const Cotangents& terms, const Size& rows) {
  const int axis = terms[0].axis;
  Array values;
  Arrays indices;
  for (const Cotangent& batch : in_batches(terms, axis, rows)) {
    values = add_tangents(values, scatter_add(batch.values, batch.indices, axis, rows));
    indices.push_back(batch.indices);
  }
  return {values, touched_rows(indices, rows), axis};
}

// The same if the slices turn out to be that many. Otherwise each goes to a place of its own.
Cotangent row_by_row_if_many(const Cotangent& slices, const Size& rows) {
  const Size& count = slices.indices.shape(0);
  if (count == rows || (count.is_fixed() && count.fixed() <= few_slices) ||
      is_touched_rows(slices.indices, rows)) {
    return slices;
  }
  const Array indices = touched_rows({slices.indices}, rows);
  const Array places = where(less(count, rows), arange(count), slices.indices);
  return {scatter_add(slices.values, places, slices.axis, indices.shape(0)), indices, slices.axis};
}

// Of terms along one axis. Which rows they touch is kept, so no size changes what a caller sees.
Cotangent sum_of_slices(const Cotangents& terms, const Size& rows) {
  std::int64_t count = 0;
  for (const Cotangent& term : terms) {
    if (!term.indices.shape(0).is_fixed() || !rows.is_fixed()) {
      return row_by_row_if_many(joined(terms), rows);
    }
    count += term.indices.shape(0).fixed();
  }
  const bool many = count > rows.fixed() || (count == rows.fixed() && terms.size() > 1);
  return many && rows != 0 ? row_by_row(terms, rows) : joined(terms);
}

Array padded(const Piece& piece, const Array& primal) {
  return unslice(piece.values, piece.axis, piece.start, primal.shape(piece.axis), piece.step);
}

}  // namespace

void CotangentSum::add(const Cotangent& term, std::string_view source) {
  if (!term.values.defined()) {
    return;
  }
  if (!term.indices.defined()) {
    blame(source);
    add_dense(term.values);
    return;
  }
  Cotangents& slices = parts().slices;
  if (!slices.empty() && slices[0].axis != term.axis) {
    blame(source);
  }
  slices.push_back(term);
}

void CotangentSum::add(const Piece& term, const Array& primal, std::string_view source) {
  blame(source);
  const Size& count = term.values.shape(term.axis);
  const Size& total = primal.shape(term.axis);
  if (is_long(term, total)) {
    add_dense(padded(term, primal));
    return;
  }
  parts().pieces.push_back(term);
  if (count.is_fixed() && total.is_fixed() && total != 0) {
    parts_->covered += static_cast<double>(count.fixed()) / static_cast<double>(total.fixed());
  }
  if (parts_->covered >= most_covered && parts_->pieces.size() >= short_axis) {
    add_up_pieces(primal);
  }
}

Cotangent CotangentSum::take(const Array& primal) {
  Cotangents slices;
  if (parts_ != nullptr) {
    add_up_pieces(primal);
    slices = std::move(parts_->slices);
    parts_.reset();
  }
  Array dense = std::exchange(dense_, {});
  if (wide_.defined()) {
    dense = astype(add_tangents(std::exchange(wide_, {}), dense), DType::float32);
  }
  dense_terms_ = 0;
  if (slices.empty()) {
    return dense;
  }
  if (culprit_.empty()) {
    return sum_of_slices(slices, primal.shape(slices[0].axis));
  }
  const AtLine at(culprit_line_);
  for (int axis = 0; axis < primal.rank(); ++axis) {
    for (const Cotangent& batch : in_batches(slices, axis, primal.shape(axis))) {
      dense = add_tangents(dense, densify_slices(batch, primal.shape(axis), culprit_));
    }
  }
  return dense;
}

CotangentSum::Parts& CotangentSum::parts() {
  if (parts_ == nullptr) {
    parts_ = std::make_unique<Parts>();
  }
  return *parts_;
}

void CotangentSum::blame(std::string_view source) {
  if (culprit_.empty()) {
    culprit_ = source;
    culprit_line_ = current_line();
  }
}

void CotangentSum::add_dense(const Array& term) {
  if (term.dtype() == DType::float32 && ++dense_terms_ % most_narrow_terms == 0) {
    wide_ = add_tangents(wide_, astype(std::exchange(dense_, {}), DType::float64));
  }
  dense_ = add_tangents(dense_, term);
}

void CotangentSum::add_up_pieces(const Array& primal) {
  const AtLine at(culprit_line_);
  std::map<std::pair<int, std::int64_t>, std::vector<Piece>> alike;
  for (Piece& piece : std::exchange(parts_->pieces, {})) {
    alike[{piece.axis, piece.step}].push_back(std::move(piece));
  }
  parts_->covered = 0;
  for (auto& [kind, pieces] : alike) {
    const Size& total = primal.shape(kind.first);
    if (pieces.size() <= most_padded) {
      for (const Piece& piece : pieces) {
        add_dense(padded(piece, primal));
      }
    } else if (primal.dtype() == DType::float32 && pieces.size() >= most_narrow_terms) {
      for (Piece& piece : pieces) {
        piece.values = astype(piece.values, DType::float64);
      }
      wide_ = add_tangents(wide_, add_pieces(pieces, total));
    } else {
      add_dense(add_pieces(pieces, total));
    }
  }
}

}  // namespace pullback::detail
