// NumPy's polynomials: vectors of coefficients, from the highest power down.
//
// A leading zero is dropped where NumPy drops it, unless the coefficients are traced: it then has a
// derivative, and the shape must not depend on it.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback {

// A row of `columns` powers for each element of the vector. By default the matrix is square.
Array vander(const Array& x, const std::optional<Size>& columns = std::nullopt,
             bool increasing = false);

Array polyadd(const Array& a, const Array& b);
Array polysub(const Array& a, const Array& b);
Array polymul(const Array& a, const Array& b);
Array polyder(const Array& p, int order = 1);
// `constants` has one for each integration, or one for all.
Array polyint(const Array& p, int order = 1, const Array& constants = 0);

// Always complex. A traced leading coefficient must not be zero. A repeated root has no derivative.
Array roots(const Array& p);
// The monic polynomial with these roots, or the characteristic one of a square matrix. It is real
// for a real matrix, and for roots that are not traced and come in conjugate pairs.
Array poly(const Array& zeros);

struct PolyfitOptions {
  Array weights;  // Of the residuals, before they are squared.
  // Smaller singular values, relative to the largest, count as zero. By default, the number of
  // points times the dtype's epsilon.
  Array rcond;
};

// A least-squares polynomial through the points, for `y` or for each of its columns.
class Polyfit {
 public:
  Polyfit(const Array& x, const Array& y, int degree, const PolyfitOptions& options = {});

  // Of the coefficients, with a last axis for the columns of `y`. If it is `scaled`, the size of
  // the errors comes from the residuals, and otherwise from the weights. Raises unless the rank is
  // full.
  [[nodiscard]] Array covariance(bool scaled = true) const;

  Array coefficients;
  Array residuals;  // The weighted sum of squares, with the shape of a row of `y`.
  // Of the weighted matrix of powers, with its columns scaled to norm 1.
  Array rank;
  Array singular_values;
  Array rcond;

 private:
  Array matrix_;
  Array scales_;
};

inline Array polyfit(const Array& x, const Array& y, int degree,
                     const PolyfitOptions& options = {}) {
  return Polyfit(x, y, degree, options).coefficients;
}

}  // namespace pullback
