// M y' = f as the solver takes it: each state either has a slope, or is set by a constraint.
//
// A diagonal whose numbers are known divides f, and its zeros make constraints. An explicit method
// solves with any other M. Otherwise the solver gets z = M y as states of its own:
//
//     z' = f(y),    0 = M y - z.
//
// The stiff method takes the same steps on that as it would on M y' = f. Where a row of M depends
// on the others, its equation gives way to the combination of f's elements that must vanish.
#pragma once

#include <optional>
#include <vector>

#include "pullback/ode/options.h"
#include "pullback/sparse/factor_ops.h"

namespace pullback::detail::integration {

// Its arrays are flat float64 vectors: y and f are the user's, and u is the solver's state.
class MassForm {
 public:
  MassForm(const ode::Mass& mass, const Size& size, ode::Method method);

  [[nodiscard]] bool is_augmented() const { return combinations_.has_value(); }
  [[nodiscard]] Size size() const;

  [[nodiscard]] Array start(const Array& y) const;
  [[nodiscard]] Array tolerances(const Array& of_y) const;
  // From the last axis.
  [[nodiscard]] Array users_part(const Array& u) const;
  // For results. A change in a zero row of M would turn its constraint into a differential
  // equation, which for one sign is unstable. So the derivative in such an entry is made infinite.
  [[nodiscard]] Array marked(const Array& u) const;
  [[nodiscard]] Array slope(const Array& u, const Array& f) const;
  // After an action has changed the user's part to `y`.
  [[nodiscard]] Array changed(const Array& u, const Array& y) const;

  std::vector<std::int64_t> algebraic;

 private:
  void take_diagonal(const Array& diagonal, bool is_explicit);
  void factor(const sparse::Matrix& mass);
  void augment(const sparse::Matrix& mass);

  Size size_;
  Array edge_;
  Array divisors_;
  std::optional<sparse::detail::Factored> factors_;
  std::optional<sparse::Matrix> matrix_;
  // For each row that `is_dependent_`, a combination of M's rows that is zero.
  std::optional<sparse::Matrix> combinations_;
  Array is_dependent_;
};

}  // namespace pullback::detail::integration
