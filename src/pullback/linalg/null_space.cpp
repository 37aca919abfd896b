// Any rotation of a basis is another, so LAPACK's has no derivative. This one is a function of the
// space alone: the orthonormal basis that is nearest to some of the coordinate axes.
#include "pullback/linalg/dense_op.h"
#include "pullback/linalg/kernels/eigenproblems.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"

namespace pullback::linalg {
namespace detail {
namespace {

// From k orthonormal columns to k columns of the identity, in their order. Each in turn is the axis
// that lies most nearly in what is left of the span.
class NearestAxes final : public Named<"nearest_axes", DenseOp> {
 private:
  Results results(const Arrays& inputs) const override {
    return {{inputs[0].shape(-2), inputs[0].shape(-1), false}};
  }

  Status run(Denses& in, Denses& out) const override {
    // The projection of each axis, as a column.
    const Dense shadows = dense::adjoint(in[0]);
    const Index k = shadows.rows();
    std::vector<double> sizes(shadows.columns());
    std::vector<Index> axes;
    while (std::ssize(axes) < k) {
      for (Index j = 0; j < shadows.columns(); ++j) {
        sizes[j] = dense::norm(shadows.column(j));
      }
      const Index axis = axes.emplace_back(dense::first_largest(sizes));
      const Dense unit = 1 / sizes[axis] * Dense(shadows.column(axis));
      dense::add_product(-1, unit, dense::adjoint_product(unit, shadows), shadows);
    }
    std::ranges::sort(axes);
    for (Index j = 0; j < k; ++j) {
      out[0](axes[j], j) = 1;
    }
    return {};
  }
};

}  // namespace
}  // namespace detail

Array null_space(const Array& a, const RankOptions& options) {
  using detail::adjoint;
  const Array matrices = detail::as_matrices("null_space", a);
  const Size& n = matrices.shape(-1);
  const bool is_tall = is_fixed({matrices.shape(-2), n}) && matrices.shape(-2).fixed() >= n.fixed();
  const detail::Spectrum whole = detail::singular_spectrum(
      "null_space", matrices, is_tall ? detail::Vectors::thin : detail::Vectors::full);
  const Array kept = detail::kept_values(whole.values, matrices, options);
  const Size rank = detail::shared_count(
      sum(kept, Axes{-2, -1}),
      "null_space: the members of a batch must have one rank, since that decides the shape of the "
      "result. For the projector on each null space, use eye(n) - pinv(a) @ a.");
  const Array basis = slice(whole.sides[1], -1, rank, n - rank);
  const Array axes = detail::narrowed(
      detail::DenseOp::apply<detail::NearestAxes>({detail::in_double(basis)})[0], basis.dtype());
  Array shadows = matmul(basis, matmul(adjoint(basis), axes));
  if (matrices.is_traced()) {
    // The projector is I - pinv(A) A. Only its derivatives come from that, which is less accurate.
    const Size& k = whole.values.shape(-1);
    const detail::Spectrum thin{
        whole.values,
        {detail::first_columns(whole.sides[0], k), detail::first_columns(whole.sides[1], k)}};
    const Array rest =
        matmul(detail::truncated_inverse(thin, kept, matrices), matmul(matrices, axes));
    shadows = shadows + (stop_gradient(rest) - rest);
  }
  return polar(shadows).u;
}

}  // namespace pullback::linalg
