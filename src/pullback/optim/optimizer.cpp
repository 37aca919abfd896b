#include "pullback/optim/optimizer.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "pullback/ops/arithmetic.h"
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

// `grad` in the parameter's dtype, contiguous or as slices.
Tensor checked_gradient(const UpdateRule& rule, const OptimizedParameter& parameter,
                        const Array& grad) {
  const auto subject = [&] { return text(rule.name, ".step: `grads", parameter.label, "`"); };
  if (!grad.defined()) {
    throw ValueError(subject(), " is undefined. Pass zeros to leave out a parameter.");
  }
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

  // An infinite second moment would freeze its element for ever, without a sign.
  const double largest_root = dtype == DType::float32 ? 1e18 : 1e153;
  if (const auto bad =
          detail::find_beyond(values, rule.squares_gradient ? largest_root : detail::no_limit)) {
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
  // An attachment describes the numbers that it came with.
  if (!tensor.is_unique() || !tensor.is_contiguous() || tensor.attachment()) {
    tensor = tensor.copy();
  }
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
    if (!params[i].defined() || !is_floating(params[i].dtype())) {
      throw TypeError(rule.name, ": `params", labels[i], "` must be float32 or float64, but is ",
                      params[i].defined() ? to_text(params[i].dtype()) : "undefined", ".");
    }
    Tensors state = {params[i].value(rule.name).dense(rule.name)};
    while (state.size() <= rule.moments.size()) {
      state.push_back(Tensor::zeros(state[0].dtype(), state[0].dims()));
    }
    state_->parameters.push_back({std::move(labels[i]), std::move(state)});
  }
  state_->rule = std::move(rule);
}

Optimizer::Optimizer(Optimizer&&) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&&) noexcept = default;
Optimizer::~Optimizer() = default;

Arrays Optimizer::params() const {
  const auto lock = state_->lock();
  Arrays arrays;
  for (const OptimizedParameter& parameter : state_->parameters) {
    arrays.emplace_back(parameter.state[0]);
  }
  return arrays;
}

std::int64_t Optimizer::steps() const {
  const auto lock = state_->lock();
  return state_->steps;
}

void Optimizer::step(const Arrays& grads) {
  const auto lock = state_->lock();
  step(grads, state_->rule.lr.at(state_->steps));
}

void Optimizer::step(const Arrays& grads, double lr) {
  const auto lock = state_->lock();
  auto& [rule, parameters, steps, mutex] = *state_;
  check_rate(rule, lr, steps);
  if (grads.size() != parameters.size()) {
    throw ValueError(rule.name, ".step: there are ", parameters.size(), " parameters, but ",
                     grads.size(), " gradients.");
  }
  std::vector<detail::ParameterUpdate> updates;
  for (std::size_t i = 0; i < grads.size(); ++i) {
    Tensors& state = parameters[i].state;
    updates.push_back({.state = &state,
                       .gradient = checked_gradient(rule, parameters[i], grads[i]),
                       .lazy = rule.lazy,
                       .kernel = rule.kernels(state[0].dtype(), lr, steps + 1)});
  }
  for (OptimizedParameter& parameter : parameters) {
    std::ranges::for_each(parameter.state, make_writable);
  }
  detail::apply_updates(updates);
  ++steps;
}

}  // namespace pullback::optim
