// The transpose of a gather, dense or stored as slices.
#include <utility>

#include "pullback/core/slices.h"
#include "pullback/graph/node.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/accumulate.h"
#include "pullback/ops/indexing/index_formulas.h"
#include "pullback/ops/indexing/reindexing.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/ops/indexing/touched_rows.h"

namespace pullback {
namespace {

// Inputs: values, checked indices, and the size of the output's axis.
class ScatterAdd final : public Named<"scatter_add", LinearOp> {
 public:
  // With a `reader`, the output is dense only because that operation cannot use slices.
  ScatterAdd(int axis_from_end, bool as_slices, std::string_view reader = {})
      : Named(1), axis_(axis_from_end), as_slices_(as_slices), reader_(reader) {}

  std::string attributes() const override {
    return text("axis=", axis_, as_slices_ ? ", sparse" : ", dense", reader_.empty() ? "" : " for ",
                reader_);
  }
  OpTraits traits() const override { return {.mergeable = true, .never_folds = !reader_.empty()}; }
  Algebra algebra() const override {
    return {.linearity = Linearity::additive, .origin = Origin::scattered};
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    type.shape.end()[axis_] = Size(inputs[2]);
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const int axis = inputs[0].rank() + axis_;
    if (as_slices_) {
      return {Tensor::from_slices(types[0].dims, detail::merge_slices(inputs[0], inputs[1], axis))};
    }
    if (!reader_.empty()) {
      detail::note_densifying(reader_, types[0].dims);
    }
    const Tensor dense = Tensor::zeros(types[0].dtype, types[0].dims);
    detail::add_slices(dense, inputs[0], inputs[1], axis);
    return {dense};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {detail::gather(cotangents[0], primal.inputs[1], axis_), {}, {}};
  }

  // Members have slices of their own, so a batch is dense.
  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    detail::require_shared_sizes(*this, batched, 2);
    const bool shared_indices = !batched[1] && inputs[1].rank() == 1;
    return {apply_new<ScatterAdd>(
        {detail::with_members(inputs[0], batched[0], members),
         shared_indices ? inputs[1] : detail::with_members(inputs[1], batched[1], members),
         inputs[2]},
        axis_, false, as_slices_ ? "vmap" : reader_)};
  }

  void lower(Formula& formula) const override {
    formula.densifies = !reader_.empty();
    detail::lower_scatter(formula, {0, formula.outputs[0].shape.size() + axis_});
    if (as_slices_) {
      formula.gives_slices();
    }
  }

  // Each output element adds the values whose index selects it. Constant indices fold away.
  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const Dims& dims = types[0].dims;
    const std::vector<Scalar>& indices = inputs[1].elements;
    const std::int64_t length = dims.end()[axis_];
    const std::int64_t count = inputs[1].type.dims.back();
    const std::int64_t inner = element_count(Dims(dims.end() + axis_ + 1, dims.end()));
    const std::int64_t outer = element_count(Dims(dims.begin(), dims.end() + axis_));
    const Scalar zero = program.literal(types[0].dtype, 0);
    ScalarArray output{types[0], std::vector<Scalar>(element_count(dims), zero)};
    for (std::int64_t i = 0; i < std::ssize(inputs[0].elements); ++i) {
      const std::int64_t block = i / inner / count;
      const std::int64_t member = block / (outer / (std::ssize(indices) / count));
      const Scalar index = indices[member * count + i / inner % count];
      const std::optional<double> known = program.literal_value(index);
      const auto first = static_cast<std::int64_t>(known.value_or(0));
      const std::int64_t last = known ? first + 1 : length;
      for (auto k = std::max<std::int64_t>(first, 0); k < last; ++k) {
        Scalar& total = output.elements[(block * length + k) * inner + i % inner];
        const Scalar term = select(index == k, inputs[0].elements[i], zero);
        total = total.id == zero.id ? term : total + term;
      }
    }
    return {output};
  }

  // Slices that are in their rows already only lose those that stand for none.
  Arrays simplify(const Arrays& inputs) const override {
    if (as_slices_ || !reader_.empty() || !detail::is_in_row_order(inputs[1], Size(inputs[2]))) {
      return {};
    }
    return {detail::zero_missing(inputs[0], inputs[1], inputs[0].rank() + axis_)};
  }

  std::optional<detail::Scattered> dense_terms(const Arrays& inputs) const {
    if (as_slices_) {
      return std::nullopt;
    }
    return detail::Scattered{inputs[0], inputs[1], axis_, reader_};
  }

  Cotangent as_cotangent(const Array& output) const {
    const Arrays& inputs = output.node()->inputs;
    return as_slices_ ? Cotangent(inputs[0], inputs[1], output.rank() + axis_) : Cotangent(output);
  }

 private:
  int axis_;
  bool as_slices_;
  std::string reader_;
};

}  // namespace

namespace detail {

Array scatter_add(const Array& values, const Array& indices, int axis, const Size& size) {
  return apply_new<ScatterAdd>({values, indices, size}, axis < 0 ? axis : axis - values.rank(),
                               false);
}

Array store_slices(const Cotangent& slices, const Size& size) {
  return apply_new<ScatterAdd>({slices.values, slices.indices, size},
                               slices.axis - slices.values.rank(), true);
}

Cotangent as_cotangent(const Array& x) {
  if (x.is_traced()) {
    const auto* scatter = producer<ScatterAdd>(x);
    return scatter != nullptr ? scatter->as_cotangent(x) : Cotangent(x);
  }
  const TensorSlices* stored = x.value().slices();
  return stored != nullptr ? Cotangent(Array(stored->values), Array(stored->indices), stored->axis)
                           : Cotangent(x);
}

std::optional<Scattered> scattered_in(const Array& x) {
  const auto* scatter = producer<ScatterAdd>(x);
  return scatter != nullptr ? scatter->dense_terms(x.node()->inputs) : std::nullopt;
}

Array densify_slices(const Cotangent& slices, const Size& size, std::string_view reader) {
  return apply_new<ScatterAdd>({slices.values, slices.indices, size},
                               slices.axis - slices.values.rank(), false, reader);
}

}  // namespace detail
}  // namespace pullback
