// The interface that all elementwise operations share. `ops/elementwise_rule.h` makes one from a
// statement of its value and its partials.
#pragma once

#include <cstdint>
#include <span>

#include "pullback/core/blocks.h"
#include "pullback/graph/op.h"
#include "pullback/graph/scalar_program.h"

namespace pullback {

// The worst that happens to the value as floating operands vary, poles aside.
enum class Smoothness : std::uint8_t { smooth, kinked, jumping };

using Operands = std::span<const Array>;

// The operands have one shape, except that any may be a scalar.
class ElementwiseOp : public Op {
 public:
  static constexpr std::size_t max_operands = 3;

  [[nodiscard]] virtual Smoothness smoothness() const = 0;
  [[nodiscard]] virtual DType result_dtype(Operands inputs) const = 0;
  // A plain C++ loop over one lane, for operands of these dtypes.
  [[nodiscard]] virtual detail::BlockKernel plain_kernel(std::span<const DType> dtypes) const = 0;
  [[nodiscard]] virtual Scalar emit(std::span<const Scalar> operands) const = 0;
  // d output / d inputs[index]. Undefined means zero, and a bool means 1 where it holds, else 0.
  [[nodiscard]] virtual Array partial(const Primal& primal, std::size_t index) const = 0;

  [[nodiscard]] OpTraits traits() const final { return {.mergeable = true, .reads_slices = true}; }
  [[nodiscard]] ArrayTypes infer(const Arrays& inputs) const final;
  [[nodiscard]] Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final;
  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const final;
  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const final;
  [[nodiscard]] Arrays batch(const Arrays& inputs, const Flags& batched,
                             const Size& members) const final;
  [[nodiscard]] std::vector<int> slicewise(const Arrays& inputs, int axis) const final;
  [[nodiscard]] ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                                    const TensorTypes& types) const final;
  [[nodiscard]] Arrays simplify(const Arrays& inputs) const override;
};

namespace detail {

// Broadcasts the operands, which have their final dtypes, and applies the ElementwiseOp `op`.
Array apply_elementwise(const OpPtr& op, Operands operands);

}  // namespace detail
}  // namespace pullback
