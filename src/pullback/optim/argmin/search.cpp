#include "pullback/optim/argmin/search.h"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "pullback/core/thread_pool.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/optim/argmin/searches.h"
#include "pullback/root/iterate.h"
#include "pullback/sparse/factor_ops.h"

namespace pullback::detail::descent {
namespace {

// Members run together while all their values fit a core's cache.
constexpr std::int64_t most_members = 256;
constexpr std::int64_t most_elements = 1 << 16;

// Inputs: whether to search, x0 and the parameters, with the axes of the members first. Outputs:
// the members of `Outcome`.
class Search final : public Named<"minimum_search", FlatOp> {
 public:
  Search(std::shared_ptr<const Objective> objective, Needs needs)
      : objective_(std::move(objective)),
        needs_(needs),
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
    Results results{.factors = Record(needs_.factors ? members : 0)};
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

  static double error_of_integral(std::span<const Descent> searches) {
    double error = 0;
    for (const Descent& own : searches) {
      error += own.error_of_integral();
    }
    return error;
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
    const double error = is_found && needs_.determinant ? error_of_integral(searches) : 0;
    if (error > tolerance_of_integral(static_cast<double>(pattern()->height),
                                      objective_->accuracy.epsilon)) {
      outputs[0].mutable_data<Index>()[member] = rough;
      outputs[2].mutable_data<double>()[member] = error;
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
      if (needs_.factors) {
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
  Needs needs_;
  Functions alone_;
  Functions together_;
  std::int64_t batch_ = 1;
};

}  // namespace

Outcome search(std::shared_ptr<const Objective> objective, const Arrays& inputs, Needs needs) {
  const Arrays outputs = apply_op(std::make_shared<Search>(std::move(objective), needs),
                                  joined(Arrays{Array(Tensor::scalar(true))}, inputs));
  return {outputs[0], outputs[1], outputs[2], outputs[3], outputs[4], outputs[5]};
}

}  // namespace pullback::detail::descent
