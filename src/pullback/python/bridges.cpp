// What `pullback.interop` needs of the engine. Another framework runs the forward and backward
// passes at different times, so they are compiled apart.
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "pullback/core/host.h"
#include "pullback/core/lazy.h"
#include "pullback/graph/stage.h"
#include "pullback/python/bindings.h"
#include "pullback/python/ndarray.h"
#include "pullback/runtime/plan.h"
#include "pullback/transforms/record.h"

namespace pullback::python {
namespace {

// From a cotangent for each floating output, and then the residuals, to the gradients.
struct BackwardPass {
  detail::Graph graph;
  std::vector<int> sliced_axes;  // For each gradient, the axis of its slices, or -1 if it is dense.
  detail::Lazy<detail::Plan> plan;
};

ArrayList run_backward(const BackwardPass& pass, const ArrayList& inputs) {
  Tensors values;
  for (const Array& input : inputs) {
    values.push_back(input.value());
  }
  {
    const detail::host::Unlocked unlocked;
    values = pass.plan.get([&] { return detail::Plan(pass.graph); }).run(std::move(values));
  }
  return {Arrays(values.begin(), values.end())};
}

// The outputs, the residuals and the backward pass. Whatever the derivative needs that does not
// depend on the cotangents is a residual, so the forward pass computes it.
auto split_vjp(nb::handle f, const ArrayList& primals) {
  const detail::Tape tape = detail::record_for_reverse("A bridge", to_function(f), primals).tape;
  ArrayTypes cotangent_types;
  for (const Array& output : tape.outputs()) {
    if (is_floating(output.dtype())) {
      cotangent_types.push_back(output.type());
    }
  }
  const auto pass = std::make_shared<BackwardPass>();
  detail::Staged staged = detail::stage("A bridge", cotangent_types, [&](const Arrays& given) {
    Cotangents cotangents;
    auto next = given.begin();
    for (const Array& output : tape.outputs()) {
      cotangents.emplace_back(is_floating(output.dtype()) ? *next++ : Array());
    }
    Arrays gradients;
    for (const Cotangent& pulled : tape.pull_back(cotangents)) {
      pass->sliced_axes.push_back(pulled.indices.defined() ? pulled.axis : -1);
      gradients.push_back(detail::materialize(pulled, primals[gradients.size()]));
    }
    return gradients;
  });
  pass->graph = std::move(staged.graph);
  return std::tuple{ArrayList{tape.outputs()}, ArrayList{std::move(staged.captures)}, pass};
}

// A NumPy array that may be written. It is a copy unless `x` alone reaches the storage, and the
// caller promises never to read `x` again.
nb::object hand_over(const Array& x) {
  constexpr std::string_view reader = "A bridge";
  const Tensor& numbers = x.value(reader);
  if (numbers.slices() != nullptr) {
    return to_ndarray<>(numbers.dense(reader));
  }
  const bool is_alone = x.node().use_count() == 1 && numbers.is_unique();
  return to_ndarray<>(is_alone && numbers.is_contiguous() ? numbers : numbers.copy());
}

const Bindings bindings([](nb::module_& module) {
  nb::class_<BackwardPass>(module, "BackwardPass")
      .def("__call__", run_backward)
      .def_ro("sliced_axes", &BackwardPass::sliced_axes);
  module.def("split_vjp", split_vjp);
  module.def("hand_over", hand_over, nb::sig("def hand_over(x: Array, /) -> typing.Any"));
});

}  // namespace
}  // namespace pullback::python
