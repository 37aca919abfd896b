#include "pullback/linalg/determinant.h"

#include "pullback/graph/continuity.h"
#include "pullback/linalg/complex_factors.h"
#include "pullback/linalg/field_op.h"
#include "pullback/linalg/kernels/minors.h"
#include "pullback/linalg/kernels/small_cofactors.h"
#include "pullback/linalg/kernels/small_lu.h"
#include "pullback/linalg/lu.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::linalg {
namespace detail {
namespace {

// From (A, E1, ..., Ek) to the derivative of A's cofactors along E1 to Ek. Paired with a matrix E0
// that is a derivative of det, which is symmetric in all the directions. So each rule applies the
// operation again, with one direction more or one replaced.
class CofactorDerivative final : public Named<"cofactor_derivative", FieldOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true, .long_running = true}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return run_either(inputs, types, 100 * member_flops({inputs[0]}),
                      [](auto in, auto out) { cofactor_derivative(in[0], in.subspan(1), out[0]); });
  }

 private:
  std::vector<Shape> shapes(const Arrays& inputs) const override { return {inputs[0].shape()}; }

  Arrays push(const Primal& primal, const Arrays& tangents) const override {
    Array total;
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      if (tangents[i].defined()) {
        total = add_tangents(total, along(primal.inputs, i, tangents[i]));
      }
    }
    return {total};
  }

  Arrays pull(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const override {
    Arrays results(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (wanted[i]) {
        results[i] = conj(along(primal.inputs, i, conj(cotangents[0])));
      }
    }
    return results;
  }

  static Array along(Arrays inputs, std::size_t varied, const Array& direction) {
    if (varied > 0) {
      inputs.erase(inputs.begin() + std::ptrdiff_t(varied));
    }
    return cofactor_derivative_along(std::move(inputs), direction);
  }
};

// Wide numbers take ten times as long, so only the members that need them get them.
template <class P>
void unpermuted_cofactors(Matrix<P> lu, const P& sign, Matrix<P> out) {
  small::unpermuted_cofactors(lu, sign, out);
  const auto is_safe = small::cofactors_stay_in_range(lu);
  if (const P one = constant_like(sign, 1); (select(is_safe, one, -one) != one).in_any_lane()) {
    P room[max_lane_extent * max_lane_extent];
    const auto wide = Matrix<P>::row_major(room, lu.rows, lu.rows);
    small::in_wide_numbers([](const auto&... args) { small::unpermuted_cofactors(args...); }, lu,
                           sign, wide);
    small::for_each_element(
        out, [&](Index i, Index j) { out(i, j) = select(is_safe, out(i, j), wide(i, j)); });
  }
}

// A program cannot choose. Up to 3 by 3 a term has two factors, and so no partial product.
void unpermuted_cofactors(Matrix<Scalar> lu, const Scalar& sign, Matrix<Scalar> out) {
  if (lu.rows <= 3) {
    small::unpermuted_cofactors(lu, sign, out);
  } else {
    small::in_wide_numbers(small::unpermuted_cofactors<small::Wide<Scalar>>, lu, sign, out);
  }
}

// The next three take A's packed factors, its swaps, and A, whose numbers are not read.

class Cofactors final : public Named<"cofactors", KernelOp<Cofactors, 2>> {
 public:
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  template <class V>
  void run_small(const Matrices<V, 2>& in, Matrices<V, 1>& out) const {
    const auto& [lu, swaps] = in;
    unpermuted_cofactors(lu, small::permutation_sign(swaps), out[0]);
    small::permute(swaps, true, out[0]);
  }

  template <class T>
  void run_large(const Matrices<T, 2>& in, const Matrices<T, 1>& out) const {
    cofactors(in[0], in[1], out[0]);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {cofactor_derivative_along({primal.inputs[2]}, tangents[2])};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {{}, {}, cofactor_derivative_along({primal.inputs[2]}, cotangents[0])};
  }
};

// A number for each matrix, whose gradient in the last input is `gradient(inputs)`.
class ScalarOfMatrix : public TrailingOp {
 public:
  OpTraits traits() const final { return {.mergeable = true}; }

  ArrayTypes infer(const Arrays& inputs) const final {
    return {{inputs[0].dtype(), batch_shape(inputs[0])}};
  }

  std::vector<int> slicewise(const Arrays& inputs, int axis) const final {
    return operands_along(inputs, axis);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const final {
    return {sum(chain(gradient(primal.inputs), tangents.back()), Axes{-2, -1})};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents, const Flags& wanted) const final {
    Cotangents results(wanted.size());
    results.back() = chain(gradient(primal.inputs), as_row(expand_dims(cotangents[0], -1)));
    return results;
  }

 private:
  [[nodiscard]] virtual Array gradient(const Arrays& inputs) const = 0;
};

class Determinant final : public Named<"det", ScalarOfMatrix>, public pullback::detail::Continuous {
 public:
  Algebra algebra() const override { return {.slopes = SlopeForm::cofactors}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    const Tensor result = Tensor::empty(types[0]);
    dispatch_floating(result.dtype(), [&]<class T>(T) {
      const Batch<T> lu(inputs[0]);
      const Batch<T> swaps(inputs[1]);
      for_each_member(result.size(), 32.0 * double(lu.rows()), [&](Index member) {
        result.mutable_data<T>()[member] = determinant(lu[member], swaps[member]);
      });
    });
    return {result};
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& types) const override {
    const Index n = inputs[0].type.dims.back();
    std::vector<Scalar> swaps = inputs[1].elements;
    ScalarArray output{types[0], {}};
    for (Index member = 0; member < element_count(types[0].dims); ++member) {
      const Scalar sign =
          n == 0 ? program.literal(types[0].dtype, 1)
                 : small::permutation_sign(Matrix<Scalar>::row_major(&swaps[member * n], 1, n));
      const auto times_pivots = [&]<class V>(V product) {
        for (Index i = 0; i < n; ++i) {
          product = product * V(inputs[0].elements[(member * n + i) * n + i]);
        }
        return product;
      };
      output.elements.push_back(n <= 2 ? times_pivots(sign)
                                       : times_pivots(small::Wide(sign)).narrow());
    }
    return {output};
  }

 private:
  Array gradient(const Arrays& inputs) const override { return apply_new<Cofactors>(inputs); }
};

// Its value comes between the swaps and A, and is passed on. Its gradient is A^-T.
class LogDeterminant final : public Named<"logabsdet", ScalarOfMatrix>,
                             public pullback::detail::Continuous {
 public:
  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return {inputs[2]};
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return {inputs[2]};
  }

 private:
  Array gradient(const Arrays& inputs) const override {
    const Array& a = inputs[3];
    return lu_solve({a, inputs[0], inputs[1]}, identities(a, a.shape(-1)), true);
  }
};

}  // namespace

Array cofactor_derivative_along(Arrays a_and_directions, const Array& another) {
  a_and_directions.push_back(another);
  return apply_field_op<CofactorDerivative>(std::move(a_and_directions))[0];
}

}  // namespace detail

Array det(const Array& a) {
  if (a.is_complex()) {
    return detail::complex_det(detail::as_square("det", a));
  }
  const detail::LuFactors factors = detail::factor_lu(detail::as_square("det", a));
  return apply_new<detail::Determinant>({factors.packed, factors.swaps, factors.a});
}

SlogdetResult slogdet(const Array& a) {
  if (a.is_complex()) {
    const Arrays results = detail::complex_slogdet(detail::as_square("slogdet", a));
    return {results[0], results[1]};
  }
  const detail::LuFactors factors = detail::factor_lu(detail::as_square("slogdet", a));
  const Array pivots = diagonal(factors.packed);
  const Array value = sum(log(abs(pivots)), Axes{-1});
  const Array stayed = astype(arange(pivots.shape(-1)), pivots.dtype());
  const Array flips = sum((pivots < 0) ^ (detail::from_row(factors.swaps) != stayed), Axes{-1});
  const Array parity = astype(1 - 2 * (flips & 1), value.dtype());
  return {where(isnan(value), value, where(any(pivots == 0, Axes{-1}), 0.0, parity)),
          apply_new<detail::LogDeterminant>({factors.packed, factors.swaps, value, factors.a})};
}

}  // namespace pullback::linalg
