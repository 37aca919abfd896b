// What reductions share.
#pragma once

#include "pullback/core/function_ref.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/fold.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce/reduce.h"

namespace pullback::detail {

// The `count` adjacent axes before the `trailing` last ones.
struct AxisRun {
  int count = 0;
  int trailing = 0;

  [[nodiscard]] int first(int rank) const { return rank - trailing - count; }
  [[nodiscard]] Axes axes(int rank) const;
  // The dims as (before, the run, after).
  [[nodiscard]] Dims split(const Dims& dims) const;
  // `reduced`, repeated along the run to take the shape of `original`.
  [[nodiscard]] Array spread(const Array& reduced, const Array& original) const;
};

template <class Family>
class Reduction : public Family {
 public:
  explicit Reduction(AxisRun run) : run_(run) {}

  [[nodiscard]] const AxisRun& run() const { return run_; }

  [[nodiscard]] std::string attributes() const override {
    return text("count=", run_.count, ", trailing=", run_.trailing);
  }
  [[nodiscard]] OpTraits traits() const override { return {.mergeable = true}; }

  [[nodiscard]] ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    const auto end = type.shape.end() - run_.trailing;
    type.shape.erase(end - run_.count, end);
    return {type};
  }

  [[nodiscard]] std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return {axis < run_.first(inputs[0].rank()) ? axis : axis + run_.count};
  }

 private:
  AxisRun run_;
};

class Sum final : public Named<"sum", Reduction<LinearOp>> {
 public:
  using Named::Named;

  [[nodiscard]] OpTraits traits() const override {
    return {.mergeable = true, .reads_slices = true};
  }
  [[nodiscard]] Algebra algebra() const override {
    return {.linearity = Linearity::additive, .origin = Origin::summed, .sign = ResultSign::kept};
  }
  [[nodiscard]] Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override;
  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const override;
  [[nodiscard]] Arrays simplify(const Arrays& inputs) const override;
  void lower(Formula& formula) const override;
  [[nodiscard]] ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                                    const TensorTypes& types) const override;
};

// Brings `axes` together and calls `reduce` on their run, unless there are none.
Array reduce_axes(std::string_view caller, const Array& x, const ReducedAxes& axes, bool keepdims,
                  FunctionRef<Array(const Array&, AxisRun)> reduce);

// A reduction that gives zero for zeros, and that one zero affects as many do, of stored slices.
Tensor reduce_slices(const Op& reduction, AxisRun run, const Tensor& stored,
                     const TensorType& type);

// `max` as a shift that cancels from a formula: no derivative passes through it, an ODE solve finds
// no switch in it, and it is 0 over no elements.
Array peak(const Array& x, const Axes& axes, bool keepdims);

void lower_reduction(Formula& formula, AxisRun run, Fold fold);

// A reduction element by element. `empty` is its value over no elements.
ScalarArray unroll_reduction(const ScalarArray& input, AxisRun run, const TensorType& type,
                             Scalar empty, FunctionRef<Scalar(Scalar, Scalar)> combine);

}  // namespace pullback::detail
