// Polynomials, integrals, interpolators and distances. The Python modules of those names add
// SciPy's signatures, the trees and the docs.
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "pullback/numerics/distance.h"
#include "pullback/numerics/interpolate/bspline.h"
#include "pullback/numerics/interpolate/cubics.h"
#include "pullback/numerics/interpolate/grid.h"
#include "pullback/numerics/polynomials.h"
#include "pullback/numerics/quad.h"
#include "pullback/numerics/simpson.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using namespace nb::literals;
using namespace interpolate;

using In = const ArrayLike&;

void define_polynomials(nb::module_& module) {
  module.def(
      "vander",
      [](In x, nb::handle count, bool increasing) {
        return vander(x, count.is_none() ? std::nullopt : std::optional(to_size(count)),
                      increasing);
      },
      "x"_a, "N"_a = nb::none(), "increasing"_a = false,
      "A row of `N` powers for each element of the vector `x`, by default the highest first.\n\n"
      "Without `N` the matrix is square. Raises ShapeError unless `x` is a vector.");
  define(module, "polyadd", polyadd, "a1"_a, "a2"_a,
         "The coefficients of the sum of two polynomials.");
  define(module, "polysub", polysub, "a1"_a, "a2"_a,
         "The coefficients of the difference of two polynomials.");
  define(module, "polymul", polymul, "a1"_a, "a2"_a,
         "The coefficients of the product of two polynomials.\n\n"
         "A factor's leading zeros are dropped, unless it is traced.");
  define(module, "polyder", polyder, "p"_a, "m"_a = 1,
         "The coefficients of a polynomial's derivative of order `m`.\n\n"
         "Raises ValueError if `m` is negative.");
  module.def(
      "polyint",
      [](In p, int m, nb::handle k) { return polyint(p, m, k.is_none() ? 0 : to_array(k)); }, "p"_a,
      "m"_a = 1, "k"_a = nb::none(),
      "The coefficients of a polynomial's integral of order `m`.\n\n"
      "`k` has a constant for each integration, or one for all, and is 0 by default.\n"
      "Raises ValueError unless `m` is from 0 to 1000, or if `k` is too short.");
  define(module, "roots", roots, "p"_a,
         "The roots of the polynomial with the coefficients `p`, always as complex numbers.\n\n"
         "Leading zeros are dropped, but raise ValueError if `p` is traced. Differentiating a\n"
         "repeated root raises LinAlgError.");
  define(module, "poly", poly, "seq_of_zeros"_a,
         "The monic polynomial with these roots, or the characteristic one of a square matrix.\n\n"
         "It is real for a real matrix, and for conjugate pairs unless they are traced.");
  module.def(
      "polyfit",
      [](In x, In y, int degree, nb::handle w, nb::handle rcond, std::optional<bool> scaled) {
        const Polyfit fit(x, y, degree, {to_optional_array(w), to_optional_array(rcond)});
        return ArrayList{{fit.coefficients, fit.residuals, fit.rank, fit.singular_values, fit.rcond,
                          scaled ? fit.covariance(*scaled) : Array()}};
      },
      "x"_a, "y"_a, "deg"_a, "w"_a.none(), "rcond"_a.none(), "scaled"_a.none());
}

void define_integrals(nb::module_& module) {
  define(module, "simpson", integrate::simpson);
  module.def("quad", [](const nb::callable& f, In a, In b, double epsabs, double epsrel,
                        std::int64_t limit, In points, bool complex_func) {
    const Function flat = to_function(f);
    const auto [value, error] = integrate::quad([&](const Array& x) { return flat({x})[0]; }, a, b,
                                                {epsabs, epsrel, limit, points, complex_func});
    return ArrayList{{value, error}};
  });
}

void define_distances(nb::module_& module) {
  namespace distance = spatial::distance;
  // One set of points gives `pdist`. The metric is a number or a function of a list of two rows.
  module.def("distances", [](const ArrayList& sets, nb::handle metric, nb::handle options) {
    const Arrays given = to_optional_arrays(options);
    distance::Metric own;
    if (nb::isinstance<int>(metric)) {
      own = static_cast<distance::NamedMetric>(nb::cast<int>(metric));
    } else {
      own = [f = to_function(metric)](const Array& u, const Array& v) { return f({u, v})[0]; };
    }
    const distance::MetricOptions named{given.at(0), given.at(1), given.at(2), given.at(3)};
    return sets.size() == 1 ? distance::pdist(sets[0], own, named)
                            : distance::cdist(sets.at(0), sets.at(1), own, named);
  });
  define(module, "squareform", distance::squareform);
}

Extrapolate mode(int number) { return static_cast<Extrapolate>(number); }

// What `PPoly` and `BSpline` both have.
template <class Spline>
nb::class_<Spline> define_spline(nb::module_& module, const char* name) {
  return nb::class_<Spline>(module, name)
      .def_ro("c", &Spline::c, nb::rv_policy::copy)
      .def_ro("axis", &Spline::axis)
      .def_prop_ro("extrapolate", [](const Spline& s) { return static_cast<int>(s.extrapolate); })
      .def("evaluate", [](const Spline& s, In x, int nu) { return s(x, nu); })
      .def("derivative", &Spline::derivative)
      .def("antiderivative", &Spline::antiderivative)
      .def("integrate", [](const Spline& s, In a, In b) { return s.integrate(a, b); });
}

void define_pieces(nb::module_& module) {
  define_spline<PPoly>(module, "PPoly")
      .def("__init__",
           [](PPoly* self, In c, In x, int extrapolate, int axis, bool descends) {
             new (self) PPoly{c, x, mode(extrapolate), axis, descends};
           })
      .def_ro("x", &PPoly::x, nb::rv_policy::copy)
      .def_ro("descends", &PPoly::descends)
      .def("at", [](const PPoly& p, In x, bool left) {
        return p.at(x, 0, left ? Side::left : Side::right);
      });
  module.def("make_ppoly", [](In c, In x, int extrapolate, int axis) {
    return PPoly::make(c, x, mode(extrapolate), axis);
  });
  module.def("make_cubic_spline",
             [](In x, In y, int first, In at_first, int last, In at_last, int extrapolate,
                int axis) -> PPoly {
               const std::array ends{SplineEnd{static_cast<SplineEnd::Kind>(first), at_first},
                                     SplineEnd{static_cast<SplineEnd::Kind>(last), at_last}};
               return CubicSpline(x, y, ends, {axis, mode(extrapolate)});
             });
  module.def("make_hermite", [](In x, In y, In dydx, int extrapolate, int axis) -> PPoly {
    return CubicHermiteSpline(x, y, dydx, {axis, mode(extrapolate)});
  });
  module.def("make_akima", [](In x, In y, bool modified, int extrapolate, int axis) -> PPoly {
    return Akima1DInterpolator(x, y, modified, {axis, mode(extrapolate)});
  });
  module.def("make_pchip", [](In x, In y, int axis) {
    const PchipInterpolator made = PchipInterpolator::make(x, y, {axis});
    return ArrayList{{made.x, made.y}};
  });
  module.def("evaluate_pchip", [](In x, In y, int extrapolate, int axis, In points, int nu) {
    return PchipInterpolator{x, y, mode(extrapolate), axis}(points, nu);
  });
  module.def("pchip_pieces", [](In x, In y, int extrapolate, int axis) {
    return PchipInterpolator{x, y, mode(extrapolate), axis}.pieces();
  });
}

void define_bsplines(nb::module_& module) {
  define_spline<BSpline>(module, "BSpline")
      .def("__init__", [](BSpline* self, In t, In c, int k, int extrapolate,
                          int axis) { new (self) BSpline{t, c, k, mode(extrapolate), axis}; })
      .def_ro("t", &BSpline::t, nb::rv_policy::copy)
      .def_ro("k", &BSpline::k);
  module.def("make_bspline", [](In t, In c, int k, int extrapolate, int axis) {
    return BSpline::make(t, c, k, mode(extrapolate), axis);
  });
  module.def("collocate", [](In t, int k, In x, const std::vector<int>& orders, In y) {
    return interpolate::detail::collocate(t, k, x, orders, y);
  });
  module.def("evaluate_nd_bspline",
             [](const ArrayList& t, In c, const std::vector<int>& k, const ArrayList& coordinates,
                const std::vector<int>& nu) { return NdBSpline{t, c, k}(coordinates, nu); });
}

void define_grids(nb::module_& module) {
  // The grid, and then the table.
  module.def("make_grid", [](const ArrayList& points, In values, int method) {
    auto f = RegularGridInterpolator::make(points, values, {static_cast<GridMethod>(method)});
    f.grid.push_back(f.table);
    return ArrayList{f.grid};
  });
  module.def("evaluate_grid",
             [](const ArrayList& grid, In table, int method, bool bounds_error,
                const ArrayList& fill, const ArrayList& coordinates, const std::vector<int>& nu) {
               const GridOptions options{static_cast<GridMethod>(method), bounds_error,
                                         fill.empty() ? Array() : fill[0]};
               return RegularGridInterpolator{grid, table, options}(coordinates, nu);
             });
}

const Bindings bindings([](nb::module_& module) {
  define_polynomials(module);
  define_integrals(module);
  define_distances(module);
  define_pieces(module);
  define_bsplines(module);
  define_grids(module);
});

}  // namespace
}  // namespace pullback::python
