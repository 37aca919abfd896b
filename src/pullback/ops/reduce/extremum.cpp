// The largest and the smallest element.
#include <algorithm>
#include <numeric>

#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/elementwise/sides.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// NaN wins.
template <bool Largest, class T>
T better_of(T a, T b) {
  using elementwise::select;
  return select((Largest ? a > b : a < b) | (a != a), a, b);  // NOLINT(misc-redundant-expression)
}

// Of a line that has elements. Independent lanes without branches keep the processor busy.
template <bool Largest, class T>
T best_of(const T* line, std::int64_t length) {
  constexpr std::int64_t lanes = 8;
  T best[lanes];
  T nans[lanes] = {};
  std::fill_n(best, lanes, line[0]);
  std::int64_t k = 0;
  for (; k + lanes <= length; k += lanes) {
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
      const T next = line[k + lane];
      best[lane] = (Largest ? next > best[lane] : next < best[lane]) ? next : best[lane];
      nans[lane] = next != next ? next : nans[lane];  // NOLINT(misc-redundant-expression)
    }
  }
  T result = std::accumulate(line + k, line + length, line[0], better_of<Largest, T>);
  for (std::int64_t lane = 0; lane < lanes && k > 0; ++lane) {
    result = nans[lane] == T{} ? better_of<Largest>(result, best[lane]) : nans[lane];
  }
  return result;
}

// y_dot is the mean of x_dot over the elements that equal y, and NaN where y is.
template <bool Largest>
class Extremum : public detail::Reduction<TrailingOp> {
 public:
  using Reduction::Reduction;

  OpTraits traits() const override { return {.mergeable = true, .reads_slices = true}; }
  Algebra algebra() const override {
    return {.pieces = Pieces::largest_element, .reversed = !Largest};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (inputs[0].slices() != nullptr) {
      return {reduce_slices(*this, run(), inputs[0], types[0])};
    }
    const Tensor x = inputs[0].contiguous();
    const Tensor result = Tensor::zeros(types[0].dtype, types[0].dims);
    const Dims split = run().split(x.dims());
    const std::int64_t inner = split[2];
    dispatch(x.dtype(), [&]<class T>(T) {
      for (std::int64_t outer = 0; outer < split[0] && split[1] > 0; ++outer) {
        const T* row = x.data<T>() + outer * split[1] * inner;
        T* best = result.mutable_data<T>() + outer * inner;
        if (inner == 1) {
          *best = best_of<Largest>(row, split[1]);
          continue;
        }
        std::copy_n(row, inner, best);
        for (std::int64_t k = 1; k < split[1]; ++k) {
          std::transform(best, best + inner, row + k * inner, best, better_of<Largest, T>);
        }
      }
    });
    return {result};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {sum(chain(tangents[0], shares(primal)), run().axes(tangents[0].rank()))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {chain(run().spread(cotangents[0], primal.inputs[0]), shares(primal))};
  }

  Arrays for_derivative(const Arrays& inputs, const Flags& /*active*/) const override {
    Array result = detail::Leans::one_sided(shared_from_this(), inputs);
    return result.defined() ? Arrays{std::move(result)} : Arrays();
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    return {unroll_reduction(inputs[0], run(), types[0], program.literal(types[0].dtype, 0),
                             [](Scalar a, Scalar b) { return better_of<Largest>(a, b); })};
  }

 private:
  Array shares(const Primal& primal) const {
    const Array& x = primal.inputs[0];
    const Array wins = astype(x == run().spread(primal.outputs[0], x), x.dtype());
    return wins / run().spread(sum(wins, run().axes(x.rank())), x);
  }
};

class Peak final : public Named<"peak", Extremum<true>> {
 public:
  using Named::Named;

  OpTraits traits() const override { return {.mergeable = true, .blocks_derivatives = true}; }
  // The shift cancels, so its ties and pieces concern no pass.
  Algebra algebra() const override { return {}; }
};

template <class Operation>
Array extremum(std::string_view caller, const Array& x, const ReducedAxes& axes, bool keepdims) {
  for (const int axis : detail::checked_axes(caller, axes, x.rank())) {
    if (const Size& size = x.shape(axis); !size.is_fixed() || size == 0) {
      detail::require(greater(size, 0), ErrorKind::value,
                      text(caller, ": axis ", axis, " of shape ", x.shape(), " is empty."));
    }
  }
  return detail::reduce_axes(caller, x, axes, keepdims, [](const Array& operand, auto run) {
    return apply_new<Operation>({operand}, run);
  });
}

}  // namespace

Array max(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return extremum<Named<"max", Extremum<true>>>("max", x, axes, keepdims);
}

Array detail::peak(const Array& x, const Axes& axes, bool keepdims) {
  return reduce_axes("peak", x, axes, keepdims, [](const Array& operand, auto run) {
    return apply_new<Peak>({operand}, run);
  });
}

Array min(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return extremum<Named<"min", Extremum<false>>>("min", x, axes, keepdims);
}

}  // namespace pullback
