#include "pullback/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/optim/optimizer_state.h"
#include "pullback/optim/update.h"

namespace pullback::optim {
namespace {

using detail::OptimizedParameter;
using detail::UpdateRule;

void check_rate(const UpdateRule& rule, double lr, std::int64_t step) {
  if (!(lr >= 0 && std::isfinite(lr))) {
    throw ValueError(rule.name, ": `lr` must be finite and not negative, but is ", lr, " at step ",
                     step, ".");
  }
}

// A staged function runs once, however often its program does.
void require_not_staged(const UpdateRule& rule) {
  for (const auto* trace = detail::innermost_trace(); trace != nullptr;
       trace = trace->parent.get()) {
    if (trace->kind == detail::Trace::Kind::staging) {
      throw TraceError(rule.name,
                       ".step changes the optimiser, so it cannot be part of a function ", "that `",
                       trace->caller, "` traces. Use `updated`, and return its result.");
    }
  }
}

// The index of the element at `position` among the stored values of `gradient`.
Dims index_at(const Tensor& gradient, std::int64_t position) {
  const TensorSlices* slices = gradient.slices();
  Dims index = slices != nullptr ? slices->values.dims() : gradient.dims();
  for (auto extent = index.rbegin(); extent != index.rend(); ++extent) {
    position /= std::exchange(*extent, position % *extent);
  }
  if (slices != nullptr) {
    index[slices->axis] = slices->indices.data<std::int64_t>()[index[slices->axis]];
  }
  return index;
}

// With gradients and moments up to this, and a rate up to the rule's `largest_safe_lr`, a step is
// less than half the spacing of the largest floats, so it cannot make a finite number overflow.
double largest_safe(DType dtype) { return dtype == DType::float32 ? 1e12 : 1e140; }

// `grad` in the parameter's dtype, contiguous or as slices. Clears `is_safe` if it is large.
Tensor checked_gradient(const UpdateRule& rule, const OptimizedParameter& parameter,
                        const Array& grad, bool& is_safe) {
  const auto subject = [&] { return text(rule.name, ".step: `grads", parameter.label, "`"); };
  const Tensor& given = grad.value(rule.name);
  const DType dtype = parameter.state[0].dtype();
  if (given.dims() != parameter.state[0].dims()) {
    throw ShapeError(subject(), " has shape ", given.dims(), ", but its parameter has shape ",
                     parameter.state[0].dims(), ".");
  }
  const TensorSlices* slices = given.slices();
  const Tensor& stored = slices != nullptr ? slices->values : given;
  Tensor values =
      (stored.dtype() == dtype ? stored : astype(Array(stored), dtype).value()).contiguous();

  const double limit = detail::largest_gradient(rule, dtype);
  is_safe = is_safe && !detail::find_beyond(values, largest_safe(dtype));
  if (const auto bad = is_safe ? std::nullopt : detail::find_beyond(values, limit)) {
    const auto number = stored.contiguous().view({}, {}, *bad).item<double>();
    const std::string cause =
        std::isfinite(number) ? text("too large for a step in ", dtype) : "not finite";
    throw ValueError(subject(), " holds ", number, " at index ", index_at(given, *bad),
                     ", which is ", cause, ". The step was not taken.");
  }
  if (slices == nullptr) {
    return values;
  }
  return Tensor::from_slices(given.dims(), {slices->axis, slices->indices, values});
}

void make_writable(Tensor& tensor) {
  if (!tensor.is_unique() || !tensor.is_contiguous()) {
    tensor = tensor.copy();
  }
}

// A flag that is true during a scope.
class Raised {
 public:
  explicit Raised(bool& flag) : flag_(flag) { flag_ = true; }
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() { flag_ = false; }

 private:
  bool& flag_;
};

void check_no_overflow(const UpdateRule& rule, const OptimizedParameter& parameter, double lr) {
  for (const Tensor& part : parameter.state) {
    if (const auto bad = detail::find_beyond(part, detail::no_limit)) {
      throw ValueError(rule.name, ".step: `params", parameter.label, "` would overflow ",
                       part.dtype(), " at index ", index_at(part, *bad), ", with `lr` ", lr,
                       ". The step was not taken.");
    }
  }
}

OptimizedParameter first_parameter(const UpdateRule& rule, const std::string& label,
                                   const Array& start) {
  Tensors state = {start.value(rule.name).dense(rule.name).contiguous()};
  if (const auto bad = detail::find_beyond(state[0], detail::no_limit)) {
    throw ValueError(rule.name, ": `params", label, "` holds ",
                     state[0].view({}, {}, *bad).item<double>(), " at index ",
                     index_at(state[0], *bad), ", which is not finite.");
  }
  while (state.size() <= rule.moments.size()) {
    state.push_back(Tensor::zeros(state[0].dtype(), state[0].dims()));
  }
  return {label, std::move(state)};
}

Arrays first_state(const UpdateRule& rule, const Arrays& params) {
  Arrays state;
  for (std::size_t kind = 0; kind <= rule.moments.size(); ++kind) {
    for (const Array& x : params) {
      state.push_back((kind == 0 ? x : zeros_like(x)).with_weak(false));
    }
  }
  state.emplace_back(Tensor::scalar<std::int64_t>(0));
  return state;
}

}  // namespace

Optimizer::Optimizer(const Arrays& params, UpdateRule rule, Labels labels)
    : state_(std::make_unique<State>()) {
  check_rate(rule, rule.lr.at(0), 0);
  if (params.empty()) {
    throw ValueError(rule.name, ": `params` holds no arrays.");
  }
  if (labels.empty()) {
    while (labels.size() < params.size()) {
      labels.push_back(text("[", labels.size(), "]"));
    }
  }
  if (labels.size() != params.size() ||
      std::unordered_set(labels.begin(), labels.end()).size() != labels.size()) {
    throw ValueError(rule.name, ": each of the ", params.size(),
                     " parameters needs a label of its own, but the labels are ", labels, ".");
  }
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (!params[i].defined() || !is_inexact(params[i].dtype())) {
      throw TypeError(rule.name, ": `params", labels[i],
                      "` must be float32 or float64, or complex, but is ",
                      params[i].defined() ? to_text(params[i].dtype()) : "undefined", ".");
    }
  }
  if (std::ranges::any_of(params, &Array::is_traced)) {
    state_->given = first_state(rule, params);
  } else {
    state_->parts = detail::Parts(params);
    const Arrays real = state_->parts.split(params);
    const Labels real_labels = state_->parts.repeat(labels);
    for (std::size_t i = 0; i < real.size(); ++i) {
      state_->parameters.push_back(first_parameter(rule, real_labels[i], real[i]));
    }
  }
  state_->labels = std::move(labels);
  state_->rule = std::move(rule);
}

Optimizer::Optimizer(std::unique_ptr<State> state) : state_(std::move(state)) {}
Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

Arrays Optimizer::params() const {
  const auto lock = state_->lock();
  if (!state_->given.empty()) {
    return detail::part(state_->given, 0, state_->labels.size());
  }
  Arrays arrays;
  for (const OptimizedParameter& parameter : state_->parameters) {
    arrays.emplace_back(parameter.state[0]);
  }
  return state_->parts.join(arrays);
}

std::int64_t Optimizer::steps() const {
  const auto lock = state_->lock();
  return state_->given.empty() ? state_->steps : state_->given.back().item<std::int64_t>();
}

void Optimizer::step(const Arrays& grads) {
  const auto lock = state_->lock();
  require_not_staged(state_->rule);
  step(grads, state_->rule.lr.at(steps()));
}

void Optimizer::step(const Arrays& grads, double lr) {
  const auto lock = state_->lock();
  const UpdateRule& rule = state_->rule;
  std::vector<OptimizedParameter>& parameters = state_->parameters;
  const std::string caller = rule.name + ".step";
  require_not_staged(rule);
  if (!state_->given.empty()) {
    state_->adopt(state_->given, caller);
  }
  check_rate(rule, lr, state_->steps);
  const Arrays real = detail::split_gradients(caller, state_->parts, state_->labels, grads);
  bool is_safe = lr <= rule.largest_safe_lr && !state_->has_large_moments;
  std::vector<detail::ParameterUpdate> updates;
  updates.reserve(real.size());
  for (std::size_t i = 0; i < real.size(); ++i) {
    updates.push_back(
        {.gradient = checked_gradient(rule, parameters[i], real[i], is_safe),
         .lazy = rule.lazy || rule.rests_at_zero,
         .kernel = rule.recurrence.kernels(parameters[i].state[0].dtype(), lr, state_->steps + 1)});
  }
  // A step that might overflow is tried on a copy.
  std::vector<OptimizedParameter> trial = is_safe ? std::vector<OptimizedParameter>() : parameters;
  for (std::size_t i = 0; i < updates.size(); ++i) {
    Tensors& state = (is_safe ? parameters : trial)[i].state;
    std::ranges::for_each(state, make_writable);
    updates[i].state = &state;
  }
  {
    const Raised writing(state_->is_writing);
    detail::apply_updates(updates);
  }
  if (!is_safe) {
    for (const OptimizedParameter& parameter : trial) {
      check_no_overflow(rule, parameter, lr);
    }
    state_->has_large_moments = have_large_moments(trial);
    parameters = std::move(trial);
  }
  ++state_->steps;
}

}  // namespace pullback::optim

namespace pullback::detail {

double largest_gradient(const UpdateRule& rule, DType dtype) {
  if (!rule.squares_gradient) {
    return no_limit;
  }
  return dtype == DType::float32 ? 1e18 : 1e153;
}

Arrays split_gradients(const std::string& caller, const Parts& parts, const optim::Labels& labels,
                       Arrays grads) {
  if (grads.size() != labels.size()) {
    throw ValueError(caller, ": there are ", labels.size(), " parameters, but ", grads.size(),
                     " gradients.");
  }
  for (std::size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) {
      throw ValueError(caller, ": `grads", labels[i],
                       "` is undefined. Pass zeros to leave out a parameter.");
    }
    if (grads[i].is_complex() && !parts.is_complex(i)) {
      throw TypeError(caller, ": `grads", labels[i], "` is complex, but its parameter is real.");
    }
    if (parts.is_complex(i) && !grads[i].is_complex()) {
      grads[i] = astype(grads[i], DType::complex128);
    }
  }
  return parts.split(std::move(grads));
}

bool have_large_moments(const std::vector<OptimizedParameter>& parameters) {
  return std::ranges::any_of(parameters, [](const OptimizedParameter& parameter) {
    return std::any_of(parameter.state.begin() + 1, parameter.state.end(), [](const Tensor& x) {
      return find_beyond(x, optim::largest_safe(x.dtype())).has_value();
    });
  });
}

}  // namespace pullback::detail
