// Triangular systems of complex numbers. The kernel reads the two parts where they lie, so that a
// solve with kept factors costs no more than its arithmetic.
#include "pullback/graph/continuity.h"
#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/field_op.h"
#include "pullback/linalg/kernels/band.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/triangular.h"
#include "pullback/ops/complex/complex.h"

namespace pullback::linalg::detail {
namespace {

using small::Complex;

// A complex matrix as two real ones.
struct Split {
  Matrix<double> re;
  Matrix<double> im;

  Complex<double> operator()(Index i, Index j) const { return {re(i, j), im(i, j)}; }

  [[nodiscard]] Split block(Index row, Index column, Index height, Index width) const {
    return {re.block(row, column, height, width), im.block(row, column, height, width)};
  }
};

// x = t^-1 x, element by element.
void solve_leaf(const Split& t, Triangle triangle, const Split& x) {
  const Index n = t.re.rows;
  for (Index step = 0; step < n; ++step) {
    const Index i = triangle.lower ? step : n - 1 - step;
    const Index first = triangle.lower ? 0 : i + 1;
    for (Index column = 0; column < x.re.columns; ++column) {
      Complex<double> sum = x(i, column);
      for (Index k = first; k < first + step; ++k) {
        sum = sum - t(i, k) * x(k, column);
      }
      sum = triangle.unit_diagonal ? sum : sum / t(i, i);
      x.re(i, column) = sum.re;
      x.im(i, column) = sum.im;
    }
  }
}

// The same by halves, with four real products between them.
void solve_by_halves(const Split& t, Triangle triangle, const Split& x) {
  const Index n = t.re.rows;
  if (n <= max_lane_extent) {
    for_each_range(x.re.columns, 8 * double(n * n), 64, [&](Index first, Index end) {
      solve_leaf(t, triangle, x.block(0, first, n, end - first));
    });
    return;
  }
  const Index cut = blocked::first_half(n);
  const auto [early, late] = triangle.lower ? std::array{Index{0}, cut} : std::array{cut, Index{0}};
  const Index count = triangle.lower ? cut : n - cut;
  const Split known = x.block(early, 0, count, x.re.columns);
  const Split rest = x.block(late, 0, n - count, x.re.columns);
  const Split between = t.block(late, early, n - count, count);
  solve_by_halves(t.block(early, early, count, count), triangle, known);
  blocked::multiply<double>(-1, between.re, known.re, 1, rest.re);
  blocked::multiply<double>(1, between.im, known.im, 1, rest.re);
  blocked::multiply<double>(-1, between.re, known.im, 1, rest.im);
  blocked::multiply<double>(-1, between.im, known.re, 1, rest.im);
  solve_by_halves(t.block(late, late, n - count, n - count), triangle, rest);
}

// From (T, b) to x, with the rules of `TriangularSolve`. A column of zeros stays zero whatever T
// holds, as in `chain`.
class ComplexTriangularSolve final : public Named<"complex_solve_triangular", FieldOp>,
                                     public pullback::detail::Continuous {
 public:
  explicit ComplexTriangularSolve(Triangle triangle) : triangle_(triangle) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    using Passes = blocked::Passes<double>;
    const double flops =
        4 * double(inputs[0].dim(-1)) * double(inputs[2].dim(-2) * inputs[2].dim(-1));
    const Tensors parts{in_blas_layout(inputs[0]), in_blas_layout(inputs[1]), inputs[2], inputs[3]};
    return run_real(parts, types, flops, [&](auto in, auto out) {
      Passes::copy(in[2], out[0]);
      Passes::copy(in[3], out[1]);
      solve_by_halves({in[0], in[1]}, triangle_, {out[0], out[1]});
      for (Index k = 0; k < out[0].columns; ++k) {
        if (Passes::is_zero(in[2].some_columns(k, 1)) &&
            Passes::is_zero(in[3].some_columns(k, 1))) {
          Passes::fill(out[0].some_columns(k, 1), 0);
          Passes::fill(out[1].some_columns(k, 1), 0);
        }
      }
    });
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    return unroll_complex(program, inputs, types, [&](auto in, auto out) {
      assign(out[0], in[1]);
      substitute(small::Band<Complex<Scalar>>::dense(in[0]), triangle_, out[0]);
      for (Index k = 0; k < out[0].columns; ++k) {
        const auto column = [k](auto z, int part) { return part_of(z.some_columns(k, 1), part); };
        const Scalar was_zero = small::is_zero(column(in[1], 0)) & small::is_zero(column(in[1], 1));
        small::clear_where(was_zero, column(out[0], 0));
        small::clear_where(was_zero, column(out[0], 1));
      }
    });
  }

  // Members that share T become further columns.
  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    if (batched[0] || batched[1]) {
      return TrailingOp::batch(inputs, batched, members);
    }
    const Array b = Array::of_parts(with_members(inputs[2], batched[2], members),
                                    with_members(inputs[3], batched[3], members));
    const Array x = solve_folded(b, 1, [&](const Array& folded) {
      return triangular_solve(Array::of_parts(inputs[0], inputs[1]), triangle_, folded);
    });
    return {real(x), imag(x)};
  }

 private:
  std::string settings() const override {
    return text(triangle_.lower ? "lower" : "upper", triangle_.unit_diagonal ? ", unit" : "");
  }

  std::vector<Shape> shapes(const Arrays& inputs) const override { return {inputs[1].shape()}; }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    const Array moved = tangents[0].defined()
                            ? chain_matmul(within(triangle_, tangents[0]), -primal.outputs[0])
                            : Array();
    return {triangular_solve(primal.inputs[0], triangle_, add_tangents(tangents[1], moved))};
  }

  Arrays pull(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const override {
    const Array b_bar = conj(
        triangular_solve(transpose(primal.inputs[0]), triangle_.transposed(), conj(cotangents[0])));
    return {wanted[0] ? within(triangle_, chain_outer(-b_bar, conj(primal.outputs[0]))) : Array(),
            b_bar};
  }

  Triangle triangle_;
};

}  // namespace

Array complex_triangular_solve(const Array& t, Triangle triangle, const Array& b) {
  return apply_field_op<ComplexTriangularSolve>({t, b}, triangle)[0];
}

}  // namespace pullback::linalg::detail
