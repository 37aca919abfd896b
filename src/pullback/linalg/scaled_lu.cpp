// The factorisation behind `solve` and `inv`, and their refusal of a singular matrix.
#include "pullback/graph/continuity.h"
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/singularity.h"
#include "pullback/linalg/lu.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/real_blocks.h"

namespace pullback::linalg::detail {
namespace {

// The faults. A pivot that is lost is marked with the first. The second is in every place.
constexpr double lost_pivot = 1;
constexpr double ill_conditioned = -1;

template <class Tools, class V>
void test_condition(const small::ScaledLu<Tools, V>& factors, Matrix<V> magnitudes, DType dtype,
                    Matrix<V> faults) {
  using small::constant_like;
  using small::select;
  const auto is_ill = small::is_singular(factors, magnitudes, dtype) & small::is_zero(faults);
  for (Index j = 0; j < faults.columns; ++j) {
    faults(0, j) = select(is_ill, constant_like(faults(0, j), ill_conditioned), faults(0, j));
  }
}

// From A to the packed factors, the swaps, the row scales, and a row of faults.
class ScaledLu final : public Named<"scaled_lu", KernelOp<ScaledLu, 1, 4>>,
                       public pullback::detail::Continuous {
 public:
  ScaledLu(DType dtype, bool tests_condition) : dtype_(dtype), tests_condition_(tests_condition) {}

  static constexpr bool writes_column_major = true;

  std::string attributes() const override { return tests_condition_ ? "tested" : ""; }

  ArrayTypes infer(const Arrays& inputs) const override {
    const Array& a = inputs[0];
    const ArrayType row{dtype_, with_matrix_shape(a, 1, a.shape(-1))};
    return {a.type(), row, {dtype_, with_matrix_shape(a, a.shape(-1), 1)}, row};
  }

  template <class V>
  void run_small(const Matrices<V, 1>& in, Matrices<V, 4>& out) const {
    factor<SmallTools<V>>(in[0], out);
  }

  template <class T>
  void run_large(const Matrices<T, 1>& in, const Matrices<T, 4>& out) const {
    factor<LargeTools<T>>(in[0], out);
  }

  Arrays jvp(const Primal& /*primal*/, const Arrays& /*tangents*/) const override {
    return Arrays(4);
  }

 private:
  template <class Tools, class V>
  void factor(Matrix<V> a, const Matrices<V, 4>& out) const {
    const auto& [packed, swaps, scales, faults] = out;
    typename Tools::Room magnitudes(a.rows, a.columns);
    Tools::magnitudes(a, magnitudes);
    small::find_row_scales<Tools, V>(magnitudes, scales);
    Tools::copy(a, packed);
    small::scale_rows(scales, packed);
    Tools::lu(packed, swaps);
    small::find_lost_pivots(packed, epsilon(dtype_), faults);
    if (tests_condition_ && a.rows > 1) {
      test_condition<Tools, V>({a, packed, swaps, scales}, magnitudes, dtype_, faults);
    }
  }

  DType dtype_;
  bool tests_condition_;
};

// From (the four outputs of `ScaledLu` without its test, A) to the faults with that test.
class ConditionTest final : public Named<"scaled_lu_test", KernelOp<ConditionTest, 5>>,
                            public pullback::detail::Continuous {
 public:
  explicit ConditionTest(DType dtype) : dtype_(dtype) {}

  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[3].type()}; }

  template <class V>
  void run_small(const Matrices<V, 5>& in, Matrices<V, 1>& out) const {
    test<SmallTools<V>>(in, out[0]);
  }

  template <class T>
  void run_large(const Matrices<T, 5>& in, const Matrices<T, 1>& out) const {
    test<LargeTools<T>>(in, out[0]);
  }

  Arrays jvp(const Primal& /*primal*/, const Arrays& /*tangents*/) const override { return {{}}; }

 private:
  template <class Tools, class V>
  void test(const Matrices<V, 5>& in, Matrix<V> faults) const {
    const auto& [packed, swaps, scales, lost, a] = in;
    typename Tools::Room magnitudes(a.rows, a.columns);
    Tools::magnitudes(a, magnitudes);
    assign(faults, lost);
    test_condition<Tools, V>({a, packed, swaps, scales}, magnitudes, dtype_, faults);
  }

  DType dtype_;
};

Arrays factor(const Array& a, bool tests_condition) {
  return apply_op(std::make_shared<ScaledLu>(a.dtype(), tests_condition), {stop_gradient(a)});
}

LuFactors as_factors(const Array& a, const Arrays& outputs) {
  return {a, outputs[0], outputs[1], from_row(outputs[3]) != 0, outputs[2]};
}

}  // namespace

LuFactors factor_scaled(const Array& a) { return as_factors(a, factor(a, false)); }

// Those of a complex matrix are the factors of its `real_blocks`, which `lu_solve` takes as they
// are.
LuFactors factor_nonsingular(const char* caller, const Array& a) {
  const Array matrices = a.is_complex() ? real_blocks(a) : a;
  // The blocks of a 2 by 2 matrix are unrolled in a loop only if the work comes as two operations.
  const bool tests_apart = a.is_complex() && a.shape(-1) == 2 && !a.has_value();
  Arrays outputs = factor(matrices, !tests_apart);
  if (tests_apart) {
    outputs[3] = apply_new<ConditionTest>(
        {outputs[0], outputs[1], outputs[2], outputs[3], stop_gradient(matrices)},
        matrices.dtype());
  }
  const auto complaint = [caller, parts = a.is_complex() ? 2 : 1](const Failure& failure) {
    const std::string cause =
        failure.evidence(0, failure.position) == lost_pivot
            ? text(": pivot ", failure.position / parts,
                   " (counting from 0) is zero to working precision")
            : " to working precision: rounding alone can change a solution by its own size";
    return text(caller, ": ", failure.subject, " is singular", cause,
                ". `lstsq` and `pinv` accept singular matrices.");
  };
  LuFactors factors = as_factors(matrices, outputs);
  raise_if_any(factors.lost, complaint, outputs[3]);
  return factors;
}

}  // namespace pullback::linalg::detail
