// The engine's side of the general eigenproblem, the matrix functions and the matrix equations.
#include "pullback/linalg/eig.h"
#include "pullback/linalg/eigh_tridiagonal.h"
#include "pullback/linalg/equations.h"
#include "pullback/linalg/matrix_functions.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

using Matrices = const ArrayLike&;

std::optional<Array> unless_none(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(to_array(object));
}

ArrayList those_defined(Arrays arrays) {
  std::erase_if(arrays, [](const Array& x) { return !x.defined(); });
  return {std::move(arrays)};
}

void define_eigenproblems(nb::module_& module) {
  module.def(
      "linalg_eig",
      [](Matrices a, nb::handle b, bool left, bool right) {
        const auto [values, rights, lefts] = linalg::eig(a, {unless_none(b), left, right});
        return those_defined({values, lefts, rights});
      },
      "a"_a, "b"_a.none(), "left"_a, "right"_a);
  module.def("linalg_eigh_tridiagonal", [](const ArrayLike& d, const ArrayLike& e, bool values_only,
                                           const ArrayList& bounds, bool are_indices) {
    linalg::TridiagonalOptions options{.eigvals_only = values_only};
    if (are_indices) {
      options.select =
          linalg::IndexRange{bounds.at(0).item<std::int64_t>(), bounds.at(1).item<std::int64_t>()};
    } else if (!bounds.empty()) {
      options.select = linalg::ValueRange{bounds.at(0), bounds.at(1)};
    }
    const auto [values, vectors] = linalg::eigh_tridiagonal(d, e, options);
    return those_defined({values, vectors});
  });
  module.def(
      "linalg_null_space",
      [](Matrices a, nb::handle rtol) { return linalg::null_space(a, {unless_none(rtol)}); }, "a"_a,
      "rtol"_a.none());
}

const Bindings bindings([](nb::module_& module) {
  define_eigenproblems(module);
  define(module, "linalg_sqrtm", linalg::sqrtm);
  define(module, "linalg_logm", linalg::logm);
  define(module, "linalg_solve_sylvester", linalg::solve_sylvester);
  define(module, "linalg_solve_continuous_lyapunov", linalg::solve_continuous_lyapunov);
  define(module, "linalg_solve_discrete_lyapunov", linalg::solve_discrete_lyapunov);
  module.def(
      "linalg_solve_are",
      [](bool is_discrete, Matrices a, Matrices b, Matrices q, Matrices r, nb::handle e,
         nb::handle s) {
        const auto solve = is_discrete ? linalg::solve_discrete_are : linalg::solve_continuous_are;
        return solve(a, b, q, r, {unless_none(e), unless_none(s)});
      },
      "is_discrete"_a, "a"_a, "b"_a, "q"_a, "r"_a, "e"_a.none(), "s"_a.none());
});

}  // namespace
}  // namespace pullback::python
