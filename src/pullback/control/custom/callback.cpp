#include "pullback/control/custom/callback.h"

#include <utility>

#include "pullback/graph/algebra.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"

namespace pullback {
namespace {

Tensor member_of(const Tensor& x, std::int64_t member) {
  return x.view({x.dims().begin() + 1, x.dims().end()},
                {x.strides().begin() + 1, x.strides().end()}, member * x.stride(0));
}

Tensor checked_result(const Array& given, const TensorType& type, std::size_t place) {
  if (!given.defined() || (is_floating(given.dtype()) && !is_floating(type.dtype))) {
    throw TypeError("callback: result ", place, " must be ", type.dtype, ", but the function gave ",
                    given.defined() ? text(given.dtype()) : "nothing", ".");
  }
  if (given.shape() != shape_of(type.dims)) {
    throw ShapeError("callback: result ", place, " must have shape ", type.dims,
                     ", but the function gave ", given.shape(), ".");
  }
  return astype(given, type.dtype).value("callback").dense("callback");
}

// Inputs: whether to call, the arguments, and then the size of each axis of each result.
class Callback final : public Named<"callback"> {
 public:
  struct Settings {
    Function f;
    std::size_t arguments = 0;
    std::vector<std::pair<DType, int>> results;  // Each one's dtype and rank.
    // For each `vmap`, from the outermost in: which inputs have its members along their next axis.
    std::vector<Flags> maps;
    // It was called in a branch or loop, where even a call on constants must wait its turn.
    bool may_not_run = false;
  };

  explicit Callback(Settings settings) : settings_(std::move(settings)) {}

  OpTraits traits() const override {
    return {.fallible = true, .never_folds = settings_.may_not_run};
  }
  Algebra algebra() const override { return {.calls_back = true, .arbitrary = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayTypes types;
    auto size = inputs.begin() + first_size();
    for (const auto& [dtype, rank] : settings_.results) {
      ArrayType& type = types.emplace_back(ArrayType{dtype, {}});
      for (int axis = 0; axis < rank; ++axis) {
        type.shape.emplace_back(*size++);
      }
    }
    return types;
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    Tensors outputs;
    for (const TensorType& type : types) {
      outputs.push_back(Tensor::zeros(type.dtype, type.dims));
    }
    fill({inputs.begin(), inputs.begin() + first_size()}, outputs, 0);
    return outputs;
  }

  Arrays jvp(const Primal& /*primal*/, const Arrays& /*tangents*/) const override { refuse(); }
  Cotangents vjp(const Primal& /*primal*/, const Arrays& /*cotangents*/,
                 const Flags& /*wanted*/) const override {
    refuse();
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    detail::require_shared_sizes(*this, batched, first_size());
    Settings settings = settings_;
    settings.maps.insert(settings.maps.begin(), batched);
    auto size = inputs.begin() + first_size();
    Arrays widened(inputs.begin(), size);
    for (auto& [dtype, rank] : settings.results) {
      widened.push_back(members);
      widened.insert(widened.end(), size, size + rank);
      size += rank++;
    }
    return apply_op(std::make_shared<Callback>(std::move(settings)), std::move(widened));
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = inputs[0] & active;
    return apply_op(shared_from_this(), std::move(masked));
  }

 private:
  std::ptrdiff_t first_size() const { return static_cast<std::ptrdiff_t>(1 + settings_.arguments); }

  [[noreturn]] static void refuse() {
    throw TraceError(
        "callback: outside code has no derivative. Call it from a function that has a ",
        "rule, by `custom_vjp` or `custom_jvp`, or on `stop_gradient` of its ",
        "arguments. A callback in a rule needs a rule of its own for the next order.");
  }

  void fill(const Tensors& inputs, const Tensors& outputs, std::size_t map) const {
    if (map == settings_.maps.size()) {
      call(inputs, outputs);
      return;
    }
    for (std::int64_t member = 0; member < outputs[0].dim(0); ++member) {
      Tensors own_inputs = inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        own_inputs[i] = settings_.maps[map][i] ? member_of(inputs[i], member) : inputs[i];
      }
      Tensors own_outputs;
      for (const Tensor& output : outputs) {
        own_outputs.push_back(member_of(output, member));
      }
      fill(own_inputs, own_outputs, map + 1);
    }
  }

  void call(const Tensors& inputs, const Tensors& outputs) const {
    if (!inputs[0].item<bool>()) {
      return;
    }
    const Arrays results = settings_.f(Arrays(inputs.begin() + 1, inputs.end()));
    if (results.size() != outputs.size()) {
      throw ValueError("callback: the function must return ", outputs.size(),
                       " arrays, but returned ", results.size(), ".");
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      outputs[k].assign(checked_result(results[k], {outputs[k].dtype(), outputs[k].dims()}, k));
    }
  }

  Settings settings_;
};

}  // namespace

Arrays callback(Function f, const ArrayTypes& result_types, const Arrays& args) {
  if (result_types.empty()) {
    throw ValueError("callback: it must have a result. It is taken to be pure, and would not run.");
  }
  if (const detail::Parts given(args), wanted(result_types); given.any() || wanted.any()) {
    const auto on_parts = [f = std::move(f), given, wanted](const Arrays& parts) {
      Arrays results = f(given.join(parts));
      for (std::size_t k = 0; k < results.size(); ++k) {
        const bool widens = wanted.is_complex(k) && results[k].defined();
        results[k] = widens ? astype(results[k], complex_dtype(results[k].dtype())) : results[k];
      }
      return wanted.split(std::move(results));
    };
    return wanted.join(callback(on_parts, wanted.split(result_types), given.split(args)));
  }
  Callback::Settings settings{.f = std::move(f), .arguments = args.size()};
  const detail::Trace* trace = detail::innermost_trace();
  settings.may_not_run = trace != nullptr && trace->keeper != nullptr;
  Arrays inputs{true};
  inputs.insert(inputs.end(), args.begin(), args.end());
  for (const ArrayType& type : result_types) {
    settings.results.emplace_back(type.dtype, static_cast<int>(type.shape.size()));
    inputs.insert(inputs.end(), type.shape.begin(), type.shape.end());
  }
  return apply_op(std::make_shared<Callback>(std::move(settings)), std::move(inputs));
}

}  // namespace pullback
