#include "pullback/optim/argmin/deferred.h"

#include <deque>
#include <mutex>
#include <utility>

#include "pullback/core/thread_pool.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/root/iterate.h"
#include "pullback/runtime/plan.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

// Enough for the folds of a cross-validation.
constexpr std::size_t most_plans = 16;

// Inputs: whether to run, and those of the function, with the axes of the members first.
class Deferred final : public Named<"deferred", TrailingOp> {
 public:
  Deferred(Function f, Flags fixed, std::vector<DeferredResult> results)
      : f_(std::move(f)), fixed_(std::move(fixed)), results_(std::move(results)) {}

  OpTraits traits() const override { return {.fallible = true, .long_running = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayTypes types;
    for (const auto& [dtype, like] : results_) {
      types.push_back({dtype, inputs[1 + like].shape()});
    }
    return types;
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    Tensors outputs;
    for (const TensorType& type : types) {
      outputs.push_back(Tensor::zeros(type.dtype, type.dims));
    }
    const int axes = inputs[0].rank();
    parallel_for(inputs[0].size(), [&](std::int64_t member) {
      Tensors own;
      for (const Tensor& input : part(inputs, 1)) {
        own.push_back(member_of(input, axes, member));
      }
      if (member_of(inputs[0], axes, member).item<bool>()) {
        const Tensors results = plan_for(own).run(own);
        for (std::size_t k = 0; k < results.size(); ++k) {
          member_of(outputs[k], axes, member).assign(results[k].dense("argmin"));
        }
      }
    });
    return outputs;
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Flags moving = which_defined(part(tangents, 1));
    Flags floats;
    for (const DeferredResult& result : results_) {
      floats.push_back(is_floating(result.dtype));
    }
    const auto push = [f = f_, moving, floats](const Arrays& all) {
      const Silence silence;
      const Tape tape("argmin", f, part(all, 0, moving.size()), moving, Tape::Role::user);
      Arrays pushed = tape.push_forward(spread(part(all, moving.size()), moving));
      std::ranges::transform(pushed, tape.outputs(), pushed.begin(), or_zeros);
      return chosen(pushed, floats);
    };
    return spread(
        derived(push, primal, chosen(part(tangents, 1), moving), chosen(results_, floats)), floats);
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Flags moving = part(wanted, 1);
    const Flags given = which_defined(cotangents);
    const auto pull = [f = f_, moving, given](const Arrays& all) {
      const Silence silence;
      const Tape tape("argmin", f, part(all, 0, moving.size()), moving, Tape::Role::user);
      const Arrays seeds = spread(part(all, moving.size()), given);
      const Cotangents pulled = tape.pull_back({seeds.begin(), seeds.end()});
      Arrays results;
      for (std::size_t i = 0; i < pulled.size(); ++i) {
        results.push_back(moving[i] ? materialize(pulled[i], all[i]) : Array());
      }
      return chosen(results, moving);
    };
    std::vector<DeferredResult> like(moving.size());
    for (int i = 0; i < std::ssize(moving); ++i) {
      like[i] = {primal.inputs[1 + i].dtype(), i};
    }
    const Arrays pulled =
        spread(derived(pull, primal, chosen(cotangents, given), chosen(like, moving)), wanted);
    return {pulled.begin(), pulled.end()};
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = inputs[0] & active;
    return apply_op(shared_from_this(), std::move(masked));
  }

 private:
  [[nodiscard]] Arrays derived(Function rule, const Primal& primal, const Arrays& seeds,
                               std::vector<DeferredResult> results) const {
    return apply_op(std::make_shared<Deferred>(std::move(rule), joined(fixed_, Flags(seeds.size())),
                                               std::move(results)),
                    joined(primal.inputs, seeds));
  }

  [[nodiscard]] Plan plan_for(const Tensors& inputs) const {
    std::string key;
    ArrayTypes types;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& x = inputs[i];
      key += text(x.dims());
      if (fixed_[i]) {
        key.append(x.contiguous().data<char>(), x.size() * size_of(x.dtype()));
      }
      types.push_back({x.dtype(), shape_of(x.dims())});
    }
    std::unique_lock lock(mutex_);
    const auto kept = std::ranges::find(plans_, key, &Entry::first);
    if (kept != plans_.end()) {
      return kept->second;
    }
    lock.unlock();
    const auto specialised = [&](Arrays arguments) {
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        arguments[i] = fixed_[i] ? Array(inputs[i].copy()) : arguments[i];
      }
      return f_(arguments);
    };
    const Plan plan(stage("argmin", types, specialised, Keep::fallible).graph);
    lock.lock();
    if (plans_.size() == most_plans) {
      plans_.pop_front();
    }
    return plans_.emplace_back(std::move(key), plan).second;
  }

  using Entry = std::pair<std::string, Plan>;

  Function f_;
  Flags fixed_;
  std::vector<DeferredResult> results_;
  mutable std::mutex mutex_;
  mutable std::deque<Entry> plans_;
};

}  // namespace

Arrays apply_deferred(Function f, const Arrays& inputs, const Flags& fixed,
                      std::vector<DeferredResult> results) {
  return apply_op(std::make_shared<Deferred>(std::move(f), fixed, std::move(results)),
                  joined(Arrays{Array(Tensor::scalar(true))}, inputs));
}

}  // namespace pullback::detail
