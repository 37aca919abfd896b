#include "pullback/ops/indexing/scatter_into.h"

#include "pullback/core/slices.h"
#include "pullback/graph/node.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/indexing/accumulate.h"
#include "pullback/ops/indexing/index_formulas.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/reduce/reduce_op.h"
#include "pullback/ops/shape/create.h"

namespace pullback::detail {
namespace {

// As many as `add_slices` adds in float32.
constexpr std::int64_t most_narrow_terms = 16;

template <Combine How, class T>
T combined(T old, T value) {
  if constexpr (How == Combine::add) {
    return static_cast<T>(old + value);
  } else if constexpr (How == Combine::minimum || How == Combine::maximum) {
    using elementwise::select;
    const auto is_nan = old != old;  // NOLINT(misc-redundant-expression)
    return select((How == Combine::maximum ? old > value : old < value) | is_nan, old, value);
  } else {
    return value;
  }
}

// Inputs: x, values, and checked indices.
template <Combine How, class Family>
class ScatterInto : public Family, public UpdatesInPlace {
 public:
  explicit ScatterInto(int axis_from_end) : axis_(axis_from_end) {}

  std::string attributes() const override { return text("axis=", axis_); }
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    const Tensor& x = inputs[0];
    const Tensor target = x.is_unique() && x.is_contiguous() ? x : x.copy();
    const Tensor values = inputs[1].contiguous();
    const Tensor indices = inputs[2].contiguous();
    if constexpr (How == Combine::add) {
      add_slices(target, values, indices, x.rank() + axis_);
    } else if (values.size() > 0) {
      dispatch(x.dtype(), [&]<class T>(T) {
        combine_all(target.mutable_data<T>(), values.data<T>(), indices, split(x.dims()));
      });
    }
    return {target};
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    const bool shared = !batched[2] && inputs[2].rank() == 1;
    return apply_op(
        this->shared_from_this(),
        {with_members(inputs[0], batched[0], members), with_members(inputs[1], batched[1], members),
         shared ? inputs[2] : with_members(inputs[2], batched[2], members)});
  }

  std::vector<int> slicewise(const Arrays& inputs, int along) const override {
    if (along == inputs[0].rank() + axis_) {
      return {};
    }
    return {along, along, along < inputs[2].rank() - 1 ? along : whole_input};
  }

  void lower(Formula& formula) const override {
    constexpr Fold fold = How == Combine::add       ? Fold::add
                          : How == Combine::minimum ? Fold::minimum
                          : How == Combine::maximum ? Fold::maximum
                                                    : Fold::none;
    // Many float32 terms are added in float64, which `evaluate` does.
    const Extent count = formula.inputs[2].shape.back();
    const DType dtype = formula.outputs[0].dtype;
    const bool widens = How == Combine::add && dtype == DType::float32 &&
                        (!count.is_fixed() || count.fixed > most_narrow_terms);
    if (!widens) {
      lower_scatter(formula, {1, formula.outputs[0].shape.size() + axis_, fold});
    }
  }

  // A value goes to every place that its index may select. A constant index selects one.
  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const Dims sizes = split(types[0].dims);
    const std::vector<Scalar>& indices = inputs[2].elements;
    const std::int64_t count = inputs[2].type.dims.back();
    ScalarArray output{types[0], inputs[0].elements};
    for (std::int64_t i = 0; i < std::ssize(inputs[1].elements); ++i) {
      const std::int64_t outer = i / sizes[2] / count;
      const std::int64_t member = outer / (sizes[0] / (std::ssize(indices) / count));
      const Scalar index = indices[member * count + i / sizes[2] % count];
      const std::optional<double> known = program.literal_value(index);
      for (std::int64_t row = 0; row < sizes[1]; ++row) {
        if (!known || *known == static_cast<double>(row)) {
          Scalar& place = output.elements[(outer * sizes[1] + row) * sizes[2] + i % sizes[2]];
          place = select(index == row, combined<How>(place, inputs[1].elements[i]), place);
        }
      }
    }
    return {output};
  }

 protected:
  int axis_;

 private:
  [[nodiscard]] Dims split(const Dims& dims) const { return AxisRun{1, -1 - axis_}.split(dims); }

  template <class T>
  static void combine_all(T* target, const T* value, const Tensor& indices, const Dims& sizes) {
    const std::int64_t count = indices.dim(-1);
    const std::int64_t length = sizes[1];
    const std::int64_t inner = sizes[2];
    const std::int64_t outer_each = sizes[0] / (indices.size() / count);
    for (std::int64_t outer = 0; outer < sizes[0]; ++outer) {
      const std::int64_t* rows = indices.data<std::int64_t>() + outer / outer_each * count;
      for (std::int64_t k = 0; k < count; ++k, value += inner) {
        if (rows[k] < 0 || rows[k] >= length) {  // The size that it was checked against was wrong.
          throw IndexError("An index is out of range for an axis of size ", length, ".");
        }
        T* place = target + (outer * length + rows[k]) * inner;
        for (std::int64_t i = 0; i < inner; ++i) {
          place[i] = combined<How>(place[i], value[i]);
        }
      }
    }
  }
};

// An index may be `no_slice`.
class AddAt final : public Named<"add_at", ScatterInto<Combine::add, LinearOp>> {
 public:
  // With a `reader`, it stands for adding slices that were made dense for that operation.
  explicit AddAt(int axis_from_end, std::string_view reader = {})
      : Named(axis_from_end), reader_(reader) {}

  std::string attributes() const override {
    return text(Named::attributes(), reader_.empty() ? "" : ", dense for ", reader_);
  }
  OpTraits traits() const override { return {.mergeable = true, .never_folds = !reader_.empty()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    if (!reader_.empty()) {
      note_densifying(reader_, types[0].dims);
    }
    return Named::evaluate(inputs, types);
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    return {
        cotangents[0], wanted[1] ? gather(cotangents[0], primal.inputs[2], axis_) : Array(), {}};
  }

  void lower(Formula& formula) const override {
    formula.densifies = !reader_.empty();
    Named::lower(formula);
  }

  Arrays simplify(const Arrays& inputs) const override {
    const Array total = add_by_elements(inputs[0], terms(inputs));
    return total.defined() ? Arrays{total} : Arrays();
  }

  Scattered terms(const Arrays& inputs) const { return {inputs[1], inputs[2], axis_, reader_}; }

 private:
  std::string reader_;
};

// What was overwritten, in `x` or among the values, has no effect.
class SetAt final : public Named<"set_at", ScatterInto<Combine::set, LinearOp>> {
 public:
  SetAt(int axis_from_end, bool distinct) : Named(axis_from_end), distinct_(distinct) {}

  std::string attributes() const override {
    return text(Named::attributes(), distinct_ ? ", distinct" : "");
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array& y_bar = cotangents[0];
    const Array& indices = primal.inputs[2];
    Cotangents results(3);
    if (wanted[1]) {
      const Array read = gather(y_bar, indices, axis_);
      results[1] = distinct_ ? read : where(survivors(primal), read, 0.0);
    }
    if (wanted[0]) {
      results[0] = apply_op(shared_from_this(), {y_bar, zeros_like(primal.inputs[1]), indices})[0];
    }
    return results;
  }

 private:
  // Whether each index is the last of its value, in a shape that broadcasts against the values.
  [[nodiscard]] Array survivors(const Primal& primal) const {
    const Array& x = primal.inputs[0];
    const Array& indices = primal.inputs[2];
    Shape shape = indices.shape();
    const Array order = broadcast_to(arange(shape.back()), shape);
    Shape aligned(shape.begin(), shape.end() - 1);
    aligned.resize(x.rank(), 1);
    aligned.end()[axis_] = indices.shape(-1);
    if (are_few_indices(shape.back(), x.shape(axis_))) {
      const Array are_equal = expand_dims(indices, -1) == expand_dims(indices, -2);
      return reshape(max(where(are_equal, arange(shape.back()), 0), Axes{-1}) == order, aligned);
    }
    shape.back() = x.shape(axis_);
    const Array last = scatter_into(zeros(shape, DType::int64), indices, order, -1, Combine::set);
    return reshape(gather(last, indices, -1) == order, aligned);
  }

  bool distinct_;
};

// y_dot is the mean of the tangents of all that equal y: the old element, and its values.
template <Combine How>
class ExtremumAt : public ScatterInto<How, TrailingOp> {
 public:
  using ScatterInto<How, TrailingOp>::ScatterInto;

  Algebra algebra() const override { return {.slopes = SlopeForm::shares}; }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Arrays share = shares(primal);
    return {add_at(chain(or_zeros(tangents[0], share[0]), share[0]), primal,
                   chain(or_zeros(tangents[1], share[1]), share[1]))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    const Arrays share = shares(primal);
    return {chain(cotangents[0], share[0]), chain(read(cotangents[0], primal), share[1]), {}};
  }

 private:
  [[nodiscard]] Array read(const Array& y, const Primal& primal) const {
    return gather(y, primal.inputs[2], this->axis_);
  }
  [[nodiscard]] Array add_at(const Array& y, const Primal& primal, const Array& values) const {
    return scatter_into(y, primal.inputs[2], values, this->axis_, Combine::add);
  }

  [[nodiscard]] Arrays shares(const Primal& primal) const {
    const Array& y = primal.outputs[0];
    const Array old_wins = astype(primal.inputs[0] == y, y.dtype());
    const Array value_wins = astype(primal.inputs[1] == read(y, primal), y.dtype());
    const Array winners = add_at(old_wins, primal, value_wins);
    return {old_wins / winners, value_wins / read(winners, primal)};
  }
};

}  // namespace

bool are_few_indices(const Size& count, const Size& length) {
  constexpr std::int64_t few_of_any_length = 32;
  return count.is_fixed() && count.fixed() > 0 &&
         (length.is_fixed() ? count.fixed() <= length.fixed() / count.fixed() / 2
                            : count.fixed() <= few_of_any_length);
}

std::optional<Scattered> added_in(const Array& x) {
  const auto* op = producer<AddAt>(x);
  return op != nullptr ? std::optional(op->terms(x.node()->inputs)) : std::nullopt;
}

Array add_scattered(const Array& x, const Scattered& slices) {
  return apply_new<AddAt>({x, slices.values, slices.indices}, slices.axis, slices.reader);
}

Array scatter_into(const Array& x, const Array& indices, const Array& values, int axis,
                   Combine combine) {
  const Arrays inputs{x, values, indices};
  axis = axis < 0 ? axis : axis - x.rank();
  switch (combine) {
    case Combine::add:
      return apply_new<AddAt>(inputs, axis);
    case Combine::minimum:
      return apply_new<Named<"min_at", ExtremumAt<Combine::minimum>>>(inputs, axis);
    case Combine::maximum:
      return apply_new<Named<"max_at", ExtremumAt<Combine::maximum>>>(inputs, axis);
    default:
      return apply_new<SetAt>(inputs, axis,
                              combine == Combine::set_distinct || indices.shape(-1) == 1);
  }
}

}  // namespace pullback::detail
