#include "pullback/graph/continuity.h"
#include "pullback/linalg/band_ops.h"
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/band_solves.h"
#include "pullback/ops/complex/complex.h"

namespace pullback::linalg::detail {
namespace {

using Kind = BandLayout::Kind;
using small::Band;
using small::from_real;
using small::magnitude;

// About the cost of one product with each column of `x`.
double product_flops(BandLayout layout, const Dims& stored, const Dims& x) {
  const Index width = stored.end()[-2] / (layout.kind == Kind::toeplitz ? 2 : 1);
  return 8 * double(width) * double(x.end()[-2]) * double(x.back());
}

// The three factors of the form tr(y^T A x).
enum Slot : std::uint8_t { matrix_slot, left_slot, right_slot };
using Slots = std::array<Array, 3>;

// The slopes of that form in the slot `open`, which gives only its shape: the band of y x^T, or
// A x, or A^T y.
Array band_form(BandLayout layout, Slot open, const Slots& slots);

// Its inputs are the two other slots in order, and the sizes of the result. The form is linear in
// each slot, so every rule is another of its slopes.
class BandForm final : public Named<"band_form", FieldOp>, public pullback::detail::Continuous {
 public:
  BandForm(BandLayout layout, Slot open) : Named(2), layout_(layout), open_(open) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const double flops = open_ == matrix_slot
                             ? product_flops(layout_, types[0].dims, inputs[0].dims())
                             : product_flops(layout_, inputs[0].dims(), types[0].dims);
    return run_either(inputs, types, flops, [&](auto in, auto out) { run(in[0], in[1], out[0]); });
  }

 private:
  template <class N>
  void run(Matrix<N> first, Matrix<N> x, Matrix<N> out) const {
    const Band<N> stored = layout_.view(open_ == matrix_slot ? out : first);
    const Band<N> a = open_ == right_slot ? stored.flipped() : stored;
    for (Index k = 0; k < x.columns; ++k) {
      if (open_ == matrix_slot) {
        for_each_in_band(
            a, [&](Index i, Index j) { a(i, j) = a(i, j) + zero_wins(first(i, k), x(j, k)); });
      } else {
        for_each_in_band(
            a, [&](Index i, Index j) { out(i, k) = out(i, k) + zero_wins(a(i, j), x(j, k)); });
      }
    }
  }

  std::string settings() const override { return text(layout_, ", slot ", int(open_)); }

  std::vector<Shape> shapes(const Arrays& inputs) const override {
    return {with_matrix_shape(inputs[0], Size(inputs[2]), Size(inputs[3]))};
  }

  [[nodiscard]] Slot slot_of(int input) const { return Slot(input < open_ ? input : input + 1); }

  [[nodiscard]] Slots slots(const Primal& primal, const Array& in_the_open) const {
    Slots all{in_the_open, in_the_open, in_the_open};
    all[slot_of(0)] = primal.inputs[0];
    all[slot_of(1)] = primal.inputs[1];
    return all;
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    Array total;
    for (const int i : {0, 1}) {
      if (tangents[i].defined()) {
        Slots moved = slots(primal, primal.outputs[0]);
        moved[slot_of(i)] = tangents[i];
        total = add_tangents(total, band_form(layout_, open_, moved));
      }
    }
    return {total};
  }

  Arrays pull(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const override {
    const Slots all = slots(primal, conj(cotangents[0]));
    const auto of = [&](int i) {
      return wanted[i] ? conj(band_form(layout_, slot_of(i), all)) : Array();
    };
    return {of(0), of(1)};
  }

  BandLayout layout_;
  Slot open_;
};

Array band_form(BandLayout layout, Slot open, const Slots& slots) {
  const Array& first = slots[open == matrix_slot ? left_slot : matrix_slot];
  const Array& second = slots[open == right_slot ? left_slot : right_slot];
  return apply_field_op<BandForm>({first, second, slots[open].shape(-2), slots[open].shape(-1)},
                                  layout, open)[0];
}

template <class N>
small::BandLu<N> lu_of(const Band<N>& a, Matrix<N> packed, Matrix<N> swaps) {
  return {Band<N>::of_diagonals(packed, a.below + a.above), swaps};
}

class BandFactors final : public Named<"band_lu", FieldOp>, public pullback::detail::Continuous {
 public:
  BandFactors(BandLayout layout, DType precision) : layout_(layout), precision_(precision) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const double flops = product_flops(layout_, types[0].dims, {types[0].dims.back(), 8});
    return run_either(inputs, types, flops, [&](auto in, auto out) { run(in[0], out); });
  }

 private:
  template <class N>
  void run(Matrix<N> stored, Members<N> out) const {
    const Band<N> a = layout_.view(stored);
    const small::BandLu<N> factors = lu_of(a, out[0], out[1]);
    for_each_in_band(a, [&](Index i, Index j) { factors.packed(i, j) = a(i, j); });
    if (const Index zero_pivot = factors.factor(); zero_pivot >= 0) {
      out[2](0, zero_pivot) = from_real<N>(1.0);
    } else if (is_singular_band(a, factors, precision_)) {
      out[2](0, 0) = from_real<N>(-1.0);
    }
  }

  std::string settings() const override { return text(layout_, ", ", precision_); }

  std::vector<Shape> shapes(const Arrays& inputs) const override {
    const Array& a = inputs[0];
    const Index bands = a.shape(-2).fixed();
    const Shape row = with_matrix_shape(a, 1, a.shape(-1));
    return {with_matrix_shape(a, 2 * bands - 1 - layout_.above, a.shape(-1)), row, row};
  }

  BandLayout layout_;
  DType precision_;
};

// Inputs: A, b, and any factors. Differentiating A x = b gives A x_dot = b_dot - A_dot x.
class BandSolve final : public Named<"band_solve", FieldOp>, public pullback::detail::Continuous {
 public:
  BandSolve(BandLayout layout, DType precision, bool transposed)
      : layout_(layout), precision_(precision), transposed_(transposed) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_either(inputs, types, 4 * product_flops(layout_, inputs[0].dims(), types[0].dims),
                      [&](auto in, auto out) { run(in, out); });
  }

 private:
  // A column of zeros stays zero whatever the matrix holds, as in `chain`.
  template <class N>
  void run(Members<N> in, Members<N> out) const {
    const Matrix<N> b = in[1];
    std::vector<N> x(b.rows);
    for (Index k = 0; k < b.columns; ++k) {
      assign(small::as_column(x), b.some_columns(k, 1));
      if (std::ranges::all_of(x, [](const N& element) { return magnitude(element) == 0; })) {
        continue;
      }
      if (!solve(in, x)) {
        bool is_finite = true;
        for_each_in_band(layout_.view(in[0]), [&](Index i, Index j) {
          is_finite = is_finite && std::isfinite(magnitude(layout_.view(in[0])(i, j))) &&
                      std::isfinite(magnitude(b(i, k)));
        });
        out[1](0, k) = from_real<N>(is_finite ? 1.0 : 0.0);
        std::ranges::fill(x, N{} * small::nan);
      }
      std::ranges::copy(x, &out[0](0, k));
    }
  }

  template <class N>
  bool solve(Members<N> in, std::vector<N>& x) const {
    const Band<N> stored = layout_.view(in[0]);
    const Band<N> a = transposed_ ? stored.flipped() : stored;
    if (layout_.kind == Kind::general) {
      const small::BandLu<N> factors = lu_of(stored, in[2], in[3]);
      return solve_and_refine(a, x, [&](std::vector<N>& b) { factors.solve(transposed_, b); });
    }
    if (layout_.kind == Kind::toeplitz) {
      small::Levinson<N> recursion(a);
      return solve_and_refine(a, x, [&](std::vector<N>& b) { recursion.solve(b); }) &&
             !recursion.is_singular(precision_);
    }
    substitute(a, {.lower = (layout_.kind == Kind::lower) != transposed_}, small::as_column(x));
    return true;
  }

  std::string settings() const override {
    return text(layout_, ", ", precision_, transposed_ ? ", transposed" : "");
  }

  std::vector<Shape> shapes(const Arrays& inputs) const override {
    return {inputs[1].shape(), with_matrix_shape(inputs[1], 1, inputs[1].shape(-1))};
  }

  [[nodiscard]] Array again(const Arrays& inputs, const Array& b, bool transposed) const {
    const Arrays results = band_solve(
        {layout_, precision_, inputs[0], {inputs.begin() + 2, inputs.end()}}, b, transposed);
    const bool is_toeplitz = layout_.kind == Kind::toeplitz;
    if (is_toeplitz || layout_.kind == Kind::general) {
      raise_if_any(real(from_row(results[1])) != 0, [is_toeplitz](const Failure& failure) {
        return text(is_toeplitz ? "solve_toeplitz: " : "solve_banded: ", failure.subject,
                    " is too nearly singular for the derivative to be found to working precision. ",
                    "Try `solve` on the whole matrix.");
      });
    }
    return results[0];
  }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    Array right = tangents[1];
    if (tangents[0].defined()) {
      const Array& x = primal.outputs[0];
      const Slot open = transposed_ ? right_slot : left_slot;
      right = add_tangents(right, -band_form(layout_, open, {tangents[0], x, x}));
    }
    return {again(primal.inputs, right, transposed_), {}};
  }

  Arrays pull(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const override {
    const Array& x = primal.outputs[0];
    const Array y = again(primal.inputs, conj(cotangents[0]), !transposed_);
    if (!wanted[0]) {
      return {{}, conj(y)};
    }
    const Slots slots{primal.inputs[0], transposed_ ? x : -y, transposed_ ? -y : x};
    return {conj(band_form(layout_, matrix_slot, slots)), conj(y)};
  }

  BandLayout layout_;
  DType precision_;
  bool transposed_;
};

class BandProductIsSingular final : public Named<"band_cholesky_is_singular", FieldOp> {
 public:
  BandProductIsSingular(BandLayout layout, DType precision)
      : layout_(layout), precision_(precision) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const double flops = product_flops(layout_, inputs[0].dims(), {inputs[0].dim(-1), 5});
    return run_either(inputs, types, flops, [&]<class N>(Members<N> in, Members<N> out) {
      out[0](0, 0) =
          from_real<N>(is_singular_band_product(layout_.lower_view(in[0]), precision_) ? 1.0 : 0.0);
    });
  }

 private:
  std::string settings() const override { return text(layout_, ", ", precision_); }

  std::vector<Shape> shapes(const Arrays& inputs) const override {
    return {with_matrix_shape(inputs[0], 1, 1)};
  }

  BandLayout layout_;
  DType precision_;
};

}  // namespace

std::string to_text(const BandLayout& layout) {
  constexpr const char* names[] = {"above", "lower", "upper", "toeplitz"};
  return text(layout.kind == Kind::general ? text(layout.above, " ") : "", names[int(layout.kind)]);
}

Arrays band_lu(const BandSystem& system) {
  return apply_field_op<BandFactors>({stop_gradient(system.matrix)}, system.layout,
                                     system.precision);
}

Arrays band_solve(const BandSystem& system, const Array& b, bool transposed) {
  Arrays inputs{system.matrix, b};
  inputs.insert(inputs.end(), system.factors.begin(), system.factors.end());
  return apply_field_op<BandSolve>(std::move(inputs), system.layout, system.precision, transposed);
}

Array band_product_is_singular(const BandSystem& factor) {
  return apply_field_op<BandProductIsSingular>({stop_gradient(factor.matrix)}, factor.layout,
                                               factor.precision)[0];
}

}  // namespace pullback::linalg::detail
