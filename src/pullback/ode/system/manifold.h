// The states that satisfy a DAE's constraints, near one that does. For an ODE, that is all states.
#pragma once

#include <optional>

#include "pullback/ode/model/problem.h"
#include "pullback/sparse/factor_ops.h"

namespace pullback::detail::integration {

// The Jacobian's entries, in the order of the problem's pattern.
Array jacobian_entries(const Problem& problem, const Array& t, const Array& y, const Array& modes,
                       const Arrays& parameters);

// Its arguments must have the values of the `t` and `y` that it was made at, and differ from those
// only in their derivatives.
class Manifold {
 public:
  Manifold(const Problem& problem, const Array& t, const Array& y, Array modes,
           const Arrays& parameters);

  // y, with the first `order` derivatives that the constraints give its algebraic states.
  [[nodiscard]] Array project(const Array& t, Array y, int order) const;
  // f at that projection, with zeros for the algebraic states.
  [[nodiscard]] Array slope(const Array& t, const Array& y, int order) const;
  // y', if that of the differential states is f + `correction`.
  [[nodiscard]] Array rate(const Array& t, const Array& y, const Array& correction) const;

 private:
  // The change of y's algebraic states that undoes this change of f.
  [[nodiscard]] Array undoing(const Array& change) const;

  const Problem& problem_;
  Array modes_;
  const Arrays& parameters_;
  // These are for a DAE.
  Array algebraic_;
  Array is_algebraic_;
  std::optional<sparse::detail::Factored> factors_;
};

}  // namespace pullback::detail::integration
