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

using detail::Tape;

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

Tape record_some(std::string_view caller, const Function& f, const Arrays& primals,
                 const Flags& active) {
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (active[i] && !is_floating(primals[i].dtype())) {
      throw TraceError(caller, ": only floats have derivatives, but array ", i, " to differentiate",
                       " is ", primals[i].dtype(), ". Pass a float, such as 1.0 for 1, or leave it",
                       " out of the differentiated arguments.");
    }
  }
  return {caller, f, primals, active, Tape::Role::user};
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
    if (given[i].defined() && is_floating(values[i].dtype())) {
      results[i] = conform(astype(given[i], values[i].dtype()), values[i].shape(), [&] {
        return text(caller, ": ", what, " ", i, " has shape ", given[i].shape(),
                    ", but its value has ", values[i].shape());
      });
    }
  }
  return results;
}

Arrays gradients(const Tape& tape, const Arrays& primals, const Arrays& cotangents) {
  const Cotangents pulled = tape.pull_back(Cotangents(cotangents.begin(), cotangents.end()));
  Arrays results;
  results.reserve(primals.size());
  for (std::size_t i = 0; i < primals.size(); ++i) {
    results.push_back(detail::materialize(pulled[i], primals[i]));
  }
  return results;
}

}  // namespace

Tape detail::record(std::string_view caller, const Function& f, const Arrays& primals) {
  return record_some(caller, f, primals, Flags(primals.size(), true));
}

Tape detail::record_for_reverse(std::string_view caller, const Function& f, const Arrays& primals) {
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
  const Tape tape = record_some("jvp", f, primals, active);
  Jvp result{tape.outputs(), tape.push_forward(directions)};
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    result.tangents[i] = detail::materialize(result.tangents[i], result.outputs[i]);
  }
  return result;
}

Vjp vjp(const Function& f, const Arrays& primals) {
  const Tape tape = detail::record_for_reverse("vjp", f, primals);
  return {tape.outputs(), [tape, primals](const Arrays& cotangents) {
            return gradients(tape, primals,
                             matched("vjp", "cotangent", cotangents, tape.outputs()));
          }};
}

Arrays detail::outputs_and_gradients(const Function& f, const Arrays& primals) {
  const Tape tape = record_for_reverse("grad", f, primals);
  Arrays results = tape.outputs();
  const Array value = results.at(0);
  if (value.rank() != 0) {
    throw ShapeError("grad: the function must return a scalar, but returned shape ", value.shape(),
                     ". Sum it, or use `vjp` or `jacrev`.");
  }
  if (!is_floating(value.dtype())) {
    throw TraceError("grad: the function must return a float, but returned ", value.dtype(), ".");
  }
  const Arrays slopes = gradients(tape, primals, {ones_like(value)});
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
