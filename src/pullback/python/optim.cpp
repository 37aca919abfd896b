// Bindings of pullback::optim. Trees and schedules stay in Python, so no object here holds one.
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "pullback/optim/clip.h"
#include "pullback/optim/methods.h"
#include "pullback/optim/schedules.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using optim::Labels;
using optim::Optimizer;
using Betas = std::array<double, 2>;

nb::dict state_dict(const Optimizer& optimizer) {
  nb::dict saved;
  for (const auto& [key, array] : optimizer.state_dict()) {
    saved[nb::cast(key)] = array;
  }
  return saved;
}

void load_state_dict(Optimizer& optimizer, const nb::dict& saved) {
  optim::StateDict arrays;
  for (const auto& [key, value] : saved) {
    arrays.emplace(nb::str(key).c_str(), to_array(value));
  }
  optimizer.load_state_dict(arrays);
}

// `Settings` are the options after `lr`, in the order of their struct.
template <class Method, class Options, class... Settings>
void define_method(nb::module_& module, const char* name) {
  nb::class_<Method, Optimizer>(module, name)
      .def("__init__", [](Method* self, const ArrayList& params, Labels labels, double lr,
                          Settings... settings) {
        new (self) Method(params, Options{lr, settings...}, std::move(labels));
      });
}

const Bindings bindings([](nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer")
      .def("params", [](const Optimizer& self) { return ArrayList{self.params()}; })
      .def("steps", &Optimizer::steps)
      .def("step", [](Optimizer& self, const ArrayList& grads, double lr) { self.step(grads, lr); })
      .def("updated", [](const Optimizer& self, const ArrayList& grads,
                         const ArrayLike& lr) { return self.updated(grads, lr); })
      .def("state", [](const Optimizer& self) { return ArrayList{self.state()}; })
      .def("with_state",
           [](const Optimizer& self, const ArrayList& state) { return self.with_state(state); })
      .def("state_dict", state_dict)
      .def("load_state_dict", load_state_dict);

  using namespace optim;
  define_method<SGD, SGDOptions, double, bool, double, bool>(module, "SGD");
  define_method<Adagrad, AdagradOptions, double, bool>(module, "Adagrad");
  define_method<RMSprop, RMSpropOptions, double, double, bool>(module, "RMSprop");
  define_method<Adam, AdamOptions, Betas, double, bool>(module, "Adam");
  define_method<AdamW, AdamWOptions, Betas, double, double, bool>(module, "AdamW");

  nb::class_<LearningRate>(module, "LearningRate")
      .def("at", &LearningRate::at)
      .def("rate", [](const LearningRate& self, const ArrayLike& step) { return self.rate(step); });
  module.def("cosine_decay", [](double lr, std::int64_t steps, std::int64_t warmup, double last) {
    return cosine_decay(lr, steps, {warmup, last});
  });
  module.def("linear_decay", [](double lr, std::int64_t steps, std::int64_t warmup, double last) {
    return linear_decay(lr, steps, {warmup, last});
  });
  module.def("exponential_decay",
             [](double lr, std::int64_t steps, double factor, std::int64_t warmup, double last) {
               return exponential_decay(lr, steps, factor, {warmup, last});
             });
  module.def("cosine_decay_at", [](const ArrayList& x) {
    return cosine_decay_at(x.at(0), x.at(1), x.at(2), {x.at(3), x.at(4)});
  });
  module.def("linear_decay_at", [](const ArrayList& x) {
    return linear_decay_at(x.at(0), x.at(1), x.at(2), {x.at(3), x.at(4)});
  });
  module.def("exponential_decay_at", [](const ArrayList& x) {
    return exponential_decay_at(x.at(0), x.at(1), x.at(2), x.at(3), {x.at(4), x.at(5)});
  });

  module.def("clip_by_global_norm", [](const ArrayList& grads, const ArrayLike& max_norm) {
    return ArrayList{clip_by_global_norm(grads, max_norm)};
  });
});

}  // namespace
}  // namespace pullback::python
