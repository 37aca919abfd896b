// `argmin` and `laplace`, on lists of arrays. The Python modules add the trees.
#include "pullback/infer/laplace.h"

#include "pullback/graph/lists.h"
#include "pullback/optim/argmin.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using pullback::detail::joined;

// Neither function outlives the call.
infer::Marginal marginal_of(const nb::callable& f, const Arrays& effects, nb::handle curvature) {
  infer::LaplaceOptions options;
  if (!curvature.is_none()) {
    options.curvature = [curvature](const Arrays& params, const Arrays& u) {
      const nb::object matrix = curvature(from_arrays(joined(params, u)));
      return nb::isinstance<sparse::Matrix>(matrix)
                 ? infer::CurvatureMatrix(nb::cast<sparse::Matrix>(matrix))
                 : infer::CurvatureMatrix(to_array(matrix));
    };
  }
  const auto joint = [f = to_function(f)](const Arrays& params, const Arrays& u) {
    return f(joined(params, u))[0];
  };
  return infer::laplace(joint, effects, options);
}

const Bindings bindings([](nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "argmin",
      [](const nb::callable& f, const ArrayList& x0, bool raises) {
        const auto scalar = [f = to_function(f)](const Arrays& x) { return f(x)[0]; };
        return ArrayList{optim::argmin(scalar, x0, {raises})};
      },
      "f"_a, "x0"_a, "raises"_a);
  module.def(
      "laplace",
      [](const nb::callable& f, const ArrayList& effects, nb::handle curvature,
         const ArrayList& params) { return marginal_of(f, effects, curvature)(params); },
      "f"_a, "effects"_a, "curvature"_a.none(), "params"_a);
  module.def(
      "laplace_modes",
      [](const nb::callable& f, const ArrayList& effects) {
        return ArrayList{marginal_of(f, effects, nb::none()).modes({})};
      },
      "f"_a, "effects"_a);
  module.def(
      "laplace_std",
      [](const nb::callable& f, const ArrayList& effects, nb::handle curvature) {
        return ArrayList{marginal_of(f, effects, curvature).std({})};
      },
      "f"_a, "effects"_a, "curvature"_a.none());
});

}  // namespace
}  // namespace pullback::python
