// The record that both modes of differentiation walk. Operations that hold a graph use it
// directly, since it leaves zeros undefined and slices unmerged.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "pullback/graph/graph.h"

namespace pullback::detail {

struct TapeRecord;

class Tape {
 public:
  // Whose function it records. That decides what it knows of singular points: see `hazards.h`.
  enum class Role : std::uint8_t {
    solver,
    user,
    body,  // A graph of the operation whose rule is running.
  };

  // Calls `f`, and records what depends on the `active` primals, which must be floating.
  // `caller` is the transformation's name for errors, and must be a literal.
  Tape(std::string_view caller, ArraysFunction f, const Arrays& primals, const Flags& active,
       Role role = Role::solver);

  [[nodiscard]] const Arrays& outputs() const { return outputs_; }

  // From tangents of the primals to those of the outputs. Undefined is zero, on both sides.
  [[nodiscard]] Arrays push_forward(const Arrays& tangents) const;

  // From cotangents of the outputs to those of the primals.
  [[nodiscard]] Cotangents pull_back(const Cotangents& cotangents) const;

 private:
  friend Cotangents transpose_linear(std::string_view, ArraysFunction, const Arrays&, const Flags&,
                                     const Cotangents&);

  explicit Tape(std::shared_ptr<const TapeRecord> record) : record_(std::move(record)) {}

  Role role_ = Role::solver;
  Arrays outputs_;
  std::shared_ptr<const TapeRecord> record_;
};

// The transpose of `f`, applied to `cotangents`. `f` is traced but never evaluated, on arguments
// like the `active` ones of `like`; the others are undefined. Raises if it is not linear in them.
Cotangents transpose_linear(std::string_view caller, ArraysFunction f, const Arrays& like,
                            const Flags& active, const Cotangents& cotangents);

// The array that the cotangent of `primal` stands for: zeros, dense, or stored as slices.
Array materialize(const Cotangent& cotangent, const Array& primal);

// The same but never slices, which `reader` cannot use. Zero stays undefined.
Array dense_cotangent(const Cotangent& cotangent, const Array& primal, std::string_view reader);

}  // namespace pullback::detail
