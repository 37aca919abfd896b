#include "pullback/linalg/eigen_series.h"

#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::linalg::detail {
namespace {

// The term of `order`: that of the vectors, or else that of the values.
Array term_of(const EigenSeries& series, int order, bool of_vectors) {
  Arrays z{series.right};
  Arrays w(1);
  for (int k = 1; k <= order; ++k) {
    Array r = series.change(z.back());
    for (int l = 1; l < k; ++l) {
      r = r - chain(z[k - l], w[l]);
    }
    w.push_back(inner_products(series.left, r));
    if (k < order || of_vectors) {
      z.push_back(series.solve(chain(series.right, w.back()) - r));
    }
  }
  return of_vectors ? z.back() : w.back();
}

}  // namespace

Array EigenSeries::value_term(int order) const { return term_of(*this, order, false); }
Array EigenSeries::vector_term(int order) const { return term_of(*this, order, true); }

Array with_length_kept(const Array& z) {
  const Array total = sum(squared_magnitude(z), Axes{-2}, true);
  return chain(z, sqrt(stop_gradient(total) / total));
}

Array phases_kept(const Array& z, const Array& anchors) {
  const Array is_anchor = expand_dims(arange(z.shape(-2)), -1) == anchors;
  const Array component = sum(where(is_anchor, z, 0.0), Axes{-2}, true);
  const Array slope = imag(component) / real(component);
  const Array cosine = 1.0 / sqrt(1.0 + square(slope));
  return make_complex(cosine, -slope * cosine);
}

Array with_phase_kept(const Array& z, const Array& anchors) {
  return chain(z, phases_kept(z, anchors));
}

Array shared_among_ties(const Array& terms, const Array& keys) {
  const Array ties = astype(keys == transpose(keys), real_dtype(terms.dtype()));
  return chain(chain_matmul(terms, ties), 1.0 / sum(ties, Axes{-2}, true));
}

Array guard_parts(const Array& x, const Array& orders, const std::vector<Complaint>& complaints) {
  return by_parts(x, [&](const Array& part) { return guard_orders(part, orders, complaints); });
}

}  // namespace pullback::linalg::detail
