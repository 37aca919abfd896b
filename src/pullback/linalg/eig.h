// The eigenvalues and eigenvectors of any square matrix. They are complex, whatever the matrix is.
//
// A simple eigenvalue and its vectors have derivatives of every order, whatever the others are.
// A repeated one that is not defective has a first derivative, which is right for any symmetric
// function of the values. Any other derivative raises LinAlgError if the program reads that value
// or column.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback::linalg {

struct EigOptions {
  // Solves a v = w b v instead. It must be nonsingular.
  std::optional<Array> b = std::nullopt;
  bool left = false;
  bool right = true;
};

// The vectors are columns of norm 1, whose largest component is real.
struct EigResult {
  Array eigenvalues;  // In LAPACK's order.
  Array eigenvectors;
  Array left_eigenvectors;  // y with y^H a = w y^H. Undefined unless asked for.
};

// Raise LinAlgError unless `a` is finite.
EigResult eig(const Array& a, const EigOptions& options = {});
Array eigvals(const Array& a);

}  // namespace pullback::linalg
