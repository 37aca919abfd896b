// Mixins beside `Op`, by which one that has no formula tells the search for a pattern what it
// reads.
#pragma once

#include <cstddef>
#include <vector>

#include "pullback/graph/op.h"

namespace pullback::detail {

class KeepsAxesApart {
 public:
  // Whether slice k of an input along `axis` reaches only slice k of the outputs along that axis.
  [[nodiscard]] virtual bool keeps_apart(const std::vector<Dims>& inputs, std::size_t input,
                                         int axis) const = 0;

 protected:
  ~KeepsAxesApart() = default;
};

// For one whose inputs and outputs all begin with axes that it never mixes.
class KeepsMembersApart : public KeepsAxesApart {
 public:
  [[nodiscard]] virtual int member_axes(const std::vector<Dims>& inputs) const = 0;
  [[nodiscard]] bool keeps_apart(const std::vector<Dims>& inputs, std::size_t /*input*/,
                                 int axis) const final {
    return axis < member_axes(inputs);
  }

 protected:
  ~KeepsMembersApart() = default;
};

// For one whose kernel is faster than the loops that the compiler would make of its formula.
class StatesTerms {
 public:
  // As `Op::lower`, at fixed sizes.
  virtual void state_terms(Formula& formula) const = 0;

 protected:
  ~StatesTerms() = default;
};

}  // namespace pullback::detail
