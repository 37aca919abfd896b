// Functions of symmetric matrices. With E = V^T D V for a change D, the term of order k in the
// series of V^T f(A + D) V is, at (i0, ik), the sum over the indices between them of
//   f[w_i0, ..., w_ik] E[i0, i1] ... E[i(k-1), ik]
// (Daleckii and Krein). The divided differences of f have limits where eigenvalues meet.
#include "pullback/graph/stage.h"
#include "pullback/linalg/divided_differences.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/transforms/vmap.h"

namespace pullback::linalg {
namespace detail {
namespace {

// The scalar function `graph` of each element of `x`.
Array map_elements(const Graph& graph, const Arrays& captures, const Array& x) {
  const Array flat = ravel(x);
  Batched inputs{{flat}, Flags(1 + captures.size())};
  inputs.arrays.insert(inputs.arrays.end(), captures.begin(), captures.end());
  inputs.batched[0] = true;
  const Batched outputs = replay_batched(graph, inputs, flat.shape(0));
  return reshape(with_members(outputs.arrays[0], outputs.batched[0], flat.shape(0)), x.shape());
}

Array contract(const Array& differences, const Array& e, int order) {
  Array product = differences;
  for (int step = 0; step < order; ++step) {
    // E on the step's two axes. From the second step on, the first of them is then summed away.
    Array factor = step == 0 ? e : expand_dims(e, -3);
    const int later = order - 1 - step;
    for (int axis = 0; axis < later; ++axis) {
      factor = expand_dims(factor, -1);
    }
    product = chain(product, factor);
    product = step == 0 ? product : sum(product, Axes{-2 - later});
  }
  return product;
}

Array rotate(const Array& v, const Array& x) {
  return chain_matmul(chain_matmul(v, x), transpose(v));
}

}  // namespace
}  // namespace detail

Array funmh(const Array& a, const std::function<Array(const Array&)>& f) {
  using detail::transpose;
  const Array matrices = detail::as_square("funmh", a);
  const DType dtype = matrices.dtype();
  detail::Staged staged = detail::stage("funmh", {{dtype, {}}}, [&](const Arrays& eigenvalue) {
    const Array y = f(eigenvalue[0]);
    if (y.rank() != 0) {
      throw ShapeError("funmh: `f` is given one eigenvalue and must return a scalar, but returned ",
                       "shape ", y.shape(), ". For a different `f` in each member, use `vmap`.");
    }
    return Arrays{astype(y, dtype)};
  });
  const auto graph = std::make_shared<const detail::Graph>(std::move(staged.graph));

  const detail::Spectrum spectrum = detail::symmetric_spectrum("funmh", matrices);
  const Array& v = spectrum.sides[0];
  const Array values = detail::map_elements(*graph, staged.captures, spectrum.values);
  const Array frozen = chain_matmul(chain(v, values), transpose(v));

  Arrays operands = spectrum.operands();
  operands.insert(operands.end(), staged.captures.begin(), staged.captures.end());
  const auto term = [graph](int order, const Array& change, const Arrays& all) {
    const Arrays captures(all.begin() + 2, all.end());
    const auto mapped = [&](const Array& x) { return detail::map_elements(*graph, captures, x); };
    const Array differences = detail::divided_differences(mapped, detail::from_row(all[0]), order);
    const Array e = detail::rotate(transpose(all[1]), detail::symmetric_part(change));
    return Arrays{detail::rotate(all[1], detail::contract(differences, e, order))};
  };
  return detail::symmetric_part(detail::with_series({frozen}, matrices, operands, term)[0]);
}

}  // namespace pullback::linalg
