// Norms, with NumPy's orders. The derivative of a norm at zero is zero, and an empty norm is zero.
#pragma once

#include <optional>
#include <variant>

#include "pullback/ops/reduce/reduce.h"

namespace pullback::linalg {

struct VectorNormOptions {
  ReducedAxes axis = std::nullopt;
  bool keepdims = false;
  // Any number or infinity. 0 counts the elements that are not zero.
  double ord = 2;
};

// It neither overflows nor underflows unless the result does.
Array vector_norm(const Array& x, const VectorNormOptions& options = {});

enum class NamedNorm : std::uint8_t { frobenius, nuclear };
// The numbers are 1, 2 and infinity, and their negatives.
using MatrixOrder = std::variant<NamedNorm, double>;

// Over the last two axes.
Array matrix_norm(const Array& x, MatrixOrder ord = NamedNorm::frobenius, bool keepdims = false);

struct NormOptions {
  std::optional<MatrixOrder> ord = std::nullopt;
  ReducedAxes axis = std::nullopt;
  bool keepdims = false;
};

// A vector norm over one axis or a matrix norm over two. With neither `ord` nor `axis`, the
// Euclidean norm of all the elements.
Array norm(const Array& x, const NormOptions& options = {});

// The condition number in the norm `ord`. Orders other than 2 and -2 need a nonsingular matrix.
Array cond(const Array& a, MatrixOrder ord = 2.0);

}  // namespace pullback::linalg
