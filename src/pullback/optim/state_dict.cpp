// Saving and restoring an optimiser.
#include <algorithm>
#include <utility>

#include "pullback/optim/optimizer_state.h"
#include "pullback/optim/update.h"

namespace pullback::optim {
namespace {

using detail::OptimizedParameter;
using detail::UpdateRule;

constexpr std::int64_t format_version = 1;

std::string key_of(const UpdateRule& rule, const OptimizedParameter& parameter, std::size_t part) {
  return (part == 0 ? "params" : rule.moments[part - 1]) + parameter.label;
}

// Reads a state dict, checking each entry against what it replaces.
class StateReader {
 public:
  StateReader(const UpdateRule& rule, StateDict saved)
      : caller_(rule.name + ".load_state_dict"), unread_(std::move(saved)) {}

  std::int64_t count(const std::string& key) {
    const Tensor tensor = take(key);
    if (!is_integer(tensor.dtype()) || tensor.rank() != 0 || tensor.item<std::int64_t>() < 0) {
      throw ValueError(caller_, ": \"", key, "\" must be one integer, and not negative.");
    }
    return tensor.item<std::int64_t>();
  }

  void check_version() {
    if (const std::int64_t version = count("version"); version != format_version) {
      throw ValueError(caller_, ": the state has format version ", version,
                       ", but this release of pullback reads version ", format_version, ".");
    }
  }

  Tensor like(const std::string& key, const Tensor& model) {
    const Tensor tensor = take(key);
    if (tensor.dims() != model.dims()) {
      throw ShapeError(caller_, ": \"", key, "\" has shape ", tensor.dims(),
                       ", but its parameter has shape ", model.dims(), ".");
    }
    if (tensor.dtype() != model.dtype()) {
      throw ValueError(caller_, ": \"", key, "\" has dtype ", tensor.dtype(),
                       ", but its parameter has dtype ", model.dtype(), ".");
    }
    return tensor.contiguous();
  }

  Tensor part(const std::string& key, const Tensor& model, bool holds_squares) {
    Tensor tensor = like(key, model);
    const auto has_negative = [&tensor]<class T>(T) {
      return std::any_of(tensor.data<T>(), tensor.data<T>() + tensor.size(),
                         [](T x) { return x < 0; });
    };
    if (detail::find_beyond(tensor, detail::no_limit) ||
        (holds_squares && dispatch_floating(tensor.dtype(), has_negative))) {
      throw ValueError(caller_, ": \"", key, "\" holds numbers that no step could have made.");
    }
    return tensor;
  }

  void check_nothing_is_left() const {
    if (!unread_.empty()) {
      throw ValueError(caller_, ": the state has the unexpected entry \"", unread_.begin()->first,
                       "\". ", remedy);
    }
  }

 private:
  static constexpr const char* remedy =
      "Load it into the kind of optimiser that saved it, with parameters of the same structure.";

  Tensor take(const std::string& key) {
    const auto entry = unread_.extract(key);
    if (entry.empty() || !entry.mapped().defined()) {
      throw ValueError(caller_, ": the state has no entry \"", key, "\". ", remedy);
    }
    return entry.mapped().value(caller_).dense(caller_);
  }

  std::string caller_;
  StateDict unread_;
};

}  // namespace

StateDict Optimizer::state_dict() const {
  const auto lock = state_->lock();
  StateDict saved = {{"version", Array(Tensor::scalar(format_version))},
                     {"steps", Array(Tensor::scalar(state_->steps))}};
  for (const OptimizedParameter& parameter : state_->parameters) {
    for (std::size_t part = 0; part < parameter.state.size(); ++part) {
      saved.emplace(key_of(state_->rule, parameter, part), Array(parameter.state[part]));
    }
  }
  return saved;
}

void Optimizer::load_state_dict(const StateDict& saved) {
  const auto lock = state_->lock();
  const UpdateRule& rule = state_->rule;
  StateReader reader(rule, saved);
  reader.check_version();
  const std::int64_t steps = reader.count("steps");
  std::vector<OptimizedParameter> parameters = state_->parameters;
  for (OptimizedParameter& parameter : parameters) {
    Tensors& state = parameter.state;
    for (std::size_t part = 0; part < state.size(); ++part) {
      const bool holds_squares = rule.squares_gradient && part + 1 == state.size();
      state[part] = reader.part(key_of(rule, parameter, part), state[0], holds_squares);
    }
  }
  reader.check_nothing_is_left();
  state_->has_large_moments = have_large_moments(parameters);
  state_->parameters = std::move(parameters);
  state_->steps = steps;
}

}  // namespace pullback::optim
