// The interface that all elementwise operations share. `ops/elementwise_rule.h` makes one from a
// statement of its value and its partials.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "pullback/core/blocks.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/op.h"
#include "pullback/ir/scalar_program.h"

namespace pullback {

// The worst that happens to the value as floating operands vary, poles aside.
enum class Smoothness : std::uint8_t { smooth, kinked, jumping };

using Operands = std::span<const Array>;

// A partial as a product. A derivative is multiplied by one factor after the other, since the
// product alone could overflow or underflow where the result does not.
struct Factors {
  Factors(Array only = {}) : first(std::move(only)) {}
  Factors(Array first, Array second) : first(std::move(first)), second(std::move(second)) {}

  Array first;
  Array second;
};

// The points at which derivatives need care.
struct Singularities {
  // The operand in which some derivative is infinite, where it equals `low` or `high`.
  int steep_operand = -1;
  double low = 0;  // Minus infinity stands for every integer below `high`.
  double high = low;
  // That has no effect on a tangent which is exactly zero.
  bool needs_motion = false;
  // The slope jumps at a tie, or where the result is zero.
  bool kinked = false;
};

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
  [[nodiscard]] virtual Factors factors(const Primal& primal, std::size_t index) const {
    return partial(primal, index);
  }
  [[nodiscard]] virtual Singularities singularities() const { return {}; }
  // Where the other operand makes the result independent of inputs[index], as a factor of zero
  // does. Undefined means nowhere. If the `other_moves`, two zero factors do not pin each other.
  [[nodiscard]] virtual Array pinned(const Arrays& inputs, std::size_t index,
                                     bool other_moves) const;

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

// Null for any other operation.
const ElementwiseOp* as_elementwise(const Op& op);

// Broadcasts the operands, which have their final dtypes, and applies the ElementwiseOp `op`.
Array apply_elementwise(const OpPtr& op, Operands operands);

}  // namespace detail
}  // namespace pullback
