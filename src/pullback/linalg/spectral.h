// Eigenvalues and singular values, and functions built on them.
//
// Values have first derivatives everywhere, which are right for any symmetric function of them.
// Vectors have none where their value is repeated, and values no second one: differentiating raises
// LinAlgError if the program reads such a column. `funmh`, `polar` and `pinv` have all derivatives.
//
// For a complex matrix, read Hermitian for symmetric and ^H for ^T. The largest component of each
// eigenvector and right singular vector is then real and positive, and derivatives keep it so.
#pragma once

#include <functional>
#include <optional>

#include "pullback/graph/array.h"

namespace pullback::linalg {

struct EighResult {
  Array eigenvalues;   // Ascending.
  Array eigenvectors;  // In the columns.
};

// Of (a + a^T) / 2. Raises LinAlgError unless `a` is finite and near to symmetric.
EighResult eigh(const Array& a);
Array eigvalsh(const Array& a);

// V f(w) V^T, where a = V w V^T. `f` maps a real scalar to any scalar. It is traced once, and may
// capture values that are being differentiated.
Array funmh(const Array& a, const std::function<Array(const Array&)>& f);

struct SvdResult {
  Array u;
  Array s;  // Descending.
  Array vh;
};

// Raises LinAlgError unless `a` is finite.
SvdResult svd(const Array& a, bool full_matrices = true);
Array svdvals(const Array& a);

struct PolarResult {
  Array u;  // Its rows or its columns are orthonormal.
  Array p;  // Symmetric and positive semidefinite.
};

enum class PolarSide : std::uint8_t { right, left };

// a = u p, or p u for the left side. Differentiating raises unless `a` has full rank.
PolarResult polar(const Array& a, PolarSide side = PolarSide::right);

// Singular values up to atol + rtol times the largest count as zero. Derivatives keep the rank.
struct RankOptions {
  // The default is max(m, n) times the dtype's epsilon. Both may differ by member.
  std::optional<Array> rtol = std::nullopt;
  Array atol = 0;
};

Array matrix_rank(const Array& a, const RankOptions& options = {});
Array pinv(const Array& a, const RankOptions& options = {});

struct LstsqResult {
  Array x;          // The solution of least norm.
  Array residuals;  // The squared norm of each column of b - a x, at any rank.
  Array rank;
  Array s;
};

// `b` is read as by `solve`.
LstsqResult lstsq(const Array& a, const Array& b, const RankOptions& options = {});

// Orthonormal columns that span the null space, and depend on nothing but that space. Their number
// depends on the data, and a batch must share it.
Array null_space(const Array& a, const RankOptions& options = {});

}  // namespace pullback::linalg
