// Branches, loops and checkpoints, on lists of arrays. `pullback._control` adds the trees.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "pullback/control/branch/cond.h"
#include "pullback/control/checkpoint.h"
#include "pullback/control/loop/loops.h"
#include "pullback/graph/lists.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using namespace nb::literals;
using detail::joined;
using detail::Labels;
using detail::part;

using Callable = nb::typed<nb::callable, nb::any(nb::typed<nb::list, Array>)>;

ArrayList bound_scan(const Callable& body, const ArrayList& init, const ArrayList& xs,
                     nb::handle length, bool reverse, const Labels& labels) {
  const auto step = [f = to_function(body)](const Arrays& carry, const Arrays& rows) {
    const Arrays values = f(joined(carry, rows));
    return Scanned{part(values, 0, carry.size()), part(values, carry.size())};
  };
  const ScanOptions options{length.is_none() ? std::nullopt : std::optional(to_size(length)),
                            reverse};
  const Scanned values = detail::scan(step, init, xs, options, labels);
  return {joined(values.carry, values.ys)};
}

const Bindings bindings([](nb::module_& module) {
  nb::class_<Labels>(module, "Labels")
      .def("__init__", [](Labels* self, std::string first, std::string second,
                          const nb::typed<nb::callable, std::string(int)>& leaf) {
        new (self) Labels{std::move(first), std::move(second),
                          [leaf](std::size_t i) { return nb::cast<std::string>(leaf(i)); }};
      });
  module.def("cond", [](const ArrayLike& predicate, const Callable& if_true,
                        const Callable& if_false, const ArrayList& operands, const Labels& labels) {
    return ArrayList{
        detail::cond(predicate, to_function(if_true), to_function(if_false), operands, labels)};
  });
  module.def("switch", [](const ArrayLike& index, const nb::list& branches,
                          const ArrayList& operands, const Labels& labels) {
    std::vector<Function> functions;
    for (const nb::handle branch : branches) {
      functions.push_back(to_function(branch));
    }
    return ArrayList{detail::switch_(index, functions, operands, labels)};
  });
  module.def("while_loop", [](const Callable& condition, const Callable& body,
                              const ArrayList& init, const Labels& labels) {
    const auto holds = [f = to_function(condition)](const Arrays& carry) { return f(carry).at(0); };
    return ArrayList{detail::while_loop(holds, to_function(body), init, labels)};
  });
  module.def("fori_loop", [](const ArrayLike& lo, const ArrayLike& hi, const Callable& body,
                             const ArrayList& init, const Labels& labels) {
    const auto step = [f = to_function(body)](const Array& i, const Arrays& carry) {
      return f(joined(Arrays{i}, carry));
    };
    return ArrayList{detail::fori_loop(lo, hi, step, init, labels)};
  });
  module.def("scan", bound_scan, "body"_a, "init"_a, "xs"_a, "length"_a.none(), "reverse"_a,
             "labels"_a);
  module.def("checkpoint",
             [](const Callable& f) { return ArrayList{checkpoint(to_function(f))({})}; });
});

}  // namespace
}  // namespace pullback::python
