#include "pullback/transforms/cotangent_sum.h"

#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

constexpr int most_narrow_terms = 32;

Cotangent join_slices(const Cotangents& terms, int axis) {
  Arrays values;
  Arrays indices;
  for (const Cotangent& term : terms) {
    if (term.axis == axis) {
      values.push_back(term.values);
      indices.push_back(term.indices);
    }
  }
  return values.empty() ? Cotangent() : Cotangent(concat(values, axis), concat(indices), axis);
}

}  // namespace

void CotangentSum::add(const Cotangent& term, std::string_view source) {
  if (!term.values.defined()) {
    return;
  }
  const bool sliced = term.indices.defined();
  if (culprit_.empty() && (!sliced || (!slices_.empty() && slices_[0].axis != term.axis))) {
    culprit_ = source;
    culprit_line_ = current_line();
  }
  if (sliced) {
    slices_.push_back(term);
    return;
  }
  if (term.values.dtype() == DType::float32 && ++dense_terms_ % most_narrow_terms == 0) {
    wide_ = add_tangents(wide_, astype(std::exchange(dense_, {}), DType::float64));
  }
  dense_ = add_tangents(dense_, term.values);
}

Cotangent CotangentSum::take(const Array& primal) {
  Array dense = std::exchange(dense_, {});
  if (wide_.defined()) {
    dense = astype(std::exchange(wide_, {}) + dense, DType::float32);
  }
  dense_terms_ = 0;
  const Cotangents terms = std::exchange(slices_, {});
  if (terms.empty()) {
    return dense;
  }
  if (culprit_.empty()) {
    return join_slices(terms, terms[0].axis);
  }
  const AtLine at(culprit_line_);
  for (int axis = 0; axis < primal.rank(); ++axis) {
    if (const Cotangent slices = join_slices(terms, axis); slices.values.defined()) {
      dense = add_tangents(dense, densify_slices(slices, primal.shape(axis), culprit_));
    }
  }
  return dense;
}

}  // namespace pullback::detail
