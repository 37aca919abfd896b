// The engine's side of `pullback.linalg`, which adds the keywords, the named tuples and the docs.
#include "pullback/linalg/linalg.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>

#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

using Matrices = const ArrayLike&;

// `rtol` is None or an array.
linalg::RankOptions rank_options(nb::handle rtol, nb::handle atol) {
  return {rtol.is_none() ? std::nullopt : std::optional(to_array(rtol)), to_array(atol)};
}

void define_of_one(nb::module_& module, const char* name, Array (*function)(const Array&)) {
  module.def(name, [function](Matrices a) { return function(a); });
}

void define_solves(nb::module_& module) {
  module.def("linalg_cholesky", [](Matrices a, bool upper) { return linalg::cholesky(a, upper); });
  module.def("linalg_cholesky_ex", [](Matrices a, bool upper) {
    const auto [factor, ok] = linalg::cholesky_ex(a, upper);
    return ArrayList{{factor, ok}};
  });
  module.def("linalg_mvn_logpdf",
             [](const ArrayLike& x, const ArrayLike& mean, Matrices cov, bool raises) {
               return linalg::mvn_logpdf(x, mean, cov, raises);
             });
  module.def("linalg_solve_triangular",
             [](Matrices a, Matrices b, bool lower, bool trans, bool unit_diagonal) {
               return linalg::solve_triangular(a, b, {lower, trans, unit_diagonal});
             });
  module.def("linalg_cho_solve",
             [](Matrices c, bool lower, Matrices b) { return linalg::cho_solve(c, lower, b); });
  module.def("linalg_solve", [](Matrices a, Matrices b) { return linalg::solve(a, b); });
  module.def("linalg_matrix_power",
             [](Matrices a, std::int64_t n) { return linalg::matrix_power(a, n); });
  module.def("linalg_lu", [](Matrices a) {
    const auto [p, l, u] = linalg::lu(a);
    return ArrayList{{p, l, u}};
  });
  module.def("linalg_slogdet", [](Matrices a) {
    const auto [sign, logabsdet] = linalg::slogdet(a);
    return ArrayList{{sign, logabsdet}};
  });
  define_of_one(module, "linalg_inv", linalg::inv);
  define_of_one(module, "linalg_det", linalg::det);
  define_of_one(module, "linalg_expm", linalg::expm);
}

void define_orthogonal(nb::module_& module) {
  module.def("linalg_qr", [](Matrices a, bool complete) {
    const auto [q, r] =
        linalg::qr(a, complete ? linalg::QrMode::complete : linalg::QrMode::reduced);
    return ArrayList{{q, r}};
  });
  module.def("linalg_eigh", [](Matrices a) {
    const auto [values, vectors] = linalg::eigh(a);
    return ArrayList{{values, vectors}};
  });
  module.def("linalg_funmh", [](Matrices a, nb::handle on_lists) {
    return linalg::funmh(a, [f = to_function(on_lists)](const Array& x) { return f({x}).at(0); });
  });
  module.def("linalg_svd", [](Matrices a, bool full_matrices) {
    const auto [u, s, vh] = linalg::svd(a, full_matrices);
    return ArrayList{{u, s, vh}};
  });
  module.def("linalg_polar", [](Matrices a, bool left) {
    const auto [u, p] = linalg::polar(a, left ? linalg::PolarSide::left : linalg::PolarSide::right);
    return ArrayList{{u, p}};
  });
  define_of_one(module, "linalg_eigvalsh", linalg::eigvalsh);
  define_of_one(module, "linalg_svdvals", linalg::svdvals);
}

void define_ranks(nb::module_& module) {
  module.def(
      "linalg_matrix_rank",
      [](Matrices a, nb::handle rtol, nb::handle atol) {
        return linalg::matrix_rank(a, rank_options(rtol, atol));
      },
      "a"_a, "rtol"_a.none(), "atol"_a);
  module.def(
      "linalg_pinv",
      [](Matrices a, nb::handle rtol, nb::handle atol) {
        return linalg::pinv(a, rank_options(rtol, atol));
      },
      "a"_a, "rtol"_a.none(), "atol"_a);
  module.def(
      "linalg_lstsq",
      [](Matrices a, Matrices b, nb::handle rtol) {
        const auto [x, residuals, rank, s] = linalg::lstsq(a, b, rank_options(rtol, nb::int_(0)));
        return ArrayList{{x, residuals, rank, s}};
      },
      "a"_a, "b"_a, "rtol"_a.none());
}

void define_norms(nb::module_& module) {
  nb::enum_<linalg::NamedNorm>(module, "NamedNorm")
      .value("fro", linalg::NamedNorm::frobenius)
      .value("nuc", linalg::NamedNorm::nuclear);
  module.def(
      "linalg_vector_norm",
      [](const ArrayLike& x, const AxesLike& axis, bool keepdims, double ord) {
        return linalg::vector_norm(x, {axis, keepdims, ord});
      },
      "x"_a, "axis"_a.none(), "keepdims"_a, "ord"_a);
  module.def("linalg_matrix_norm", [](Matrices x, linalg::MatrixOrder ord, bool keepdims) {
    return linalg::matrix_norm(x, ord, keepdims);
  });
  module.def(
      "linalg_norm",
      [](const ArrayLike& x, std::optional<linalg::MatrixOrder> ord, const AxesLike& axis,
         bool keepdims) { return linalg::norm(x, {ord, axis, keepdims}); },
      "x"_a, "ord"_a.none(), "axis"_a.none(), "keepdims"_a);
  module.def("linalg_cond",
             [](Matrices a, linalg::MatrixOrder ord) { return linalg::cond(a, ord); });
}

const Bindings bindings([](nb::module_& module) {
  define_solves(module);
  define_orthogonal(module);
  define_ranks(module);
  define_norms(module);
});

}  // namespace
}  // namespace pullback::python
