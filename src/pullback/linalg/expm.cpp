#include "pullback/linalg/expm.h"

#include "pullback/graph/continuity.h"
#include "pullback/linalg/kernels/exponential.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/linalg/real_blocks.h"

namespace pullback::linalg {
namespace detail {
namespace {

// Its inputs are A, or else A and a direction.
class ExponentialOp : public MatrixOp {
 public:
  ArrayTypes infer(const Arrays& inputs) const final { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final {
    const Tensor result = Tensor::empty(types[0]);
    const Batch<double> out(result);
    const std::vector<Batch<double>> in(inputs.begin(), inputs.end());
    const Index members = result.size() > 0 ? out.members() : 0;
    for_each_member(members, 2e4 + 20 * member_flops({result}), [&](Index member) {
      exponential(in[0][member], in.size() > 1 ? in[1][member] : Matrix<double>{}, out[member]);
    });
    return {result};
  }
};

// From (A, E) to L(A, E), the derivative of exp at A along E. Its transpose in E is L(A^T, .).
// L(A, E) is the upper right block of exp([A E; 0 A]), which gives its own derivative in A.
class ExpmDerivative final : public Named<"expm_derivative", ExponentialOp> {
 public:
  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    const Array& a = primal.inputs[0];
    return {add_tangents(tangents[0].defined() ? second(a, primal.inputs[1], tangents[0]) : Array(),
                         tangents[1].defined() ? first(a, tangents[1]) : Array())};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    const Array a = transpose(primal.inputs[0]);
    return {wanted[0] ? second(a, transpose(primal.inputs[1]), cotangents[0]) : Array(),
            wanted[1] ? first(a, cotangents[0]) : Array()};
  }

  static Array first(const Array& a, const Array& e) { return apply_new<ExpmDerivative>({a, e}); }

 private:
  static Array second(const Array& a, const Array& e, const Array& f) {
    const Size& n = a.shape(-1);
    const Size twice = n + n;
    const auto placed = [&](const Array& x, const Size& row, const Size& column) {
      return unslice(unslice(x, -2, row, twice), -1, column, twice);
    };
    const Array whole = first(placed(a, 0, 0) + placed(e, 0, n) + placed(a, n, n),
                              placed(f, 0, 0) + placed(f, n, n));
    return slice(first_rows(whole, n), -1, n, n);
  }
};

class Expm final : public Named<"expm", ExponentialOp>, public pullback::detail::Continuous {
 public:
  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return {ExpmDerivative::first(primal.inputs[0], tangents[0])};
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& /*wanted*/) const override {
    return {ExpmDerivative::first(transpose(primal.inputs[0]), cotangents[0])};
  }
};

}  // namespace
}  // namespace detail

Array expm(const Array& a) {
  const Array matrices = detail::as_square("expm", a);
  if (matrices.is_complex()) {
    return detail::from_real_blocks(expm(detail::real_blocks(matrices)), matrices);
  }
  return astype(apply_new<detail::Expm>({astype(matrices, DType::float64)}), matrices.dtype());
}

}  // namespace pullback::linalg
