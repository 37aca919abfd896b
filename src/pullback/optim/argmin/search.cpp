// All the blocks of some members advance together, one trial to each evaluation.
#include "pullback/optim/argmin/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/core/lazy.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/root/iterate.h"
#include "pullback/runtime/plan.h"
#include "pullback/sparse/factor_ops.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail::descent {
namespace {

// Members run together while all their values fit a core's cache.
constexpr std::int64_t most_members = 256;
constexpr std::int64_t most_elements = 1 << 16;

// `Objective::assess` and `Objective::gradient_errors`, for one member or for a batch.
class Functions {
 public:
  Functions(const Objective& objective, bool is_batched)
      : objective_(objective), is_batched_(is_batched) {}

  [[nodiscard]] Tensors run(bool gives_errors, const Tensors& inputs) const {
    const Plan& plan = plans_[gives_errors ? 1 : 0].get([&] { return Plan(graph(gives_errors)); });
    Tensors results =
        plan.run(is_batched_ ? joined(Tensors{Tensor::scalar(inputs[0].dim(0))}, inputs) : inputs);
    for (Tensor& result : results) {
      result = result.dense("argmin").contiguous();
    }
    return results;
  }

 private:
  [[nodiscard]] Graph graph(bool gives_errors) const {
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

  const Objective& objective_;
  bool is_batched_;
  std::array<Lazy<Plan>, 2> plans_;
};

// The searches of each block of each member, in that order.
class Searches {
 public:
  Searches(const Objective& objective, const Functions& functions, Tensors inputs)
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

  // An error is raised at the start, and in a batch, where it does not say whose it is.
  void run() {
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

  std::vector<Descent> all;

 private:
  static bool is_searching(const Descent& descent) { return descent.status == searching; }

  // Calls `visit(descent, block, errors)` for those of a member that go on.
  template <class Visit>
  void for_each_searching(std::int64_t member, const Visit& visit) {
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

  // The errors are those at the best points, and the rest is at the trials.
  Tensors evaluate(bool gives_errors) {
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

  void take_in(std::int64_t member, const Tensors& results) {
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
  void blame(std::int64_t member) {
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

  const Objective& objective_;
  const Functions& functions_;
  Tensors inputs_;
  std::int64_t members_ = 0;
  Tensor errors_;
};

// Inputs: whether to search, x0 and the parameters, with the axes of the members first. Outputs:
// the members of `Outcome`.
class Search final : public Named<"minimum_search", FlatOp> {
 public:
  Search(std::shared_ptr<const Objective> objective, bool wants_factors)
      : objective_(std::move(objective)),
        wants_factors_(wants_factors),
        alone_(*objective_, false),
        together_(*objective_, true) {
    std::int64_t elements = pattern()->size();
    for (const ValueType& type : objective_->graph.types) {
      const std::optional<TensorType> known = known_type(type);
      elements += known ? element_count(known->dims) : most_elements;
    }
    batch_ = std::clamp<std::int64_t>(most_elements / elements, 1, most_members);
  }

  // Only applications of this very search are merged.
  std::string attributes() const override { return text("pattern ", pattern()->serial); }
  OpTraits traits() const override {
    return {.mergeable = true, .fallible = is_fallible(objective_->graph), .long_running = true};
  }
  Algebra algebra() const override { return {.arbitrary = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    const Shape& members = inputs[0].shape();
    const ArrayType count{DType::int64, members};
    const ArrayType entries{inputs[1].dtype(), joined(members, Shape{pattern()->size()})};
    return {count, count, {DType::float64, members}, inputs[1].type(), entries, count};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const std::int64_t members = inputs[0].size();
    Results results{.factors = Record(wants_factors_ ? members : 0)};
    for (const TensorType& type : part(types, 0, 5)) {
      results.outputs.push_back(Tensor::zeros(type.dtype, type.dims));
    }
    Tensors by_member;
    for (const Tensor& x : inputs) {
      by_member.push_back(x.reshaped(joined(Dims{members}, part(x.dims(), inputs[0].rank()))));
    }
    parallel_for((members + batch_ - 1) / batch_, [&](std::int64_t task) {
      const std::int64_t first = task * batch_;
      const std::int64_t count = std::min(batch_, members - first);
      if (count == 1 || !run_together(by_member, first, count, results)) {
        for (std::int64_t member = first; member < first + count; ++member) {
          run_alone(by_member, member, results);
        }
      }
    });
    results.outputs.push_back(sparse::detail::token_for(types[5].dims, std::move(results.factors)));
    return results.outputs;
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = inputs[0] & active;
    return apply_op(shared_from_this(), std::move(masked));
  }

 private:
  using Record = std::vector<std::shared_ptr<const sparse::detail::Factors>>;
  struct Results {
    Tensors outputs = {};
    Record factors;
  };

  [[nodiscard]] const sparse::PatternPtr& pattern() const { return objective_->hessian.pattern(); }

  // Returns false if the members must go one by one.
  bool run_together(const Tensors& inputs, std::int64_t first, std::int64_t count,
                    Results& results) const {
    for (std::int64_t member = first; member < first + count; ++member) {
      if (!inputs[0].data<bool>()[member * inputs[0].stride(0)]) {
        return false;
      }
    }
    Tensors own;
    for (const Tensor& x : part(inputs, 1)) {
      own.push_back(
          x.view(joined(Dims{count}, part(x.dims(), 1)), x.strides(), first * x.stride(0)));
    }
    Searches searches(*objective_, together_, std::move(own));
    try {
      searches.run();
    } catch (const Error& error) {
      if (!is_caused_by_numbers(error.kind()) && error.kind() != ErrorKind::trace) {
        throw;
      }
      return false;
    }
    const std::size_t blocks = objective_->blocks.size();
    for (std::int64_t i = 0; i < count; ++i) {
      write({searches.all.data() + i * blocks, blocks}, inputs[1], first + i, results);
    }
    return true;
  }

  void run_alone(const Tensors& inputs, std::int64_t member, Results& results) const {
    Tensors own;
    for (const Tensor& x : inputs) {
      own.push_back(member_of(x, 1, member));
    }
    if (!own[0].item<bool>()) {
      write({}, inputs[1], member, results);
      return;
    }
    Searches searches(*objective_, alone_, part(own, 1));
    searches.run();
    write(searches.all, inputs[1], member, results);
  }

  // An idle member has no searches.
  void write(std::span<const Descent> searches, const Tensor& starts, std::int64_t member,
             Results& results) const {
    const Tensors& outputs = results.outputs;
    const auto failed =
        std::ranges::find_if(searches, [](const Descent& own) { return own.status != found; });
    const bool is_found = !searches.empty() && failed == searches.end();
    outputs[0].mutable_data<Index>()[member] = failed == searches.end() ? found : failed->status;
    if (failed != searches.end()) {
      const Index culprit = failed->culprit();
      outputs[1].mutable_data<Index>()[member] =
          objective_->blocks[failed - searches.begin()].unknowns[culprit];
      outputs[2].mutable_data<double>()[member] = failed->best.x[culprit];
    }
    dispatch_floating(starts.dtype(), [&]<class T>(T) {
      T* x = outputs[3].mutable_data<T>() + member * pattern()->height;
      T* hessian = outputs[4].mutable_data<T>() + member * pattern()->size();
      for (Index i = 0; i < pattern()->height && !is_found; ++i) {
        x[i] = starts.data<T>()[member * starts.stride(0) + i * starts.stride(1)];
        hessian[pattern()->find(i, i)] = 1;
      }
      for (std::size_t k = 0; k < searches.size() && is_found; ++k) {
        const Block& block = objective_->blocks[k];
        const Point& best = searches[k].best;
        for (std::size_t i = 0; i < best.x.size(); ++i) {
          x[block.unknowns[i]] = static_cast<T>(best.x[i]);
        }
        for (std::size_t i = 0; i < best.hessian.size(); ++i) {
          hessian[block.entries[i]] = static_cast<T>(best.hessian[i]);
        }
      }
      if (wants_factors_) {
        const bool has_them = is_found && searches.size() == 1 && searches[0].curvature.factors;
        results.factors[member] = has_them ? searches[0].curvature.factors
                                           : std::make_shared<sparse::detail::Factors>(
                                                 pattern(), sparse::detail::Factoring::cholesky,
                                                 Vector(hessian, hessian + pattern()->size()),
                                                 std::numeric_limits<double>::epsilon());
      }
    });
  }

  std::shared_ptr<const Objective> objective_;
  bool wants_factors_;
  Functions alone_;
  Functions together_;
  std::int64_t batch_ = 1;
};

}  // namespace

Outcome search(std::shared_ptr<const Objective> objective, const Arrays& inputs,
               bool wants_factors) {
  const Arrays outputs = apply_op(std::make_shared<Search>(std::move(objective), wants_factors),
                                  joined(Arrays{Array(Tensor::scalar(true))}, inputs));
  return {outputs[0], outputs[1], outputs[2], outputs[3], outputs[4], outputs[5]};
}

}  // namespace pullback::detail::descent
