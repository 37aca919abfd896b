#include "pullback/ops/reduce/softmax.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/reduce/reduce_op.h"

namespace pullback {
namespace {

// With m the largest element, m + log1p(the sum of exp(x - m) over the others). Leaving m's own
// term out keeps the digits of a result near m, and infinities never meet.
template <class T, class Element>
T log_sum_exp(const Element* x, std::int64_t count, std::int64_t stride, T zero) {
  using elementwise::exp, elementwise::log1p, elementwise::select;
  T peak = count > 0 ? x[0] : zero;
  for (std::int64_t k = 1; k < count; ++k) {
    const T next = x[k * stride];
    peak = select(next > peak, next, peak);
  }
  T ties = zero - 1;
  T others = zero;
  for (std::int64_t k = 0; k < count; ++k) {
    const T next = x[k * stride];
    ties = select(next == peak, ties + 1, ties);
    others = select(next == peak, others, others + exp(next - peak));
  }
  return peak + log1p(ties + others);
}

// The value and its gradient share this, and so its exponential.
Array below_peak(const Array& x, const Array& peak) {
  return where((x == peak) & isinf(x), 0, x - peak);
}

Array normalized_exp(const Array& shifted, const Axes& axes) {
  const Array weights = exp(shifted);
  return weights / sum(weights, axes, true);
}

// The gradient is softmax(x).
class LogSumExp final : public Named<"logsumexp", detail::Reduction<TrailingOp>> {
 public:
  using Named::Named;

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor x = inputs[0].contiguous();
    const Tensor y = Tensor::empty(types[0]);
    dispatch_floating(x.dtype(),
                      [&]<class T>(T) { reduce(x.data<T>(), x.dims(), y.mutable_data<T>(), 0.0); });
    return {y};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {sum(chain(tangents[0], shares(primal.inputs[0])), run().axes(tangents[0].rank()))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Array& x = primal.inputs[0];
    return {chain(run().spread(cotangents[0], x), shares(x))};
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    ScalarArray y{types[0], std::vector<Scalar>(element_count(types[0].dims))};
    reduce(inputs[0].elements.data(), inputs[0].type.dims, y.elements.data(),
           program.literal(types[0].dtype, 0));
    return {y};
  }

  // The same formula in operations that fuse.
  Arrays simplify(const Arrays& inputs) const override {
    const Array& x = inputs[0];
    const Axes axes = run().axes(x.rank());
    const Array peak = detail::peak(x, axes, true);
    const Array ties = sum(astype(x == peak, x.dtype()), axes) - 1;
    const Array others = sum(where(x == peak, 0, exp(below_peak(x, peak))), axes);
    return {squeeze(peak, axes) + log1p(ties + others)};
  }

 private:
  template <class Element, class T>
  void reduce(const Element* x, const Dims& dims, Element* y, T zero) const {
    const Dims split = run().split(dims);
    for (std::int64_t i = 0; i < split[0] * split[2]; ++i) {
      const Element* line = x + i / split[2] * split[1] * split[2] + i % split[2];
      y[i] = static_cast<Element>(log_sum_exp(line, split[1], split[2], zero));
    }
  }

  [[nodiscard]] Array shares(const Array& x) const {
    const Axes axes = run().axes(x.rank());
    const Array peak = detail::peak(x, axes, true);
    return normalized_exp(below_peak(x, peak), axes);
  }
};

Array floating(const Array& x) { return astype(x, result_type({x, 1.0})); }

}  // namespace

Array logsumexp(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return detail::reduce_axes(
      "logsumexp", floating(x), axes, keepdims,
      [](const Array& operand, auto run) { return apply_new<LogSumExp>({operand}, run); });
}

Array softmax(const Array& x, const ReducedAxes& axes) {
  const Axes checked = detail::checked_axes("softmax", axes, x.rank());
  const Array scores = floating(x);
  return normalized_exp(scores - detail::peak(scores, checked, true), checked);
}

Array log_softmax(const Array& x, const ReducedAxes& axes) {
  const Axes checked = detail::checked_axes("log_softmax", axes, x.rank());
  const Array scores = floating(x);
  const Array shifted = scores - detail::peak(scores, checked, true);
  return shifted - logsumexp(shifted, checked, true);
}

}  // namespace pullback
