// Transformations, on lists of arrays. `pullback._derivatives` and its neighbours add the trees.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "pullback/core/thread_pool.h"
#include "pullback/python/bindings.h"
#include "pullback/runtime/jit.h"
#include "pullback/transforms/vmap.h"

NB_MAKE_OPAQUE(pullback::ShapeSpecs)

namespace pullback::python {
namespace {

using namespace nb::literals;
using detail::Executable;

using Callable = nb::typed<nb::callable, nb::any(nb::typed<nb::list, Array>)>;
using Pair = std::pair<ArrayList, ArrayList>;

// For each array, None or a tuple of integers, names and Nones.
ShapeSpecs to_shape_specs(nb::handle entries) {
  ShapeSpecs specs;
  for (const nb::handle entry : entries) {
    std::optional<ShapeSpec>& spec = specs.emplace_back();
    if (entry.is_none()) {
      continue;
    }
    spec.emplace();
    for (const nb::handle size : entry) {
      if (size.is_none() || nb::isinstance<nb::str>(size)) {
        spec->emplace_back(size.is_none() ? any_size : nb::cast<const char*>(size));
      } else {
        spec->emplace_back(to_size(size).fixed());
      }
    }
  }
  return specs;
}

void define_derivatives(nb::module_& module) {
  module.def("jvp", [](const Callable& f, const ArrayList& primals, nb::handle tangents) {
    Jvp result = jvp(to_function(f), primals, to_optional_arrays(tangents));
    return Pair{{std::move(result.outputs)}, {std::move(result.tangents)}};
  });
  nb::class_<Vjp>(module, "Vjp")
      .def("__init__",
           [](Vjp* self, const Callable& f, const ArrayList& primals) {
             new (self) Vjp(vjp(to_function(f), primals));
           })
      .def_prop_ro("outputs", [](const Vjp& self) { return ArrayList{self.outputs}; })
      .def("back", [](const Vjp& self, nb::handle cotangents) {
        return ArrayList{self.back(to_optional_arrays(cotangents))};
      });
  module.def("outputs_and_gradients", [](const Callable& f, const ArrayList& primals) {
    return ArrayList{detail::outputs_and_gradients(to_function(f), primals)};
  });
  module.def("stop_gradient", [](const ArrayLike& x) { return stop_gradient(x); });
}

void define_jit(nb::module_& module) {
  nb::class_<ShapeSpecs>(module, "ShapeSpecs")
      .def("__init__", [](ShapeSpecs* self, nb::handle entries) {
        new (self) ShapeSpecs(to_shape_specs(entries));
      });
  nb::class_<Executable>(module, "Executable")
      .def("__init__",
           [](Executable* self, const Callable& f, const ArrayList& args,
              const ShapeSpecs& shapes) { new (self) Executable(to_function(f), args, shapes); })
      .def("__call__",
           [](const Executable& self, const ArrayList& args) { return ArrayList{self(args)}; })
      .def_prop_ro("is_reusable", &Executable::is_reusable)
      .def("describe", &Executable::describe);
  module.def("arrays_and_signature", [](ArrayList args, const ShapeSpecs& shapes) {
    const std::string key = detail::signature(args, shapes);
    return std::pair{std::move(args), nb::bytes(key.data(), key.size())};
  });
}

const Bindings bindings([](nb::module_& module) {
  define_derivatives(module);
  define_jit(module);
  // The tree of the results, and so their axes, are only known once `f` has run.
  module.def("vmap", [](const Callable& f, const ArrayList& args, const MappedAxes& in_axes,
                        const nb::typed<nb::callable, MappedAxes()>& out_axes) {
    Size members;
    const detail::Batched results = detail::map_members(to_function(f), args, in_axes, members);
    return ArrayList{detail::place_members(results, nb::cast<MappedAxes>(out_axes()), members)};
  });
  module.def("set_num_threads", set_num_threads, "n"_a,
             "Sets how many threads the engine uses, the calling one included. Results do not\n"
             "depend on it, except the last digits of `qr`, `eigh` and `svd` from about\n"
             "512 x 512. Raises ValueError unless `n` is positive.");
  module.def("num_threads", num_threads, "How many threads the engine uses.");
});

}  // namespace
}  // namespace pullback::python
