// Functions of Hermitian matrices. With E = V^H D V for a change D, the term of order k in the
// series of V^H f(A + D) V is, at (i0, ik), the sum over the indices between them of
//   f[w_i0, ..., w_ik] E[i0, i1] ... E[i(k-1), ik]
// (Daleckii and Krein). The divided differences of f have limits where eigenvalues meet.
#include "pullback/graph/lists.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/stage.h"
#include "pullback/linalg/divided_differences.h"
#include "pullback/linalg/inner_products.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/spectrum.h"
#include "pullback/transforms/vmap.h"

namespace pullback::linalg {
namespace detail {
namespace {

// One output of the scalar function `graph`, for each element of `x`.
Array map_elements(const Graph& graph, const Arrays& captures, const Array& x, std::size_t output) {
  const Array flat = ravel(x);
  Batched inputs{{flat}, Flags(1 + captures.size())};
  inputs.arrays.insert(inputs.arrays.end(), captures.begin(), captures.end());
  inputs.batched[0] = true;
  const Batched outputs = replay_batched(graph, inputs, flat.shape(0));
  return reshape(with_members(outputs.arrays[output], outputs.batched[output], flat.shape(0)),
                 x.shape());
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
  return chain_matmul(chain_matmul(v, x), adjoint(v));
}

// The function of `a` that one output of `graph` gives: the real or imaginary part of f.
Array real_function(const Array& a, const Spectrum& spectrum,
                    const std::shared_ptr<const Graph>& graph, const Arrays& captures,
                    std::size_t output) {
  const Array& v = spectrum.sides[0];
  const Array values = map_elements(*graph, captures, spectrum.values, output);
  const Array frozen = chain_matmul(chain(v, values), adjoint(v));
  const auto term = [graph, output](int order, const Array& change, const Arrays& all) {
    const auto mapped = [&](const Array& x) {
      return map_elements(*graph, part(all, 2), x, output);
    };
    const Array differences = divided_differences(mapped, from_row(all[0]), order);
    const Array e = rotate(adjoint(all[1]), hermitian_part(change));
    return Arrays{rotate(all[1], contract(differences, e, order))};
  };
  return hermitian_part(with_series({frozen}, a, joined(spectrum.operands(), captures), term)[0]);
}

}  // namespace
}  // namespace detail

Array funmh(const Array& a, const std::function<Array(const Array&)>& f) {
  const Array matrices = detail::as_square("funmh", a);
  const DType dtype = real_dtype(matrices.dtype());
  bool is_complex = false;
  detail::Staged staged = detail::stage("funmh", {{dtype, {}}}, [&](const Arrays& eigenvalue) {
    const Array y = f(eigenvalue[0]);
    if (y.rank() != 0) {
      throw ShapeError("funmh: `f` is given one eigenvalue and must return a scalar, but returned ",
                       "shape ", y.shape(), ". For a different `f` in each member, use `vmap`.");
    }
    is_complex = y.is_complex();
    return detail::split_parts({astype(y, is_complex ? complex_dtype(dtype) : dtype)});
  });
  const auto graph = std::make_shared<const detail::Graph>(std::move(staged.graph));
  const detail::Spectrum spectrum = detail::symmetric_spectrum("funmh", matrices);
  Array first = detail::real_function(matrices, spectrum, graph, staged.captures, 0);
  if (!is_complex) {
    return first;
  }
  const Array second = detail::real_function(matrices, spectrum, graph, staged.captures, 1);
  return second.is_complex() ? make_complex(real(first) - imag(second), imag(first) + real(second))
                             : make_complex(first, second);
}

}  // namespace pullback::linalg
