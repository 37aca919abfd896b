// `root`, on lists of arrays. `pullback._root` adds the trees.
#include "pullback/root/root.h"

#include <nanobind/stl/optional.h>

#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

// Without a bracket its ends are empty.
ArrayList find_root(const nb::callable& f, const ArrayList& x0, const ArrayList& lower,
                    const ArrayList& upper, std::optional<double> rtol, std::optional<double> atol,
                    std::int64_t max_steps, bool raises) {
  const auto bracket = lower.empty() ? std::nullopt : std::optional(Bracket{lower, upper});
  return {root(to_function(f), x0, {bracket, rtol, atol, max_steps, raises})};
}

const Bindings bindings([](nb::module_& module) {
  using namespace nb::literals;
  module.def("root", find_root, "f"_a, "x0"_a, "lower"_a, "upper"_a, "rtol"_a.none(),
             "atol"_a.none(), "max_steps"_a, "raises"_a);
});

}  // namespace
}  // namespace pullback::python
