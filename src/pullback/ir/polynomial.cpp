#include "pullback/ir/polynomial.h"

#include <vector>

namespace pullback::detail {

Scalar evaluate_polynomial(std::span<const double> coefficients, Scalar x) {
  std::vector<Scalar> terms;
  for (const double coefficient : coefficients) {
    terms.push_back(scalar_like(coefficient, x));
  }
  // Each round joins neighbours, which leaves a polynomial of half the degree in x^2.
  for (; terms.size() > 1; x = x * x) {
    for (std::size_t i = 0; i < terms.size(); i += 2) {
      terms[i / 2] = i + 1 < terms.size() ? fma(terms[i + 1], x, terms[i]) : terms[i];
    }
    terms.resize((terms.size() + 1) / 2);
  }
  return terms[0];
}

}  // namespace pullback::detail
