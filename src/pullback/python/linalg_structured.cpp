// The engine's side of the packed, banded and Toeplitz functions of `pullback.linalg`.
#include <nanobind/stl/string.h>

#include "pullback/linalg/banded.h"
#include "pullback/linalg/lu_factor.h"
#include "pullback/linalg/structured.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using Given = const ArrayLike&;

const Bindings bindings([](nb::module_& module) {
  module.def("linalg_require_finite", [](Given x, const std::string& message) {
    detail::require(all(isfinite(x)), ErrorKind::value, message);
  });
  module.def("linalg_lu_factor", [](Given a) {
    const auto [lu, piv] = linalg::lu_factor(a);
    return ArrayList{{lu, piv}};
  });
  module.def("linalg_lu_solve", [](Given lu, Given piv, Given b, int trans) {
    return linalg::lu_solve({lu, piv}, b, static_cast<linalg::Transposition>(trans));
  });
  module.def("linalg_solve_banded", [](std::int64_t below, std::int64_t above, Given ab, Given b) {
    return linalg::solve_banded({below, above}, ab, b);
  });
  define(module, "linalg_cholesky_banded", linalg::cholesky_banded);
  define(module, "linalg_cho_solve_banded", linalg::cho_solve_banded);
  define(module, "linalg_solveh_banded", linalg::solveh_banded);
  define(module, "linalg_solve_toeplitz", linalg::solve_toeplitz);
  define(module, "linalg_block_diag", linalg::block_diag);
  define(module, "linalg_toeplitz", linalg::toeplitz);
  define(module, "linalg_circulant", linalg::circulant);
  define(module, "linalg_multi_dot", linalg::multi_dot);
});

}  // namespace
}  // namespace pullback::python
