// What the symmetric eigenproblem and the singular value decomposition share.
#pragma once

#include "pullback/linalg/guard.h"
#include "pullback/linalg/series.h"
#include "pullback/linalg/spectral.h"

namespace pullback::linalg::detail {

// The factors of a matrix, as constants to every derivative.
struct Spectrum {
  // A row for each matrix.
  Array values;
  // Matrices with a column for each value: the eigenvectors, or else U and V.
  Arrays sides;
  // If those are complex, a row for each: which component of each column is real.
  Arrays anchors = {};

  // As the operands of a series, and back from the first of those.
  [[nodiscard]] Arrays operands() const;
  static Spectrum of_operands(const Arrays& operands, std::size_t sides);
};

enum class Vectors : std::uint8_t { none, thin, full };

// Both raise LinAlgError, naming `caller`, for a matrix that has no such factors.
Spectrum symmetric_spectrum(const char* caller, const Array& a);
Spectrum singular_spectrum(const char* caller, const Array& a, Vectors vectors = Vectors::thin);
// What those give for a complex matrix.
Spectrum complex_symmetric_spectrum(const char* caller, const Array& a, Vectors vectors);
Spectrum complex_singular_spectrum(const char* caller, const Array& a, Vectors vectors);

// The vectors, with their dependence on `a`. A column whose value is repeated has derivatives that
// mean nothing, but they stay in that column. Those of complex ones do not yet keep their anchors.
Arrays live_vectors(const Spectrum& spectrum, const Array& a);

// Rows of floats: the order from which the derivatives of each value's vector do not exist, or are
// lost to rounding beside its nearest neighbour. Those of the value itself last one order longer.
Array first_lost_order(const Array& values);
// Rows of bools: which values are zero to within the rounding of the factorisation.
Array negligible_values(const Array& values);

// `basis`, which spans what the columns of `a` leave out, with its dependence on `a`. That is right
// if it is one column and `a` has full rank. `dual(factors, x)` must give pinv(a)^T x.
using ApplyDual = Array (*)(const Arrays& factors, const Array& x);
Array live_complement(const Array& basis, const Array& a, const Arrays& factors, ApplyDual dual);

// The values as vectors, which raise at a derivative that they do not have, unless the member is
// not `active`.
Array guarded_values(const char* caller, const Spectrum& spectrum, const Array& a,
                     const Array& active = true);

// `guarded_values` of a factorisation that finds the vectors only if a derivative needs them.
Array symmetric_values(const char* caller, const Array& a);
Array singular_values(const char* caller, const Array& a);

// A row of bools: which singular values count towards the rank.
Array kept_values(const Array& values, const Array& a, const RankOptions& options);
// The pseudoinverse that inverts those, with its dependence on `a`.
Array truncated_inverse(const Spectrum& spectrum, const Array& kept, const Array& a);

// The integer that all the `counts` equal, or 0 if there are none. Otherwise raises ValueError.
Size shared_count(const Array& counts, const char* complaint);

}  // namespace pullback::linalg::detail
