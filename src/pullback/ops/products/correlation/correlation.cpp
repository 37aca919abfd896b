#include "pullback/ops/products/correlation/correlation.h"

#include <algorithm>

#include "pullback/graph/formula.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/sparsity_rules.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// Inputs: a, v, and the offset and the length of each window. It is linear in each of a and v, and
// both transposes are correlations again. How to sum is decided when it runs.
class Correlate final : public Named<"correlate", TrailingOp>, public StatesTerms {
 public:
  Correlate(int axes, Summation summation, bool zero_wins)
      : Named(2 * axes), axes_(axes), summation_(summation), zero_wins_(zero_wins) {}

  std::string attributes() const override {
    constexpr std::string_view names[] = {"accurate", "direct", "fastest"};
    return text(names[static_cast<int>(summation_)], zero_wins_ ? ", chain" : "");
  }
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override { return {.slopes = SlopeForm::elements}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    ArrayType type = inputs[0].type();
    for (int axis = -axes_; axis < 0; ++axis) {
      type.shape.end()[axis] = Size(inputs[offset_input(axis) + 1]);
    }
    return {type};
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor y = Tensor::empty(types[0]);
    Dims offsets(y.rank());
    for (int axis = -axes_; axis < 0; ++axis) {
      offsets.end()[axis] = inputs[offset_input(axis)].item<std::int64_t>();
    }
    sum_terms({inputs[0], inputs[1], y, std::move(offsets), y.rank() - axes_}, summation_,
              zero_wins_);
    return {y};
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const auto term = [&](const Array& a, const Array& v) {
      Arrays inputs = primal.inputs;
      inputs[0] = a;
      inputs[1] = v;
      return a.defined() && v.defined() ? chained(std::move(inputs)) : Array();
    };
    return {add_tangents(term(tangents[0], primal.inputs[1]), term(primal.inputs[0], tangents[1]))};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array& a = primal.inputs[0];
    const Array& v = primal.inputs[1];
    Cotangents results(primal.inputs.size());
    if (wanted[0]) {
      Arrays inputs{cotangents[0], v};
      for (int axis = -axes_; axis < 0; ++axis) {
        const Size offset(primal.inputs[offset_input(axis)]);
        inputs[1] = v.shape(axis) == 1 ? inputs[1] : flip(inputs[1], Axes{axis});
        inputs.insert(inputs.end(), {Size(1) - v.shape(axis) - offset, a.shape(axis)});
      }
      results[0] = chained(std::move(inputs));
    }
    if (wanted[1]) {
      Arrays inputs{a, cotangents[0]};
      for (int axis = -axes_; axis < 0; ++axis) {
        inputs.insert(inputs.end(), {primal.inputs[offset_input(axis)], v.shape(axis)});
      }
      results[1] = chained(std::move(inputs));
    }
    return results;
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const override {
    return axis < inputs[0].rank() - axes_ ? operands_along(inputs, axis) : std::vector<int>();
  }

  void state_terms(Formula& formula) const override {
    // Listing the terms takes as long as a pattern of as many entries, and none may have more.
    constexpr double most_terms = 1 << 27;
    Extents extents = formula.outputs[0].shape;
    Dims offsets;
    double terms = 1;
    for (int axis = -axes_; axis < 0; ++axis) {
      extents.push_back(formula.inputs[1].shape.end()[axis]);
      terms *= double(extents.back().fixed) * double(formula.outputs[0].shape.end()[axis].fixed);
      if (!formula.integers[offset_input(axis)] || terms > most_terms) {
        return;
      }
      offsets.push_back(*formula.integers[offset_input(axis)]);
    }
    const auto term = [offsets, shape = formula.inputs[0].shape](Elements& in, const Place& index) {
      const Place in_y(index.begin(), index.end() - std::ssize(offsets));
      Place in_a = in_y;
      Place in_v = in_y;
      Scalar exists;
      for (std::int64_t axis = -1; axis >= -std::ssize(offsets); --axis) {
        in_v.end()[axis] = index.end()[axis];
        const Scalar i = in_a.end()[axis] =
            in_y.end()[axis] + index.end()[axis] + offsets.end()[axis];
        const Scalar within = (i >= 0) & (i < in.bound(shape.end()[axis], i));
        exists = axis == -1 ? within : exists & within;
      }
      const Scalar product = in.at_if(exists, 0, in_a) * in.at(1, in_v);
      return Term{in_y, select(exists, product, in.program().literal(product.dtype(), 0))};
    };
    formula.reduce({extents, term, Fold::add});
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    // `unroll` tests its budget only between operations, so a huge one declines beforehand.
    constexpr std::int64_t max_products = 1 << 18;
    const Dims& v_dims = inputs[1].type.dims;
    const std::int64_t size = element_count(types[0].dims);
    const std::int64_t taps = element_count(Dims(v_dims.end() - axes_, v_dims.end()));
    const auto is_known = [](const ScalarArray& x) { return x.constant.defined(); };
    if (!std::all_of(inputs.begin() + 2, inputs.end(), is_known) || !is_floating(types[0].dtype) ||
        size * taps > max_products) {
      return {};
    }
    ScalarArray y{types[0], std::vector(size, program.literal(types[0].dtype, 0))};
    for (std::int64_t k = 0; k < size; ++k) {
      for (std::int64_t j = 0; j < taps; ++j) {
        y.elements[k] = with_term(y.elements[k], inputs, types[0].dims, k, j);
      }
    }
    return {y};
  }

 private:
  // For an axis that counts from the end.
  [[nodiscard]] std::size_t offset_input(int axis) const { return 2 + 2 * (axes_ + axis); }

  [[nodiscard]] Array chained(Arrays inputs) const {
    return apply_new<Correlate>(std::move(inputs), axes_, summation_, true);
  }

  // `total` plus term j of output k, if that exists. Both count in row-major order.
  [[nodiscard]] Scalar with_term(Scalar total, const ScalarArrays& inputs, const Dims& dims,
                                 std::int64_t k, std::int64_t j) const {
    std::int64_t in_a = 0;
    std::int64_t a_size = 1;
    std::int64_t v_size = 1;
    for (int axis = -1; axis >= -axes_; --axis) {
      const std::int64_t n = inputs[0].type.dims.end()[axis];
      const std::int64_t m = inputs[1].type.dims.end()[axis];
      const auto offset = inputs[offset_input(axis)].constant.item<std::int64_t>();
      const std::int64_t i = k % dims.end()[axis] + j / v_size % m + offset;
      if (i < 0 || i >= n) {
        return total;
      }
      in_a += i * a_size;
      a_size *= n;
      v_size *= m;
      k /= dims.end()[axis];
    }
    const Scalar a = inputs[0].elements[k * a_size + in_a];
    const Scalar v = inputs[1].elements[k * v_size + j];
    using elementwise::chain;
    return total + (zero_wins_ ? chain(a, v) : a * v);
  }

  int axes_;
  Summation summation_;
  bool zero_wins_;
};

}  // namespace

Array correlation(const Array& a, const Array& v, const std::vector<Window>& windows,
                  Summation summation, bool zero_wins) {
  const DType dtype = result_type({a, v});
  const DType working = is_inexact(dtype) ? DType::float64 : DType::int64;
  const auto of_reals = [&](const Array& x, const Array& y) {
    Arrays inputs{astype(x, working), astype(y, working)};
    for (const Window& window : windows) {
      inputs.insert(inputs.end(), {window.offset, window.length});
    }
    return apply_new<Correlate>(std::move(inputs), windows.size(), summation, zero_wins);
  };
  if (!is_complex(dtype)) {
    return astype(of_reals(a, v), dtype);
  }
  const auto of_parts = [&](int i, int j) {
    return of_reals(a.is_complex() ? a.part(i) : a, v.is_complex() ? v.part(j) : v);
  };
  const bool both = a.is_complex() && v.is_complex();
  const Array real = both ? of_parts(0, 0) - of_parts(1, 1) : of_parts(0, 0);
  const Array imag = both ? of_parts(0, 1) + of_parts(1, 0) : of_parts(1, 1);
  return Array::of_parts(astype(real, real_dtype(dtype)), astype(imag, real_dtype(dtype)));
}

}  // namespace pullback::detail
