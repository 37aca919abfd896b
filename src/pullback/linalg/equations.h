// Matrix equations, in O(n^3). Leading axes broadcast, and the work is done in float64. Each raises
// LinAlgError unless its arguments are finite and it has one solution, to working precision. The
// derivatives come from the equation itself, so they hold at repeated and defective eigenvalues.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback::linalg {

// a x + x b = q.
Array solve_sylvester(const Array& a, const Array& b, const Array& q);
// a x + x a^H = q.
Array solve_continuous_lyapunov(const Array& a, const Array& q);
// a x a^H - x + q = 0.
Array solve_discrete_lyapunov(const Array& a, const Array& q);

struct RiccatiOptions {
  // Nonsingular. The default is the identity.
  std::optional<Array> e = std::nullopt;
  // The default is zero.
  std::optional<Array> s = std::nullopt;
};

// The stabilising solutions, for Hermitian `q` and `r`.
// e^H x a + a^H x e - (e^H x b + s) r^-1 (b^H x e + s^H) + q = 0.
Array solve_continuous_are(const Array& a, const Array& b, const Array& q, const Array& r,
                           const RiccatiOptions& options = {});
// a^H x a - e^H x e - (a^H x b + s) (r + b^H x b)^-1 (b^H x a + s^H) + q = 0.
Array solve_discrete_are(const Array& a, const Array& b, const Array& q, const Array& r,
                         const RiccatiOptions& options = {});

}  // namespace pullback::linalg
