// Sums, and what follows from them.
#include <algorithm>
#include <type_traits>

#include "pullback/core/blocks.h"
#include "pullback/core/host.h"
#include "pullback/core/strided.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/node.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/indexing/accumulate.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Adds row after row, a strip of columns to a task. Each column has one order, whatever the tasks.
template <class T, class Result>
void sum_columns(const Tensor& x, const Dims& split, Result* sums) {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double, std::int64_t>;
  // A strip's sums are 4 KB, and stay in the first-level cache.
  constexpr std::int64_t strip = 512;
  constexpr std::int64_t rows_between_polls = 4096;
  const std::int64_t rows = split[1];
  const std::int64_t columns = split[2];
  const std::int64_t strips_each = (columns + strip - 1) / strip;
  const std::int64_t strips = split[0] * strips_each;
  const std::int64_t each = 1 + (1 << 16) / (rows * std::min(strip, columns));
  const detail::RangeReader reader(x, x.dims());
  detail::parallel_for((strips + each - 1) / each, [&](std::int64_t task) {
    Wide totals[strip];
    T buffer[strip];
    for (std::int64_t s = task * each; s < std::min(strips, (task + 1) * each); ++s) {
      const std::int64_t outer = s / strips_each;
      const std::int64_t column = s % strips_each * strip;
      const std::int64_t width = std::min(strip, columns - column);
      std::fill_n(totals, width, 0);
      for (std::int64_t row = 0; row < rows; ++row) {
        if ((s * rows + row + 1) % rows_between_polls == 0) {
          detail::host::poll_interrupt();
        }
        const std::int64_t first = (outer * rows + row) * columns + column;
        const T* values = x.is_contiguous() ? x.data<T>() + first : buffer;
        if (!x.is_contiguous()) {
          reader.copy(first, width, reinterpret_cast<std::byte*>(buffer));
        }
#pragma omp simd
        for (std::int64_t i = 0; i < width; ++i) {
          totals[i] += values[i];
        }
      }
      std::copy_n(totals, width, sums + outer * columns + column);
    }
  });
}

template <class T>
void widen(void* const* ports, std::int64_t count) {
  std::copy_n(static_cast<const T*>(ports[0]), count, static_cast<std::int64_t*>(ports[1]));
}

// Bools and int32 add up in int64 without a copy in it, which would be up to eight times as large.
Tensor sum_narrow(const Tensor& x, detail::AxisRun run) {
  Dims dims = x.dims();
  dims.erase(dims.end() - run.trailing - run.count, dims.end() - run.trailing);
  const Tensor sums = Tensor::empty(DType::int64, dims);
  const auto add_up = [&]<class T>(T) {
    if (run.trailing == 0) {
      detail::run_blocks({.kernel = widen<T>, .summed_axes = run.count}, x.dims(), {x},
                         {{sums, true}});
    } else {
      sum_columns<T>(x, run.split(x.dims()), sums.mutable_data<std::int64_t>());
    }
  };
  const detail::host::Unlocked unlocked;
  x.dtype() == DType::boolean ? add_up(bool{}) : add_up(std::int32_t{});
  return sums;
}

// A plan fuses the conversion into the sum, and a small copy costs nothing.
bool is_worth_summing_narrow(const Array& x) {
  constexpr std::int64_t least_size = 1 << 16;
  return (x.dtype() == DType::boolean || x.dtype() == DType::int32) && !x.is_traced() &&
         x.value().size() >= least_size && x.value().slices() == nullptr;
}

}  // namespace

namespace detail {

Tensors Sum::evaluate(const Tensors& inputs, const TensorTypes& types) const {
  const Tensor& x = inputs[0];
  if (x.slices() != nullptr) {
    return {reduce_slices(*this, run(), x, types[0])};
  }
  if (x.size() == 0) {
    return {Tensor::zeros(types[0].dtype, types[0].dims)};
  }
  const Tensor sums = Tensor::empty(types[0]);
  if (run().trailing == 0) {
    run_blocks({.summed_axes = run().count}, x.dims(), inputs, {{sums, true}});
  } else {
    dispatch(x.dtype(),
             [&]<class T>(T) { sum_columns<T>(x, run().split(x.dims()), sums.mutable_data<T>()); });
  }
  return {sums};
}

Cotangents Sum::vjp(const Primal& primal, const Arrays& cotangents, const Flags& /*wanted*/) const {
  return {run().spread(cotangents[0], primal.inputs[0])};
}

// A few slices among zeros, as the cotangent of the labels' entries in a softmax is, add up by
// themselves. So they do behind a change of sign or of dtype.
Arrays Sum::simplify(const Arrays& inputs) const {
  const Node& node = *inputs[0].node();
  const bool is_behind = node.inputs.size() == 1 &&
                         dynamic_cast<const ElementwiseOp*>(node.op.get()) != nullptr &&
                         node.op->algebra().linearity == Linearity::additive;
  const Array& x = is_behind ? node.inputs[0] : inputs[0];
  const std::optional<Scattered> slices = scattered_in(x);
  if (!slices || !slices->reader.empty() || run().count != 1 ||
      slices->axis != -1 - run().trailing || !are_few(*slices, x)) {
    return {};
  }
  const Array terms = zero_missing(slices->values, slices->indices, x.rank() + slices->axis);
  return apply_op(shared_from_this(), is_behind ? apply_op(node.op, {terms}) : Arrays{terms});
}

void Sum::lower(Formula& formula) const { lower_reduction(formula, run(), Fold::add); }

ScalarArrays Sum::unroll(ScalarProgram& program, const ScalarArrays& inputs,
                         const TensorTypes& types) const {
  return {unroll_reduction(inputs[0], run(), types[0], program.literal(types[0].dtype, 0),
                           [](Scalar a, Scalar b) { return a + b; })};
}

}  // namespace detail

Array sum(const Array& x, const ReducedAxes& axes, bool keepdims) {
  if (is_worth_summing_narrow(x)) {
    const auto narrow = [](const Array& operand, detail::AxisRun run) {
      return Array(sum_narrow(operand.value(), run));
    };
    return astype(detail::reduce_axes("sum", x, axes, keepdims, narrow), DType::int64);
  }
  return detail::reduce_axes("sum", is_inexact(x.dtype()) ? x : astype(x, DType::int64), axes,
                             keepdims, [](const Array& operand, detail::AxisRun run) {
                               return apply_new<detail::Sum>({operand}, run);
                             });
}

Array mean(const Array& x, const ReducedAxes& axes, bool keepdims) {
  Size count = 1;
  for (const int axis : detail::checked_axes("mean", axes, x.rank())) {
    count = count * x.shape(axis);
  }
  return sum(is_inexact(x.dtype()) ? x : astype(x, DType::float64), axes, keepdims) / count;
}

Array any(const Array& x, const ReducedAxes& axes, bool keepdims) {
  const Axes checked = detail::checked_axes("any", axes, x.rank());
  const Array flags = astype(x, DType::boolean);
  return checked.empty() ? flags : sum(flags, checked, keepdims) > 0;
}

Array all(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return ~any(~astype(x, DType::boolean), detail::checked_axes("all", axes, x.rank()), keepdims);
}

}  // namespace pullback
