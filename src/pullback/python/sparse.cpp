// Arrays that are stored as slices.
#include "pullback/ops/indexing/sparse.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "pullback/core/slices.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

struct StrictScope {
  std::optional<sparse::Strict> strict;
};

const Bindings bindings([](nb::module_& module) {
  module.def(
      "stored_slices", [](const ArrayLike& x) -> std::optional<std::tuple<int, Array, Array>> {
        const std::optional<sparse::Slices> stored = sparse::slices(x);
        return stored ? std::optional(std::tuple{stored->axis, stored->indices, stored->values})
                      : std::nullopt;
      });
  module.def("from_slices",
             [](int axis, const ArrayLike& indices, const ArrayLike& values, const Size& size) {
               return sparse::from_slices({axis, indices, values}, size);
             });
  nb::class_<StrictScope>(module, "StrictScope")
      .def(nb::init<>())
      .def("begin", [](StrictScope& scope) { scope.strict.emplace(); })
      .def("end", [](StrictScope& scope) { scope.strict.reset(); });
});

}  // namespace
}  // namespace pullback::python
