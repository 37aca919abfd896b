// Families of operations, which supply the rules that their members share.
#pragma once

#include <cstddef>

#include "pullback/graph/algebra.h"
#include "pullback/graph/op.h"

namespace pullback {

// An operation that counts its axes from the end, and treats any further leading axes, which all
// its operands share, as a batch. Batching it is applying it again.
class TrailingOp : public Op {
 public:
  // The last `size_inputs` inputs are sizes or offsets, and the others are the operands.
  explicit TrailingOp(std::size_t size_inputs = 0) : size_inputs_(size_inputs) {}

  [[nodiscard]] Arrays batch(const Arrays& inputs, const Flags& batched,
                             const Size& members) const override;

 protected:
  [[nodiscard]] std::size_t operand_count(std::size_t inputs) const {
    return inputs - size_inputs_;
  }
  // For `slicewise`: every operand is read along `axis`.
  [[nodiscard]] std::vector<int> operands_along(const Arrays& inputs, int axis) const;

 private:
  std::size_t size_inputs_;
};

// An operation that is linear in its floating inputs together, and so is its own derivative. Its
// `vjp` is its transpose, and must not read the numbers of those inputs.
class LinearOp : public TrailingOp {
 public:
  using TrailingOp::TrailingOp;

  [[nodiscard]] Algebra algebra() const override { return {.linearity = Linearity::additive}; }
  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const override;
};

// A linear operation that only copies elements of its operands, or writes zeros. It is unrolled by
// evaluating it on the elements' positions.
class MovingOp : public LinearOp {
 public:
  using LinearOp::LinearOp;

  [[nodiscard]] OpTraits traits() const override { return {.mergeable = true}; }
  [[nodiscard]] ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                                    const TensorTypes& types) const override;

 protected:
  // Moves the first `moved` inputs. Declines unless the others are constants.
  [[nodiscard]] ScalarArrays unroll_moving(ScalarProgram& program, const ScalarArrays& inputs,
                                           const TensorTypes& types, std::size_t moved) const;
};

// An operation whose outputs are integers or bools, or constant piece by piece.
class FlatOp : public TrailingOp {
 public:
  using TrailingOp::TrailingOp;

  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const final;
  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const final;
};

namespace detail {

// `x` repeated along a new first axis, unless it is `batched` already.
Array with_members(const Array& x, bool batched, const Size& members);

// Raises if any of inputs[first...], which are sizes, differs between the members of a `vmap`.
void require_shared_sizes(const Op& op, const Flags& batched, std::size_t first);

// The sum of two tangents or cotangents, either of which may be undefined.
Array add_tangents(const Array& a, const Array& b);

// `tangent`, or zeros like `primal` if it is undefined.
Array or_zeros(const Array& tangent, const Array& primal);

}  // namespace detail
}  // namespace pullback
