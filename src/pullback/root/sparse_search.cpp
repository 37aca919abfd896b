// The sparse search as an operation.
#include <algorithm>
#include <limits>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/core/lazy.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/create.h"
#include "pullback/root/search.h"
#include "pullback/runtime/plan.h"

namespace pullback::detail::newton {
namespace {

Vector numbers_of(const Tensor& x) {
  const Tensor plain = x.dense("root").contiguous();
  return dispatch_floating(plain.dtype(), [&]<class T>(T) {
    return Vector(plain.data<T>(), plain.data<T>() + plain.size());
  });
}

Tensor tensor_of(const Vector& numbers, DType dtype) {
  const Tensor x = Tensor::empty(dtype, {std::ssize(numbers)});
  dispatch_floating(dtype, [&]<class T>(T) {
    std::ranges::transform(numbers, x.mutable_data<T>(),
                           [](double y) { return static_cast<T>(y); });
  });
  return x;
}

struct Functions {
  Plan residuals;
  Plan assessment;  // As `Equations::assess_sparsely`.
};

// Those of one member, from its inputs.
class MemberEquations final : public SparseEquations {
 public:
  MemberEquations(const Functions& functions, const Tensors& inputs)
      : functions_(functions),
        dtype_(inputs[1].dtype()),
        lower_(numbers_of(inputs[2])),
        upper_(numbers_of(inputs[3])),
        parameters_(part(inputs, 4)) {}

  Vector residuals(const Vector& x) override {
    return numbers_of(evaluate(functions_.residuals, x)[0]);
  }

  Linearisation linearise(const Vector& x) override {
    const Tensors results = evaluate(functions_.assessment, x);
    return {numbers_of(results[0]), numbers_of(results[1]), numbers_of(results[2])};
  }

  [[nodiscard]] Vector confined(Vector x) const override {
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] = std::min(std::max(x[i], lower_[i]), upper_[i]);
    }
    return numbers_of(tensor_of(x, dtype_));
  }

 private:
  [[nodiscard]] Tensors evaluate(const Plan& plan, const Vector& x) const {
    return plan.run(joined(Tensors{tensor_of(x, dtype_)}, parameters_));
  }

  const Functions& functions_;
  DType dtype_;
  Vector lower_;
  Vector upper_;
  Tensors parameters_;
};

// Inputs: whether to search, x0, the two bounds and the parameters, with the axes of the members
// first. Outputs: the members of `Outcome`.
class SparseSearch final : public Named<"sparse_root_search", FlatOp> {
 public:
  SparseSearch(Graph assessment, sparse::PatternPtr pattern, const SparseSettings& settings)
      : assessment_(std::move(assessment)), pattern_(std::move(pattern)), settings_(settings) {}

  // Only applications of this very search are merged.
  std::string attributes() const override { return text("pattern ", pattern_->serial); }
  OpTraits traits() const override {
    return {.mergeable = true, .fallible = is_fallible(assessment_), .long_running = true};
  }
  Algebra algebra() const override { return {.arbitrary = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    const ArrayType count{DType::int64, inputs[0].shape()};
    return {count, count, inputs[1].type(), count};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Functions& functions = functions_.get([this] {
      const Graph& all = assessment_;
      return Functions{Plan(extract_with_effects(all, {all.outputs[0]})), Plan(all)};
    });
    Tensors outputs;
    for (const TensorType& type : types) {
      outputs.push_back(Tensor::zeros(type.dtype, type.dims));
    }
    const int axes = inputs[0].rank();
    parallel_for(inputs[0].size(), [&](std::int64_t member) {
      Tensors own;
      for (const Tensor& input : inputs) {
        own.push_back(member_of(input, axes, member));
      }
      if (!own[0].item<bool>()) {
        return;
      }
      MemberEquations equations(functions, own);
      const SparseOutcome outcome =
          search_sparsely(equations, pattern_, settings_, numbers_of(own[1]));
      outputs[0].mutable_data<std::int64_t>()[member] = outcome.status;
      outputs[1].mutable_data<std::int64_t>()[member] = outcome.steps;
      member_of(outputs[2], axes, member).assign(tensor_of(outcome.x, types[2].dtype));
      outputs[3].mutable_data<std::int64_t>()[member] = outcome.culprit;
    });
    return outputs;
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = inputs[0] & active;
    return apply_op(shared_from_this(), std::move(masked));
  }

 private:
  Graph assessment_;
  sparse::PatternPtr pattern_;
  SparseSettings settings_;
  Lazy<Functions> functions_;
};

}  // namespace

Outcome sparse_newton(const Problem& problem) {
  const Array& x0 = problem.x0;
  Staged staged = stage(
      "root", {x0.type()},
      [&](const Arrays& x) { return problem.equations.assess_sparsely(x[0], problem.parameters); },
      Keep::fallible);
  const Array far = full(x0.shape(), std::numeric_limits<double>::infinity(), x0.dtype());
  const Arrays own{Array(Tensor::scalar(true)), x0, problem.lower.defined() ? problem.lower : -far,
                   problem.upper.defined() ? problem.upper : far};
  const Arrays outputs =
      apply_op(std::make_shared<SparseSearch>(std::move(staged.graph), problem.equations.pattern(),
                                              problem.tolerances.for_sparse_search()),
               joined(own, staged.captures));
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

}  // namespace pullback::detail::newton
