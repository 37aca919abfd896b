#include "pullback/sparse/factor_ops.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/continuity.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/sparsity_rules.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::sparse::detail {
namespace {

using pullback::detail::add_tangents;
using pullback::detail::joined;
using pullback::detail::parallel_ranges;
using pullback::detail::part;

using Record = std::vector<std::shared_ptr<const Factors>>;

// The vectors along the last axis of a tensor, as doubles.
class Vectors {
 public:
  explicit Vectors(const Tensor& x)
      : layout_(x.view(joined(x.dims(), Dims{1}), joined(x.strides(), Dims{0}))) {}

  [[nodiscard]] Index count() const { return layout_.members(); }

  [[nodiscard]] std::vector<double> read(Index which) const {
    const Tensor& x = layout_.tensor();
    std::vector<double> numbers(x.dim(-2));
    dispatch_floating(x.dtype(), [&]<class T>(T) {
      const T* from = x.data<T>() + layout_.offset(which);
      for (Index i = 0, stride = x.stride(-2); i < std::ssize(numbers); ++i) {
        numbers[i] = from[i * stride];
      }
    });
    return numbers;
  }

 private:
  pullback::detail::BatchLayout layout_;
};

void write(const Tensor& result, Index which, const std::vector<double>& numbers) {
  dispatch_floating(result.dtype(), [&]<class T>(T) {
    std::ranges::transform(numbers, result.mutable_data<T>() + which * std::ssize(numbers),
                           [](double x) { return static_cast<T>(x); });
  });
}

// What the operations hold: which matrices they are for.
struct Kind {
  [[nodiscard]] std::string describe() const {
    return text(factoring == Factoring::lu ? "lu" : "cholesky", " of pattern ", pattern->serial);
  }

  [[nodiscard]] std::shared_ptr<const Factors> factor(std::vector<double> values,
                                                      DType dtype) const {
    const double epsilon = dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                   : std::numeric_limits<double>::epsilon();
    return std::make_shared<Factors>(pattern, factoring, std::move(values), 2 * epsilon);
  }

  // For each entry.
  [[nodiscard]] double cycles() const { return 50 * static_cast<double>(pattern->size()); }

  PatternPtr pattern;
  Factoring factoring;
};

// From the values to the token, the fault and the culprit.
class Factor final : public Named<"sparse_factor", FlatOp>, public pullback::detail::Continuous {
 public:
  explicit Factor(Kind kind) : kind_(std::move(kind)) {}

  std::string attributes() const override { return kind_.describe(); }
  OpTraits traits() const override { return {.mergeable = true, .long_running = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    const Shape& shape = inputs[0].shape();
    return ArrayTypes(3, {DType::int64, part(shape, 0, shape.size() - 1)});
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Vectors values(inputs[0]);
    Record record(values.count());
    Tensors outputs{Tensor(), Tensor::empty(types[1]), Tensor::empty(types[2])};
    parallel_ranges(values.count(), kind_.cycles(), [&](Index first, Index end) {
      for (Index member = first; member < end; ++member) {
        const Factors& own =
            *(record[member] = kind_.factor(values.read(member), inputs[0].dtype()));
        outputs[1].mutable_data<Index>()[member] = own.fault;
        outputs[2].mutable_data<Index>()[member] = own.culprit;
      }
    });
    outputs[0] = token_for(types[0].dims, std::move(record));
    return outputs;
  }

 private:
  Kind kind_;
};

// Inputs: the token, the values, and vectors. All begin with the axes of the members, which differ
// in their matrix. The vectors may have more axes after those, along which it is shared.
class OnFactors : public Op, public pullback::detail::KeepsAxesApart {
 public:
  explicit OnFactors(Kind kind) : kind_(std::move(kind)) {}

  std::string attributes() const override { return kind_.describe(); }
  OpTraits traits() const override { return {.mergeable = true, .long_running = true}; }
  bool keeps_apart(const std::vector<Dims>& inputs, std::size_t input, int axis) const override {
    return input == token || axis + 1 < std::ssize(inputs[input]);
  }

  ArrayTypes infer(const Arrays& inputs) const override { return {inputs.back().type()}; }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    const bool is_shared = !batched[token] && !batched[values];
    const int axis = is_shared ? inputs[token].rank() : 0;
    Arrays aligned = inputs;
    for (std::size_t i = is_shared ? vectors : 0; i < inputs.size(); ++i) {
      aligned[i] =
          moveaxis(pullback::detail::with_members(inputs[i], batched[i], members), 0, axis);
    }
    return {moveaxis(apply_op(shared_from_this(), std::move(aligned))[0], axis, 0)};
  }

 protected:
  static constexpr std::size_t token = 0;
  static constexpr std::size_t values = 1;
  static constexpr std::size_t vectors = 2;

  // Calls `work(factors, which)` for each of `count` results.
  void for_each_result(const Tensors& inputs, Index count,
                       FunctionRef<void(const Factors&, Index)> work) const {
    const auto record = std::static_pointer_cast<const Record>(inputs[token].owned());
    const Tensor tokens = inputs[token].contiguous();
    const Vectors given(inputs[values]);
    const Index each = count / std::max<Index>(given.count(), 1);
    const double cycles = kind_.cycles();
    parallel_ranges(given.count(), cycles * static_cast<double>(each), [&](Index first, Index end) {
      for (Index member = first; member < end && each > 0; ++member) {
        std::vector<double> own = given.read(member);
        const Index place = tokens.data<Index>()[member];
        const bool is_kept = record != nullptr && place >= 0 && place < std::ssize(*record) &&
                             (*record)[place] != nullptr && (*record)[place]->values == own;
        const auto factors =
            is_kept ? (*record)[place] : kind_.factor(std::move(own), inputs[values].dtype());
        parallel_ranges(each, cycles, [&](Index from, Index to) {
          for (Index which = member * each + from; which < member * each + to; ++which) {
            pullback::detail::host::poll_interrupt();
            work(*factors, which);
          }
        });
      }
    });
  }

  // Something like the values, with the further axes of `like`.
  static Array widened(const Array& x, const Array& like) {
    Array result = x;
    while (result.rank() < like.rank()) {
      result = expand_dims(result, -2);
    }
    return result;
  }

  // The transpose of that, for the values `like`.
  static Array narrowed(const Array& x, const Array& like) {
    Axes axes(x.rank() - like.rank());
    std::iota(axes.begin(), axes.end(), like.rank() - 1);
    return axes.empty() ? x : sum(x, axes);
  }

  Kind kind_;
};

// Differentiating A x = b gives A x_dot = b_dot - A_dot x, so A's factors are reused.
class Solve final : public Named<"sparse_solve", OnFactors>, public pullback::detail::Continuous {
 public:
  Solve(Kind kind, bool transposed) : Named(std::move(kind)), transposed_(transposed) {}

  std::string attributes() const override {
    return text(kind_.describe(), transposed_ ? ", transposed" : "");
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Vectors sides(inputs[vectors]);
    const Tensor result = Tensor::empty(types[0]);
    for_each_result(inputs, sides.count(), [&](const Factors& factors, Index which) {
      std::vector<double> x = sides.read(which);
      factors.solve(x.data(), transposed_);
      write(result, which, x);
    });
    return {result};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array& x = primal.outputs[0];
    Array side = tangents[vectors];
    if (tangents[values].defined()) {
      const Array terms = chain(widened(tangents[values], x), read(-x, unknowns()));
      side = add_tangents(
          side, pullback::detail::scatter_add(terms, equations(), x.rank() - 1, x.shape(-1)));
    }
    return apply_op(shared_from_this(), {primal.inputs[token], primal.inputs[values], side});
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array b_bar = apply_new<Solve>(
        {primal.inputs[token], primal.inputs[values], cotangents[0]}, kind_, !transposed_);
    if (!wanted[values]) {
      return {{}, {}, b_bar};
    }
    const Array terms = chain(read(-b_bar, equations()), read(primal.outputs[0], unknowns()));
    return {{}, narrowed(terms, primal.inputs[values]), b_bar};
  }

 private:
  // Of each entry.
  [[nodiscard]] const Array& equations() const {
    return transposed_ ? kind_.pattern->column_array() : kind_.pattern->row_array();
  }
  [[nodiscard]] const Array& unknowns() const {
    return transposed_ ? kind_.pattern->row_array() : kind_.pattern->column_array();
  }

  static Array read(const Array& x, const Array& indices) {
    return pullback::detail::take_checked(x, indices, x.rank() - 1);
  }

  bool transposed_;
};

// The derivative of the selected inverse along each of the vectors. Its product with one more is
// that of the log determinant along them all, which is symmetric. So it is its own transpose.
class SelectedInverse final : public Named<"selected_inverse", OnFactors> {
 public:
  using Named::Named;

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor result = Tensor::empty(types[0]);
    for_each_result(inputs, Vectors(result).count(), [&](const Factors& factors, Index which) {
      std::vector<std::vector<double>> directions;
      std::vector<const double*> pointers;
      for (const Tensor& direction : part(inputs, vectors)) {
        pointers.push_back(directions.emplace_back(Vectors(direction).read(which)).data());
      }
      std::vector<double> inverse(factors.values.size());
      factors.invert(pointers, inverse.data());
      write(result, which, inverse);
    });
    return {result};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    Array total;
    for (std::size_t i = values; i < tangents.size(); ++i) {
      if (tangents[i].defined()) {
        const Array& like = primal.outputs[0];
        total = add_tangents(
            total, along(primal.inputs, i, broadcast_to(widened(tangents[i], like), like.shape())));
      }
    }
    return {total};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    Cotangents pulled(wanted.size());
    for (std::size_t i = values; i < wanted.size(); ++i) {
      if (wanted[i]) {
        pulled[i] = narrowed(along(primal.inputs, i, cotangents[0]), primal.inputs[i]);
      }
    }
    return pulled;
  }

 private:
  // The derivative in one input.
  [[nodiscard]] Array along(Arrays inputs, std::size_t input, const Array& direction) const {
    (input == values ? inputs.emplace_back() : inputs[input]) = direction;
    return apply_op(shared_from_this(), std::move(inputs))[0];
  }
};

// d log det A = the sum over A's entries of A^-1 dA.
class LogDeterminant final : public Named<"sparse_logdet", OnFactors> {
 public:
  using Named::Named;

  ArrayTypes infer(const Arrays& inputs) const override {
    return {{inputs[values].dtype(), inputs[token].shape()}};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor result = Tensor::empty(types[0]);
    for_each_result(inputs, result.size(), [&](const Factors& factors, Index which) {
      write(result, which, {factors.logdet()});
    });
    return {result};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {
        sum(chain(tangents[values], apply_new<SelectedInverse>(primal.inputs, kind_)), Axes{-1})};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {
        {},
        chain(expand_dims(cotangents[0], -1), apply_new<SelectedInverse>(primal.inputs, kind_))};
  }
};

Kind kind_of(const Factored& a) { return {a.pattern, a.factoring}; }

}  // namespace

Tensor token_for(const Dims& members, Record factors) {
  const Tensor token = Tensor::empty(DType::int64, members);
  std::iota(token.mutable_data<Index>(), token.mutable_data<Index>() + token.size(), 0);
  return token.owning(std::make_shared<const Record>(std::move(factors)));
}

Factorisation factor(const Matrix& a, Factoring factoring) {
  const Arrays outputs =
      apply_op(std::make_shared<Factor>(Kind{a.pattern(), factoring}), {stop_gradient(a.values())});
  return {{a.pattern(), factoring, a.values(), outputs[0]}, outputs[1], outputs[2]};
}

Array solve_with(const Factored& a, const Array& b, bool transposed) {
  return apply_new<Solve>({a.token, a.values, b}, kind_of(a), transposed);
}

Array logdet_of(const Factored& a) {
  return apply_new<LogDeterminant>({a.token, a.values}, kind_of(a));
}

Array selected_inverse_of(const Factored& a) {
  return apply_new<SelectedInverse>({a.token, a.values}, kind_of(a));
}

}  // namespace pullback::sparse::detail
