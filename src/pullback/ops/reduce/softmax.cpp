#include "pullback/ops/reduce/softmax.h"

#include <limits>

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

// The value and its gradient share this, and so its exponential. An infinite peak is at 0 from
// itself.
Array below_peak(const Array& x, const Array& peak) {
  return where(x == where(isinf(peak), peak, std::numeric_limits<double>::quiet_NaN()), 0,
               x - peak);
}

Array normalized_exp(const Array& shifted, const Axes& axes) {
  const Array weights = exp(shifted);
  return weights / sum(weights, axes, true);
}

// The gradient is softmax(x).
class LogSumExp final : public Named<"logsumexp", detail::Reduction<TrailingOp>> {
 public:
  // If `is_shifted`, the largest element of each line is 0, or the line has a NaN.
  LogSumExp(detail::AxisRun run, bool is_shifted) : Named(run), is_shifted_(is_shifted) {}

  std::string attributes() const override {
    return text(Named::attributes(), is_shifted_ ? ", shifted" : "");
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor x = inputs[0].contiguous();
    const Tensor y = Tensor::empty(types[0]);
    dispatch_floating(x.dtype(),
                      [&]<class T>(T) { reduce(x.data<T>(), x.dims(), y.mutable_data<T>(), 0.0); });
    return {y};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array weights = weights_of(primal.inputs[0]);
    const Axes axes = run().axes(weights.rank());
    return {sum(chain(tangents[0], weights * (1 / sum(weights, axes, true))), axes)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Array& x = primal.inputs[0];
    const Array weights = weights_of(x);
    const Array scaled = chain(cotangents[0], 1 / sum(weights, run().axes(x.rank())));
    return {chain(run().spread(scaled, x), weights)};
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    ScalarArray y{types[0], std::vector<Scalar>(element_count(types[0].dims))};
    reduce(inputs[0].elements.data(), inputs[0].type.dims, y.elements.data(),
           program.literal(types[0].dtype, 0));
    return {y};
  }

  // In operations that fuse. The peak's own term is left out only where it stands alone, which
  // needs no test for a tie: a solve could never bound that closely.
  Arrays simplify(const Arrays& inputs) const override {
    const Array& x = inputs[0];
    const Axes axes = run().axes(x.rank());
    const Array peak = is_shifted_ ? Array(0) : detail::peak(x, axes, true);
    const Array weights = weights_of(x);
    const Array excess = sum(weights, axes) - 1;
    const Array others = sum(where(weights > 0.75, 0, weights), axes);
    const Array rest = log1p(where(abs(excess) > 0.5, excess, others));
    return {is_shifted_ ? rest : squeeze(peak, axes) + rest};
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

  // In proportion to softmax(x).
  [[nodiscard]] Array weights_of(const Array& x) const {
    return exp(is_shifted_ ? x : below_peak(x, detail::peak(x, run().axes(x.rank()), true)));
  }

  bool is_shifted_;
};

Array floating(const Array& x) { return astype(x, result_type({x, 1.0})); }

}  // namespace

Array logsumexp(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return detail::reduce_axes(
      "logsumexp", floating(x), axes, keepdims,
      [](const Array& operand, auto run) { return apply_new<LogSumExp>({operand}, run, false); });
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
  const auto total = [](const Array& operand, auto run) {
    return apply_new<LogSumExp>({operand}, run, true);
  };
  return shifted - detail::reduce_axes("log_softmax", shifted, checked, true, total);
}

}  // namespace pullback
