// The interface of an operation. Most derive from a family in `ops/families.h`, which supplies the
// rules that follow from the operation's kind.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

class Formula;
class Op;
class ScalarProgram;
struct Algebra;
struct ScalarArray;

using OpPtr = std::shared_ptr<const Op>;
using Flags = std::vector<bool>;
using TensorTypes = std::vector<TensorType>;
using ScalarArrays = std::vector<ScalarArray>;

// One application of an operation, as its derivative rules see it.
struct Primal {
  const Arrays& inputs;
  const Arrays& outputs;
};

// Zero if `values` is undefined and dense if `indices` is. Otherwise slices: slice k of `values`
// along `axis` adds to slice indices[k] of an array of zeros. Indices may repeat, and are in range
// or `no_slice`.
struct Cotangent {
  Cotangent() = default;
  Cotangent(Array dense) : values(std::move(dense)) {}
  Cotangent(Array values, Array indices, int axis)
      : values(std::move(values)), indices(std::move(indices)), axis(axis) {}

  Array values;
  Array indices;
  int axis = 0;
};

using Cotangents = std::vector<Cotangent>;

// What slice k of an output needs of one input: its slice k along an axis (0 or more), or:
inline constexpr int whole_input = -1;   // all of it;
inline constexpr int extent_input = -2;  // nothing: the input is the size of that output axis.

struct OpTraits {
  // Applications with equal name, attributes and inputs may be computed once.
  bool mergeable = false;
  // Evaluation can raise for some values of the inputs.
  bool fallible = false;
  // Runs even if nothing reads its outputs, as a check must.
  bool effect = false;
  // `evaluate` accepts tensors stored as slices. Other operations get them dense.
  bool reads_slices = false;
  // May run long however small its operands are, so the host is unlocked for it.
  bool long_running = false;
  // No derivative passes through it.
  bool blocks_derivatives = false;
  // Depends on more than its inputs, so a graph holds it even where those are constants.
  bool never_folds = false;
  // The user sees it run, so it does so in order and once each time the program passes it. Work
  // that a derivative repeats leaves it out.
  bool visible = false;
};

class Op : public std::enable_shared_from_this<Op> {
 public:
  Op() = default;
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  // The settings that the operation holds, as text.
  [[nodiscard]] virtual std::string attributes() const { return {}; }
  [[nodiscard]] virtual OpTraits traits() const { return {}; }

  // The types of the outputs. Each of their sizes must be a number, a size of an input, or an
  // int64 scalar input: an operation does no arithmetic on sizes, and never broadcasts or promotes.
  // The public function that applies it has done all that, with `conform` where sizes must agree.
  [[nodiscard]] virtual ArrayTypes infer(const Arrays& inputs) const = 0;

  // Inputs may have any strides, and outputs may be views of them. Safe from several threads.
  [[nodiscard]] virtual Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const = 0;

  // The three rules are written in public operations, so that they can be transformed in turn.

  // A tangent for each output, from one for each input. At least one of those is defined.
  [[nodiscard]] virtual Arrays jvp(const Primal& primal, const Arrays& tangents) const = 0;

  // A cotangent for each `wanted` input, from one for each output. At least one of those is
  // defined. `transpose_jvp` derives this rule where a direct one would save nothing.
  [[nodiscard]] virtual Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                                       const Flags& wanted) const = 0;

  // The `batched` inputs have gained a first axis of length `members`. Every output must too.
  [[nodiscard]] virtual Arrays batch(const Arrays& inputs, const Flags& batched,
                                     const Size& members) const = 0;

  // The rest is optional: an empty result declines.

  // The outputs where some inputs are complex, from operations on their parts. By default an
  // operation whose `algebra` is linear or bilinear gives them, and any other declines.
  [[nodiscard]] virtual Arrays on_complex(const Arrays& inputs) const;

  // For an operation of one output that works slice by slice along its `axis`: what a slice needs
  // of each input. Gathers move upstream through it, and cotangents stay slices.
  [[nodiscard]] virtual std::vector<int> slicewise(const Arrays& inputs, int axis) const;

  // What passes may rely on, such as the inputs in which it is linear. See `graph/algebra.h`.
  [[nodiscard]] virtual Algebra algebra() const;

  // The operation as loops over its elements, for any sizes. See `graph/formula.h`.
  virtual void lower(Formula& formula) const;

  // The operation element by element, for small fixed sizes.
  [[nodiscard]] virtual ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                                            const TensorTypes& types) const;

  // The same outputs for less work. Asked when a graph is prepared to run.
  [[nodiscard]] virtual Arrays simplify(const Arrays& inputs) const;

  // Asked before the operation is applied to inputs of which the `active` ones are being
  // differentiated: a solve answers by applying a variant that keeps its steps.
  [[nodiscard]] virtual Arrays for_derivative(const Arrays& inputs, const Flags& active) const;

  // For a fallible operation: the outputs where the bool scalar `active` holds, and anything but an
  // error where it does not. An idle member of a batched branch or loop must not raise.
  [[nodiscard]] virtual Arrays when(const Array& active, const Arrays& inputs) const;
};

// Evaluates the operation if the inputs' numbers are known, and records it if any is traced.
Arrays apply_op(const OpPtr& op, Arrays inputs);

// Makes an operation of one output from its settings, and applies it.
template <class Operation, class... Settings>
Array apply_new(Arrays inputs, Settings&&... settings) {
  return apply_op(std::make_shared<Operation>(std::forward<Settings>(settings)...),
                  std::move(inputs))[0];
}

// The names of all operations that are linked in.
std::vector<std::string_view> registered_ops();

namespace detail {

bool register_op(std::string_view name);

template <std::size_t Length>
struct OpName {
  constexpr OpName(const char (&literal)[Length]) { std::copy_n(literal, Length, characters); }
  char characters[Length]{};
};

}  // namespace detail

// Names and registers an operation: `class Take : public Named<"take", LinearOp>`.
template <detail::OpName Name, class Family = Op>
class Named : public Family {
 public:
  using Family::Family;

  [[nodiscard]] std::string_view name() const final {
    static_cast<void>(registered);
    return Name.characters;
  }

 private:
  static inline const bool registered = detail::register_op(Name.characters);
};

}  // namespace pullback
