#include "pullback/optim/argmin/searches.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/root/iterate.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail::descent {
namespace {

bool is_searching(const Descent& descent) { return descent.status == searching; }

}  // namespace

Tensors Functions::run(bool gives_errors, const Tensors& inputs) const {
  const HopefulPlan& plan =
      plans_[gives_errors ? 1 : 0].get([&] { return HopefulPlan(graph(gives_errors)); });
  Tensors results =
      plan.run(is_batched_ ? joined(Tensors{Tensor::scalar(inputs[0].dim(0))}, inputs) : inputs);
  for (Tensor& result : results) {
    result = result.dense("argmin").contiguous();
  }
  return results;
}

Graph Functions::graph(bool gives_errors) const {
  Graph one = restage(objective_.graph, [&](const Arrays& inputs) {
    return gives_errors ? Arrays{objective_.gradient_errors(inputs)} : objective_.assess(inputs);
  });
  if (!is_batched_) {
    return one;
  }
  Stage stage("argmin", Keep::fallible);
  const Size members(stage.argument({DType::int64, {}}));
  Batched inputs{{}, Flags(one.inputs.size(), true)};
  const TensorTypes types = *known_types(one, one.inputs);
  for (const TensorType& type : types) {
    inputs.arrays.push_back(
        stage.argument({type.dtype, joined(Shape{members}, shape_of(type.dims))}));
  }
  return stage.finish(place_members(replay_batched(one, inputs, members), {0}, members)).graph;
}

Searches::Searches(const Objective& objective, const Functions& functions, Tensors inputs)
    : objective_(objective), functions_(functions), inputs_(std::move(inputs)) {
  const Tensor start = inputs_[0].contiguous();
  const std::int64_t size = start.dim(-1);
  members_ = start.size() / size;
  all.reserve(members_ * objective.blocks.size());
  for (std::int64_t member = 0; member < members_; ++member) {
    for (const Block& block : objective.blocks) {
      Vector& x = all.emplace_back(block, objective.accuracy).trial.x;
      dispatch_floating(start.dtype(), [&]<class T>(T) {
        std::ranges::transform(block.unknowns, x.begin(),
                               [&](Index i) { return start.data<T>()[member * size + i]; });
      });
    }
  }
}

void Searches::run() {
  for (bool is_first = true; std::ranges::any_of(all, is_searching); is_first = false) {
    host::poll_interrupt();
    errors_ = {};
    Tensors results;
    try {
      results = evaluate(false);
    } catch (const Error& error) {
      if (is_first || members_ > 1 || !is_caused_by_numbers(error.kind())) {
        throw;
      }
      blame(0);
      continue;
    }
    for (std::int64_t member = 0; member < members_; ++member) {
      take_in(member, results);
    }
  }
}

template <class Visit>
void Searches::for_each_searching(std::int64_t member, const Visit& visit) {
  const std::vector<Block>& blocks = objective_.blocks;
  for (std::size_t k = 0; k < blocks.size(); ++k) {
    const auto errors = [&](Index i) {
      errors_ = errors_.defined() ? errors_ : evaluate(true)[0];
      return errors_.data<double>()[member * errors_.dim(-1) + blocks[k].unknowns[i]];
    };
    if (Descent& descent = all[member * blocks.size() + k]; is_searching(descent)) {
      visit(descent, k, errors);
    }
  }
}

Tensors Searches::evaluate(bool gives_errors) {
  const Tensor x = Tensor::empty(inputs_[0].dtype(), inputs_[0].dims());
  dispatch_floating(x.dtype(), [&]<class T>(T) {
    T* to = x.mutable_data<T>();
    for (auto descent = all.begin(); descent != all.end(); to += x.dim(-1)) {
      for (const Block& block : objective_.blocks) {
        const bool tries = is_searching(*descent) && !gives_errors;
        const Vector& own = tries ? descent->trial.x : descent->best.x;
        for (std::size_t i = 0; i < own.size(); ++i) {
          to[block.unknowns[i]] = static_cast<T>(own[i]);
        }
        ++descent;
      }
    }
  });
  inputs_[0] = x;
  return functions_.run(gives_errors, inputs_);
}

void Searches::take_in(std::int64_t member, const Tensors& results) {
  const auto row = [&](int i) {
    return results[i].data<double>() + member * (results[i].size() / members_);
  };
  const double* total = row(0);
  const double* values = row(1);
  const double* sizes = row(2);
  const double* gradient = row(3);
  const double* hessian = row(4);
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!is_finite(*total) && std::all_of(values, values + objective_.blocks.size(), is_finite)) {
    blame(member);
    return;
  }
  for_each_searching(member, [&](Descent& descent, std::size_t k, const auto& errors) {
    const Block& block = objective_.blocks[k];
    Point& trial = descent.trial;
    trial.value = values[k];
    trial.size = sizes[k];
    std::ranges::transform(block.unknowns, trial.gradient.begin(),
                           [&](Index i) { return gradient[i]; });
    std::ranges::transform(block.entries, trial.hessian.begin(),
                           [&](Index i) { return hessian[i]; });
    descent.advance(errors);
  });
}

// A failure that is no block's own is put down to those with the boldest trials.
void Searches::blame(std::int64_t member) {
  double boldest = 0;
  for_each_searching(member, [&](Descent& descent, std::size_t /*k*/, const auto& /*errors*/) {
    boldest = std::max(boldest, descent.promise());
  });
  for_each_searching(member, [&](Descent& descent, std::size_t /*k*/, const auto& errors) {
    if (!(descent.promise() < boldest / 4)) {
      descent.trial.value = std::numeric_limits<double>::quiet_NaN();
      descent.retreat(errors);
    }
  });
}

}  // namespace pullback::detail::descent
