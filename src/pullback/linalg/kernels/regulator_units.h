// Units for a Riccati equation that follow from its matrices, whatever units those came in.
#pragma once

#include <vector>

#include "pullback/linalg/kernels/riccati.h"

namespace pullback::linalg::detail::dense {

// Powers of two that bring the largest elements of A, B and Q near 1. A common factor of the costs
// is a change in the units of all states and controls.
class RegulatorUnits {
 public:
  explicit RegulatorUnits(const Regulator& problem);

  [[nodiscard]] Regulator convert(const Regulator& problem) const;
  // From the solution of the converted problem to that of the given one.
  void restore(RiccatiSolution& solution) const;

 private:
  // The exponents.
  std::vector<int> states_;
  std::vector<int> controls_;
  int rate_ = 0;  // It stays 0 in discrete time.
};

}  // namespace pullback::linalg::detail::dense
