// The factorisation behind `solve` and `inv`, and their refusal of a singular matrix.
#include "pullback/linalg/failure.h"
#include "pullback/linalg/kernels/singularity.h"
#include "pullback/linalg/lu.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/real_blocks.h"

namespace pullback::linalg::detail {
namespace {

// From A to the packed factors, the swaps, the row scales, and a row of faults.
class ScaledLu final : public Named<"scaled_lu", KernelOp<ScaledLu, 1, 4>> {
 public:
  // A pivot that is lost is marked with the first. The second is in every place.
  static constexpr double lost_pivot = 1;
  static constexpr double ill_conditioned = -1;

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
      using small::constant_like;
      using small::select;
      const auto is_ill =
          small::is_singular<Tools, V>({a, packed, swaps, scales}, magnitudes, dtype_) &
          small::is_zero(faults);
      for (Index j = 0; j < a.rows; ++j) {
        faults(0, j) = select(is_ill, constant_like(a(0, 0), ill_conditioned), faults(0, j));
      }
    }
  }

  DType dtype_;
  bool tests_condition_;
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
  const Arrays outputs = factor(matrices, true);
  const auto complaint = [caller, parts = a.is_complex() ? 2 : 1](const Failure& failure) {
    const std::string cause =
        failure.evidence(0, failure.position) == ScaledLu::lost_pivot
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
