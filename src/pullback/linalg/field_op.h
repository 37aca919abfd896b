// A family of operations on matrices that are all real or all complex. Its members state their
// rules on whole arrays and their kernels on whole numbers, in double precision.
#pragma once

#include <span>

#include "pullback/linalg/kernels/complex_number.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/ops/elementwise/precision.h"

namespace pullback::linalg::detail {

using pullback::detail::in_double;

// In the graph, each complex operand and output is two: its real part and then its imaginary one.
class FieldOp : public MatrixOp {
 public:
  using MatrixOp::MatrixOp;

  // Applies a new operation. The operands are promoted to one dtype, which the outputs have too.
  static Arrays apply(const std::shared_ptr<FieldOp>& op, Arrays inputs);

  [[nodiscard]] OpTraits traits() const override { return {.mergeable = true}; }
  [[nodiscard]] std::string attributes() const final;
  [[nodiscard]] ArrayTypes infer(const Arrays& inputs) const final;
  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const final;
  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const final;

 protected:
  // One member of each operand, or of each output. Outputs are column-major and start as zeros.
  // So are complex operands, which are copies that the kernel may overwrite.
  template <class N>
  using Members = std::span<const Matrix<N>>;
  template <class N>
  using Kernel = FunctionRef<void(Members<N> in, Members<N> out)>;

  [[nodiscard]] bool is_on_complex() const { return parts_ == 2; }

  // For `evaluate` and `unroll`. `flops` is the cost of a member.
  [[nodiscard]] Tensors run_real(const Tensors& inputs, const TensorTypes& types, double flops,
                                 Kernel<double> kernel) const;
  [[nodiscard]] Tensors run_complex(const Tensors& inputs, const TensorTypes& types, double flops,
                                    Kernel<small::Complex<double>> kernel) const;
  [[nodiscard]] ScalarArrays unroll_complex(ScalarProgram& program, const ScalarArrays& inputs,
                                            const TensorTypes& types,
                                            Kernel<small::Complex<Scalar>> kernel) const;

  // For a `kernel` that is generic in its numbers.
  template <class Generic>
  [[nodiscard]] Tensors run_either(const Tensors& inputs, const TensorTypes& types, double flops,
                                   const Generic& kernel) const {
    return is_on_complex() ? run_complex(inputs, types, flops, kernel)
                           : run_real(inputs, types, flops, kernel);
  }

 private:
  [[nodiscard]] virtual std::string settings() const { return {}; }
  [[nodiscard]] virtual std::vector<Shape> shapes(const Arrays& inputs) const = 0;
  // As `jvp`. By default the outputs are constants.
  [[nodiscard]] virtual Arrays push(const Primal& primal, const Arrays& tangents) const;
  // As `vjp`. By default it declines, and `push` is transposed.
  [[nodiscard]] virtual Arrays pull(const Primal& primal, const Arrays& cotangents,
                                    const Flags& wanted) const;

  // The first `count` of `parts` in pairs, and then the others. An undefined part is zeros.
  [[nodiscard]] Arrays joined(const Arrays& parts, std::size_t count) const;
  [[nodiscard]] Arrays split(const Arrays& arrays) const;

  std::size_t parts_ = 1;
};

template <class Operation, class... Settings>
Arrays apply_field_op(Arrays inputs, Settings&&... settings) {
  return FieldOp::apply(std::make_shared<Operation>(std::forward<Settings>(settings)...),
                        std::move(inputs));
}

}  // namespace pullback::linalg::detail
