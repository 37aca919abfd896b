#include "pullback/linalg/eigen_series.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"

namespace pullback::linalg {

EighResult eigh(const Array& a) {
  const Array matrices = detail::as_square("eigh", a);
  const detail::Spectrum spectrum = detail::symmetric_spectrum("eigh", matrices);
  const Array values = detail::guarded_values("eigh", spectrum, matrices);
  if (!matrices.is_traced()) {
    return {values, spectrum.sides[0]};
  }
  const auto complaint = [](const detail::Failure& failure) {
    return text("eigh: eigenvalue ", failure.position, " of ", failure.subject, " is repeated, so ",
                "its eigenvector has no derivative, or so near another that rounding swamps one ",
                "of this order. Use `funmh` for V f(w) V^T, or read only the other eigenvectors.");
  };
  Array vectors = detail::live_vectors(spectrum, matrices)[0];
  if (vectors.is_complex()) {
    vectors = detail::with_phase_kept(vectors, spectrum.anchors[0]);
  }
  return {values,
          detail::guard_parts(vectors, detail::first_lost_order(spectrum.values), {complaint})};
}

Array eigvalsh(const Array& a) {
  return detail::symmetric_values("eigvalsh", detail::as_square("eigvalsh", a));
}

}  // namespace pullback::linalg
