// An optimiser's state as arrays: for a loop to carry, and to save and restore.
#include <algorithm>
#include <utility>

#include "pullback/graph/lists.h"
#include "pullback/optim/optimizer_state.h"
#include "pullback/optim/update.h"

namespace pullback::optim {
namespace {

using detail::OptimizedParameter;

constexpr std::int64_t format_version = 1;
constexpr const char* remedy =
    "Load it into the kind of optimiser that saved it, with parameters of the same structure.";

std::int64_t count_in(const std::string& caller, const std::string& key, const Array& x) {
  if (!is_integer(x.dtype()) || x.rank() != 0 || x.value(caller).item<std::int64_t>() < 0) {
    throw ValueError(caller, ": \"", key, "\" must be one integer, and not negative.");
  }
  return x.item<std::int64_t>();
}

void require_like(const std::string& caller, const std::string& key, const Array& x,
                  const Array& parameter) {
  if (x.shape() != parameter.shape()) {
    throw ShapeError(caller, ": \"", key, "\" has shape ", x.shape(),
                     ", but its parameter has shape ", parameter.shape(), ".");
  }
  if (x.dtype() != parameter.dtype()) {
    throw ValueError(caller, ": \"", key, "\" has dtype ", x.dtype(),
                     ", but its parameter has dtype ", parameter.dtype(), ".");
  }
}

Tensor checked_numbers(const std::string& caller, const std::string& key, const Array& x,
                       bool holds_squares) {
  Tensor tensor = x.value(caller).dense(caller).contiguous();
  const auto has_negative = [&tensor]<class T>(T) {
    return std::any_of(tensor.data<T>(), tensor.data<T>() + tensor.size(),
                       [](T each) { return each < 0; });
  };
  if (!is_floating(tensor.dtype()) || detail::find_beyond(tensor, detail::no_limit) ||
      (holds_squares && dispatch_floating(tensor.dtype(), has_negative))) {
    throw ValueError(caller, ": \"", key, "\" holds numbers that no step could have made.");
  }
  return tensor;
}

}  // namespace

Arrays Optimizer::State::arrays() const {
  if (!given.empty()) {
    return given;
  }
  Arrays all;
  for (std::size_t kind = 0; kind <= rule.moments.size(); ++kind) {
    Arrays real;
    for (const OptimizedParameter& parameter : parameters) {
      real.emplace_back(parameter.state[kind]);
    }
    all = detail::joined(std::move(all), parts.join(real));
  }
  all.emplace_back(Tensor::scalar(steps));
  return all;
}

std::vector<std::string> Optimizer::State::keys() const {
  std::vector<std::string> all;
  for (std::size_t kind = 0; kind <= rule.moments.size(); ++kind) {
    for (const std::string& label : labels) {
      all.push_back((kind == 0 ? "params" : rule.moments[kind - 1]) + label);
    }
  }
  all.emplace_back("steps");
  return all;
}

void Optimizer::State::adopt(const Arrays& state, const std::string& caller) {
  const std::vector<std::string> names = keys();
  const std::int64_t count = count_in(caller, names.back(), state.back());
  const detail::Parts layout(detail::part(state, 0, labels.size()));
  std::vector<OptimizedParameter> adopted;
  for (const std::string& label : layout.repeat(labels)) {
    adopted.push_back({label, {}});
  }
  for (std::size_t k = 0; k + 1 < state.size(); ++k) {
    const std::size_t i = k % labels.size();
    const bool holds_squares = rule.squares_gradient && k / labels.size() == rule.moments.size();
    require_like(caller, names[k], state[k], state[i]);
    std::size_t place = layout.place(i);
    for (const Array& x : detail::split_parts({state[k]})) {
      adopted[place++].state.push_back(checked_numbers(caller, names[k], x, holds_squares));
    }
  }
  has_large_moments = have_large_moments(adopted);
  parameters = std::move(adopted);
  parts = layout;
  steps = count;
  given.clear();
}

Arrays Optimizer::state() const {
  const auto lock = state_->lock();
  return state_->arrays();
}

Optimizer Optimizer::with_state(Arrays state) const {
  const auto lock = state_->lock();
  const std::size_t count = state_->labels.size() * (1 + state_->rule.moments.size()) + 1;
  if (state.size() != count || !std::ranges::all_of(state, &Array::defined)) {
    throw ValueError(state_->rule.name, ".with_state: the state must be ", count, " arrays.");
  }
  for (Array& x : state) {
    x = x.with_weak(false);
  }
  auto other = std::make_unique<State>();
  other->rule = state_->rule;
  other->labels = state_->labels;
  other->given = std::move(state);
  return Optimizer(std::move(other));
}

StateDict Optimizer::state_dict() const {
  const auto lock = state_->lock();
  StateDict saved = {{"version", Array(Tensor::scalar(format_version))}};
  const Arrays arrays = state_->arrays();
  const std::vector<std::string> keys = state_->keys();
  for (std::size_t k = 0; k < keys.size(); ++k) {
    saved.emplace(keys[k], arrays[k]);
  }
  return saved;
}

void Optimizer::load_state_dict(const StateDict& saved) {
  const auto lock = state_->lock();
  const std::string caller = state_->rule.name + ".load_state_dict";
  StateDict unread = saved;
  const auto take = [&](const std::string& key) {
    const auto entry = unread.extract(key);
    if (entry.empty() || !entry.mapped().defined()) {
      throw ValueError(caller, ": the state has no entry \"", key, "\". ", remedy);
    }
    return entry.mapped();
  };
  if (const std::int64_t version = count_in(caller, "version", take("version"));
      version != format_version) {
    throw ValueError(caller, ": the state has format version ", version,
                     ", but this release of pullback reads version ", format_version, ".");
  }
  const Arrays current = params();
  const std::vector<std::string> keys = state_->keys();
  Arrays state;
  for (std::size_t k = 0; k < keys.size(); ++k) {
    state.push_back(take(keys[k]));
    if (k < current.size()) {
      require_like(caller, keys[k], state[k], current[k]);
    }
  }
  if (!unread.empty()) {
    throw ValueError(caller, ": the state has the unexpected entry \"", unread.begin()->first,
                     "\". ", remedy);
  }
  state_->adopt(state, caller);
}

}  // namespace pullback::optim
