#include "pullback/ops/reduce/cumulative.h"

#include <algorithm>

#include "pullback/graph/continuity.h"
#include "pullback/ops/complex/recurrence.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

struct Direction {
  int axis = -1;  // From the end.
  bool backward = false;

  [[nodiscard]] Direction reversed() const { return {axis, !backward}; }

  // Each element's predecessor, and `first` where there is none.
  [[nodiscard]] Array previous(const Array& x, const Array& first) const {
    Shape edge = x.shape();
    edge.end()[axis] = 1;
    const Array fill = full(edge, first, x.dtype());
    const Array longer = backward ? concat({x, fill}, axis) : concat({fill, x}, axis);
    return slice(longer, axis, backward ? 1 : 0, x.shape(axis));
  }
};

// An operation on inputs of one type, whose output begins as its first input does and goes on as
// y[k] = Step::next(y[k - 1], the inputs at k).
template <class Step, class Family>
class Running : public Family {
 public:
  explicit Running(Direction direction) : direction_(direction) {}

  std::string attributes() const override {
    return text("axis=", direction_.axis, direction_.backward ? ", backward" : "");
  }
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor first = inputs[0].contiguous();
    const Tensor second = inputs.size() > 1 ? inputs[1].contiguous() : first;
    const Tensor output = Tensor::empty(types[0]);
    const auto run_as = [&]<class T>(T) {
      run(first.data<T>(), second.data<T>(), output.mutable_data<T>(), output.dims());
    };
    if (is_floating(output.dtype())) {
      dispatch_floating(output.dtype(), run_as);
    } else if constexpr (Step::takes_integers) {
      run_as(std::uint64_t{});  // Unsigned, so that overflow wraps as in NumPy.
    }
    return {output};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    const bool own_axis = axis == inputs[0].rank() + direction_.axis;
    return own_axis ? std::vector<int>() : this->operands_along(inputs, axis);
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    ScalarArray output{types[0], inputs[0].elements};
    run(inputs[0].elements.data(), inputs.back().elements.data(), output.elements.data(),
        types[0].dims);
    return {output};
  }

 protected:
  Direction direction_;

 private:
  template <class T>
  void run(const T* first, const T* second, T* y, const Dims& dims) const {
    const Dims split = detail::AxisRun{1, -1 - direction_.axis}.split(dims);
    const std::int64_t length = split[1];
    const std::int64_t inner = split[2];
    const std::int64_t step = direction_.backward ? -inner : inner;
    // Running sums of float32 are kept in float64, as those of `sum` are.
    using Wide = std::conditional_t<std::is_same_v<T, float>&& requires { Step::adds; }, double, T>;
    std::vector<Wide> lasts;
    for (std::int64_t outer = 0; outer < split[0] && length > 0; ++outer) {
      const std::int64_t start = (outer * length + (direction_.backward ? length - 1 : 0)) * inner;
      std::copy_n(first + start, inner, y + start);
      if (inner == 1) {  // The running value stays in a register.
        Wide last = y[start];
        for (std::int64_t k = 1, i = start + step; k < length; ++k, i += step) {
          y[i] = static_cast<T>(last = Step::template next<Wide>(last, first[i], second[i]));
        }
        continue;
      }
      lasts.assign(y + start, y + start + inner);
      for (std::int64_t k = 1, row = start + step; k < length; ++k, row += step) {
        for (std::int64_t i = row; i < row + inner; ++i) {
          Wide& last = lasts[i - row];
          y[i] = static_cast<T>(last = Step::template next<Wide>(last, first[i], second[i]));
        }
      }
    }
  }
};

struct SumStep {
  static constexpr bool adds = true;
  static constexpr bool takes_integers = true;
  template <class T>
  static T next(T last, T x, T /*x*/) {
    return last + x;
  }
};

class Cumsum final : public Named<"cumsum", Running<SumStep, LinearOp>> {
 public:
  using Named::Named;

  Cotangents vjp(const Primal& /*primal*/, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {apply_new<Cumsum>(cotangents, direction_.reversed())};
  }
};

struct RecurrenceStep {
  static constexpr bool adds = true;
  static constexpr bool takes_integers = false;
  template <class T>
  static T next(T last, T b, T a) {
    using elementwise::chain;
    return chain(a, last) + b;
  }
};

// y[k] = a[k] y[k - 1] + b[k], with `chain` as the product. Inputs: b and a.
// y_dot obeys the same recurrence, with b_dot[k] + a_dot[k] y[k - 1] for b.
class Recurrence final : public Named<"linear_recurrence", Running<RecurrenceStep, TrailingOp>>,
                         public pullback::detail::Continuous {
 public:
  using Named::Named;

  // The transpose in b: b_bar[k] = a[k + 1] b_bar[k + 1] + y_bar[k].
  static Array transposed(const Array& y_bar, const Array& a, Direction direction) {
    const Direction back = direction.reversed();
    return apply_new<Recurrence>({y_bar, back.previous(a, 0)}, back);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array through_a = tangents[1].defined() ? chain(tangents[1], earlier(primal)) : Array();
    return apply_op(shared_from_this(),
                    {detail::add_tangents(tangents[0], through_a), primal.inputs[1]});
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array b_bar = transposed(cotangents[0], primal.inputs[1], direction_);
    return {b_bar, wanted[1] ? chain(b_bar, earlier(primal)) : Array()};
  }

 private:
  [[nodiscard]] Array earlier(const Primal& primal) const {
    return direction_.previous(primal.outputs[0], 0);
  }
};

template <bool Restarts>
struct ProductStep {
  static constexpr bool takes_integers = true;
  template <class T>
  static T next(T last, T x, [[maybe_unused]] T restart) {
    if constexpr (Restarts) {
      using elementwise::select;
      return select(restart != 0, x, last * x);
    } else {
      return last * x;
    }
  }
};

// y[k] = y[k - 1] x[k], so y_dot[k] = x[k] y_dot[k - 1] + y[k - 1] x_dot[k].
// With `Restarts`, y[k] = x[k] wherever a second input is not zero.
template <bool Restarts>
class Cumprod : public Running<ProductStep<Restarts>, TrailingOp> {
 public:
  using Running<ProductStep<Restarts>, TrailingOp>::Running;

  Algebra algebra() const override {
    return {.slopes = Restarts ? SlopeForm::unknown : SlopeForm::running_products};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {apply_new<Recurrence>({chain(tangents[0], earlier(primal)), carried(primal)},
                                  this->direction_)};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    Cotangents results(wanted.size());
    results[0] = chain(Recurrence::transposed(cotangents[0], carried(primal), this->direction_),
                       earlier(primal));
    return results;
  }

 private:
  static Array carried(const Primal& primal) {
    return Restarts ? where(primal.inputs[1] != 0, 0, primal.inputs[0]) : primal.inputs[0];
  }

  [[nodiscard]] Array earlier(const Primal& primal) const {
    const Array before = this->direction_.previous(primal.outputs[0], 1);
    return Restarts ? where(primal.inputs[1] != 0, 1, before) : before;
  }
};

Array widened(const Array& x) { return is_inexact(x.dtype()) ? x : astype(x, DType::int64); }

template <class Operation>
Array accumulate(std::string_view caller, const Array& x, std::optional<int> axis) {
  const Array line = axis && x.rank() > 0 ? x : ravel(x);
  const int along = detail::checked_axis(caller, axis.value_or(0), line.rank());
  return apply_new<Operation>({widened(line)}, Direction{along - line.rank()});
}

// `x` as the standard's forms read it: after `initial`, if that is defined.
Array prepared(std::string_view caller, const Array& x, std::optional<int> axis,
               const Array& initial) {
  if (!axis && x.rank() > 1) {
    throw ValueError(caller, ": an array of shape ", x.shape(), " needs an `axis`.");
  }
  Array line = x.rank() == 0 ? ravel(x) : x;
  const int along = detail::checked_axis(caller, axis.value_or(0), line.rank());
  if (!initial.defined()) {
    return line;
  }
  Shape edge = line.shape();
  edge[along] = 1;
  return concat({full(edge, initial, x.dtype()), line}, along);
}

}  // namespace

Array cumsum(const Array& x, std::optional<int> axis) {
  return accumulate<Cumsum>("cumsum", x, axis);
}

Array cumprod(const Array& x, std::optional<int> axis) {
  if (x.is_complex()) {
    const Array line = axis && x.rank() > 0 ? x : ravel(x);
    return detail::complex_cumprod(line,
                                   detail::checked_axis("cumprod", axis.value_or(0), line.rank()));
  }
  return accumulate<Named<"cumprod", Cumprod<false>>>("cumprod", x, axis);
}

Array cumulative_sum(const Array& x, std::optional<int> axis, bool include_initial) {
  return cumsum(prepared("cumulative_sum", x, axis, include_initial ? Array(0) : Array()), axis);
}

Array cumulative_prod(const Array& x, std::optional<int> axis, bool include_initial) {
  return cumprod(prepared("cumulative_prod", x, axis, include_initial ? Array(1) : Array()), axis);
}

Array prod(const Array& x, const ReducedAxes& axes, bool keepdims) {
  const auto last_product = [](const Array& operand, detail::AxisRun run) {
    const int axis = run.first(operand.rank());
    const auto first = operand.shape().begin() + axis;
    const Size count = element_count(Shape(first, first + run.count));
    const Array products = cumulative_prod(detail::regroup(operand, axis, run.count, {count}), axis,
                                           !count.is_fixed() || count == 0);
    return squeeze(slice(products, axis, products.shape(axis) - 1, 1), {axis});
  };
  return detail::reduce_axes("prod", widened(x), axes, keepdims, last_product);
}

Array detail::cumprod_by_runs(const Array& x, const Array& starts) {
  if (x.is_complex()) {
    return complex_cumprod(x, -1, starts);
  }
  const Array factors = widened(x);
  const Array restarts = broadcast_to(astype(starts, factors.dtype()), x.shape());
  return astype(
      apply_new<Named<"cumprod_by_runs", Cumprod<true>>>({factors, restarts}, Direction{}),
      x.dtype());
}

}  // namespace pullback
