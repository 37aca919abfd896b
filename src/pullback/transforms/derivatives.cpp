#include "pullback/transforms/derivatives.h"

#include <algorithm>

#include "pullback/graph/node.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/record.h"

namespace pullback {
namespace {

using detail::Recording;

class StopGradient final : public Named<"stop_gradient", FlatOp> {
 public:
  OpTraits traits() const override {
    return {.mergeable = true, .reads_slices = true, .blocks_derivatives = true};
  }
  Algebra algebra() const override { return {.origin = Origin::passed_on}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }
  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return inputs;
  }
  std::vector<int> slicewise(const Arrays& /*inputs*/, int axis) const override { return {axis}; }
  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return inputs;
  }
  Arrays simplify(const Arrays& inputs) const override { return inputs; }
};

Flags checked(std::string_view caller, const Arrays& primals, const Flags& active) {
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (active[i] && !is_inexact(primals[i].dtype())) {
      throw TraceError(caller, ": only floats have derivatives, but array ", i, " to differentiate",
                       " is ", primals[i].dtype(), ". Pass a float, such as 1.0 for 1, or leave it",
                       " out of the differentiated arguments.");
    }
  }
  return active;
}

// The user's tangents or cotangents, in the types of the values that they go with.
Arrays matched(std::string_view caller, std::string_view what, const Arrays& given,
               const Arrays& values) {
  if (given.size() != values.size()) {
    throw ValueError(caller, ": ", given.size(), " ", what, "s were given for ", values.size(),
                     " values.");
  }
  Arrays results(given.size());
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i].is_complex() && !values[i].is_complex()) {
      throw TypeError(caller, ": ", what, " ", i, " is complex, but its value is real.");
    }
    if (given[i].defined() && is_inexact(values[i].dtype())) {
      results[i] = conform(astype(given[i], values[i].dtype()), values[i].shape(), [&] {
        return text(caller, ": ", what, " ", i, " has shape ", given[i].shape(),
                    ", but its value has ", values[i].shape());
      });
    }
  }
  return results;
}

}  // namespace

Recording::Recording(std::string_view caller, const Function& f, const Arrays& primals,
                     const Flags& active)
    : arguments(primals),
      inputs(arguments.split(primals)),
      tape(caller, on_parts(f, arguments, results), inputs,
           arguments.repeat(checked(caller, primals, active)), Tape::Role::user) {}

Arrays Recording::push_forward(const Arrays& tangents) const {
  Arrays slopes = tape.push_forward(arguments.split(tangents));
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    slopes[k] = materialize(slopes[k], tape.outputs()[k]);
  }
  return results.join(std::move(slopes));
}

Arrays Recording::pull_back(const Arrays& cotangents) const {
  const Arrays seeds = results.split(cotangents);
  const Cotangents pulled = tape.pull_back(Cotangents(seeds.begin(), seeds.end()));
  Arrays slopes;
  slopes.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    slopes.push_back(materialize(pulled[i], inputs[i]));
  }
  return arguments.join(std::move(slopes));
}

Recording detail::record(std::string_view caller, const Function& f, const Arrays& primals) {
  return {caller, f, primals, Flags(primals.size(), true)};
}

Recording detail::record_for_reverse(std::string_view caller, const Function& f,
                                     const Arrays& primals) {
  const auto announced = [&f](const Arrays& inputs) {
    innermost_trace()->will_pull_back = true;
    return f(inputs);
  };
  return record(caller, announced, primals);
}

detail::Partial detail::with_others_fixed(std::string_view caller, const Function& f,
                                          const Arrays& args, const std::vector<int>& argnums) {
  Partial partial;
  for (const int argnum : argnums) {
    if (argnum < 0 || argnum >= std::ssize(args) ||
        std::count(argnums.begin(), argnums.end(), argnum) > 1) {
      throw ValueError(caller, ": argnums ", argnums, " must be distinct positions among ",
                       args.size(), " arguments.");
    }
    partial.primals.push_back(args[argnum]);
  }
  partial.f = [&f, &args, &argnums](const Arrays& primals) {
    Arrays all = args;
    for (std::size_t i = 0; i < argnums.size(); ++i) {
      all[argnums[i]] = primals[i];
    }
    return f(all);
  };
  return partial;
}

Jvp jvp(const Function& f, const Arrays& primals, const Arrays& tangents) {
  const Arrays directions = matched("jvp", "tangent", tangents, primals);
  Flags active;
  for (const Array& tangent : tangents) {
    active.push_back(tangent.defined());
  }
  const Recording recording("jvp", f, primals, active);
  return {recording.outputs(), recording.push_forward(directions)};
}

Vjp vjp(const Function& f, const Arrays& primals) {
  const Recording recording = detail::record_for_reverse("vjp", f, primals);
  const Arrays outputs = recording.outputs();
  return {outputs, [recording, outputs](const Arrays& cotangents) {
            return recording.pull_back(matched("vjp", "cotangent", cotangents, outputs));
          }};
}

Arrays detail::outputs_and_gradients(const Function& f, const Arrays& primals) {
  const Recording recording = record_for_reverse("grad", f, primals);
  Arrays results = recording.outputs();
  const Array value = results.at(0);
  if (value.is_complex()) {
    throw TypeError("grad: the function must return a real number, but returned ", value.dtype(),
                    ". Take `pb.real` or `abs` of it, or use `jvp` or `jacfwd`.");
  }
  if (value.rank() != 0) {
    throw ShapeError("grad: the function must return a scalar, but returned shape ", value.shape(),
                     ". Sum it, or use `vjp` or `jacrev`.");
  }
  if (!is_floating(value.dtype())) {
    throw TraceError("grad: the function must return a float, but returned ", value.dtype(), ".");
  }
  const Arrays slopes = recording.pull_back({ones_like(value)});
  results.insert(results.end(), slopes.begin(), slopes.end());
  return results;
}

Function value_and_grad(ScalarFunction f, std::vector<int> argnums) {
  return [f = std::move(f), argnums = std::move(argnums)](const Arrays& args) {
    const Function listed = [&f](const Arrays& all) { return Arrays{f(all)}; };
    const detail::Partial partial = detail::with_others_fixed("grad", listed, args, argnums);
    return detail::outputs_and_gradients(partial.f, partial.primals);
  };
}

Function grad(ScalarFunction f, std::vector<int> argnums) {
  return [both = value_and_grad(std::move(f), std::move(argnums))](const Arrays& args) {
    Arrays results = both(args);
    results.erase(results.begin());
    return results;
  };
}

Array stop_gradient(const Array& x) {
  if (x.is_complex()) {
    return Array::of_parts(stop_gradient(x.part(0)), stop_gradient(x.part(1)))
        .with_weak(x.is_weak());
  }
  if (x.is_traced()) {
    return apply_new<StopGradient>({x}).with_weak(x.is_weak());
  }
  const bool has_leaked = detail::output_of(x).levels != 0;
  return has_leaked ? detail::settled(x).with_weak(x.is_weak()) : x;
}

Cotangents transpose_jvp(const Op& op, const Primal& primal, const Arrays& cotangents,
                         const Flags& wanted) {
  return detail::transpose_linear(
      op.name(), [&](const Arrays& tangents) { return op.jvp(primal, tangents); }, primal.inputs,
      wanted, Cotangents(cotangents.begin(), cotangents.end()));
}

}  // namespace pullback
