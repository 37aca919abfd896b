#include "pullback/linalg/eigen_series.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/ops/complex/linear.h"

namespace pullback::linalg {
namespace detail {
namespace {

// The longer side has further vectors for the value 0, so a singular value of 0 is repeated there.
// The other side's vector keeps its first derivative, but the second is found from the first of
// both. A complex u `follows` the phase of its v, which at zero it cannot do.
Array guard_vectors(const Array& vectors, const Array& values, const Array& a, bool follows) {
  const Array zero = negligible_values(values);
  const Array is_longer = (Array(vectors.shape(-2)) > values.shape(-1)) | follows;
  const auto no_first = [](const Failure& failure) {
    return text("svd: singular value ", failure.position, " of ", failure.subject, " is repeated ",
                "or zero, so its vectors have no derivative. Use `polar` for U V^T, `pinv` or ",
                "`funmh`, or read only the vectors of simple values.");
  };
  const auto no_second = [](const Failure& failure) {
    return text("svd: singular value ", failure.position, " of ", failure.subject, " is zero, so ",
                "its vectors are differentiated only once, or so near another that rounding ",
                "swamps a derivative of this order. Use `polar`, `pinv`, or `eigh` or `funmh` of ",
                "a^T a or a a^T.");
  };
  const Array lacks_partner = not_equal(a.shape(-2), a.shape(-1)) | a.is_complex();
  const Array at_zero = where(is_longer, 1.0, where(lacks_partner, 2.0, small::infinity));
  const Array orders = first_lost_order(values);
  return guard_parts(vectors, where(zero & (at_zero < orders), at_zero, orders),
                     {no_first, no_second});
}

// U S^-1 V^H x.
Array apply_dual(const Arrays& factors, const Array& x) {
  const Array inverse = transpose(reciprocal_where(factors[0] != 0, factors[0]));
  return chain_matmul(factors[1], chain(inverse, chain_matmul(adjoint(factors[2]), x)));
}

// The columns of the square `u` past those of the `thin` factors of `a`.
Array guarded_complement(const Array& u, const Array& anchors, const Spectrum& thin,
                         const Array& a) {
  const Size& k = thin.values.shape(-1);
  const Size extra = u.shape(-1) - k;
  const Array is_repeated =
      (Array(extra) > 1) | any(negligible_values(thin.values), Axes{-1}, true);
  const auto complaint = [](const Failure& failure) {
    return text("svd: the vectors of ", failure.subject, " past its singular values belong to a ",
                "repeated value of zero, so they have no derivative. Pass full_matrices=False, ",
                "or use `polar` or `pinv` for a projector.");
  };
  Array rest = live_complement(slice(u, -1, k, extra), a, thin.operands(), apply_dual);
  if (anchors.defined()) {
    rest = with_phase_kept(rest, slice(anchors, -1, k, extra));
  }
  return by_parts(
      rest, [&](const Array& part) { return guard_derivatives(part, {is_repeated, complaint}); });
}

}  // namespace
}  // namespace detail

SvdResult svd(const Array& a, bool full_matrices) {
  using detail::Spectrum;
  const Array matrices = detail::as_matrices("svd", a);
  const Spectrum whole = detail::singular_spectrum(
      "svd", matrices, full_matrices ? detail::Vectors::full : detail::Vectors::thin);
  const Array& s = whole.values;
  if (!matrices.is_traced()) {
    return {whole.sides[0], detail::from_row(s), detail::adjoint(whole.sides[1])};
  }
  const Size& k = s.shape(-1);
  const Spectrum thin{
      s, {detail::first_columns(whole.sides[0], k), detail::first_columns(whole.sides[1], k)}};
  Arrays sides = detail::live_vectors(thin, matrices);
  const bool is_complex = matrices.is_complex();
  if (is_complex) {
    const Array phases = detail::phases_kept(sides[1], detail::first_columns(whole.anchors[1], k));
    sides = {chain(sides[0], phases), chain(sides[1], phases)};
  }
  for (std::size_t i = 0; i < 2; ++i) {
    sides[i] = detail::guard_vectors(sides[i], s, matrices, is_complex && i == 0);
    if (const Size& width = whole.sides[i].shape(-1); width != k) {
      const Spectrum facing{s, {thin.sides[i], thin.sides[1 - i]}};
      const Array rest =
          detail::guarded_complement(whole.sides[i], is_complex ? whole.anchors[i] : Array(),
                                     facing, i == 0 ? matrices : detail::adjoint(matrices));
      sides[i] = detail::side_by_side(sides[i], rest, width);
    }
  }
  return {sides[0], detail::guarded_values("svd", thin, matrices), detail::adjoint(sides[1])};
}

Array svdvals(const Array& a) {
  return detail::singular_values("svdvals", detail::as_matrices("svdvals", a));
}

}  // namespace pullback::linalg
