// Bindings of the sampler, on lists of arrays. `pullback.infer._sample` adds the trees.
#include "pullback/infer/sample.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "pullback/infer/mixing.h"
#include "pullback/python/define.h"
#include "pullback/python/held_function.h"

namespace pullback::python {
namespace {

using namespace nb::literals;
using infer::Parameter;
using infer::Sampler;

void make_parameter(Parameter* self, const ArrayList& starts, const std::string& form,
                    nb::handle lower, nb::handle upper, const std::string& name) {
  new (self) Parameter{
      starts,
      choose<infer::Form>("sample: a form", form,
                          {"box", "simplex", "ordered", "covariance", "correlation_cholesky"}),
      {to_optional_array(lower), to_optional_array(upper)},
      name};
}

void make_sampler(Sampler* self, const nb::callable& log_density,
                  const std::vector<Parameter>& parameters, std::int64_t chains, std::int64_t tune,
                  std::int64_t draws, std::optional<std::uint64_t> seed,
                  std::optional<double> target_accept, std::int64_t max_depth, bool decorrelates,
                  const nb::callable& progress) {
  const auto report = [held = HeldFunction(progress)](std::int64_t done, std::int64_t total) {
    held.use([&](nb::handle function) { return function(done, total).is_valid(); });
  };
  new (self)
      Sampler([f = to_function(log_density)](const Arrays& xs) { return f(xs).at(0); }, parameters,
              {chains, tune, draws, seed, target_accept, max_depth, decorrelates, report});
}

// By the fields of Python's `Samples`. The transitions have ArviZ's names.
std::optional<nb::typed<nb::dict, nb::str, nb::any>> samples_of(const Sampler& sampler) {
  const std::optional<infer::Samples> samples = sampler.samples();
  if (!samples) {
    return std::nullopt;
  }
  const infer::Transitions& transitions = samples->transitions;
  nb::dict stats;
  stats["lp"] = transitions.log_density;
  stats["energy"] = transitions.energy;
  stats["acceptance_rate"] = transitions.acceptance;
  stats["step_size"] = transitions.step_size;
  stats["tree_depth"] = transitions.depth;
  stats["n_steps"] = transitions.steps;
  stats["diverging"] = transitions.diverged;
  nb::typed<nb::dict, nb::str, nb::any> fields;
  fields["draws"] = from_arrays(samples->draws);
  fields["rhat"] = from_arrays(samples->rhat);
  fields["ess"] = from_arrays(samples->ess);
  fields["ess_tail"] = from_arrays(samples->ess_tail);
  fields["stats"] = stats;
  fields["divergences"] = samples->divergences;
  fields["seed"] = samples->seed;
  fields["ok"] = samples->ok;
  fields["message"] = samples->message;
  return fields;
}

const Bindings bindings([](nb::module_& module) {
  nb::class_<Parameter>(module, "SampledParameter")
      .def("__init__", make_parameter, "starts"_a, "form"_a, "lower"_a.none(), "upper"_a.none(),
           "name"_a);
  nb::class_<Sampler>(module, "Sampler")
      .def("__init__", make_sampler, "log_density"_a, "parameters"_a, "chains"_a, "tune"_a,
           "draws"_a, "seed"_a.none(), "target_accept"_a.none(), "max_depth"_a, "decorrelates"_a,
           "progress"_a)
      .def("run", &Sampler::run)
      .def("samples", samples_of);
  module.def("mixing", [](const ArrayLike& draws) {
    const auto [rhat, ess, ess_tail] = infer::mixing(draws);
    return ArrayList{{rhat, ess, ess_tail}};
  });
});

}  // namespace
}  // namespace pullback::python
