// `Parts::join` and `Parts::split` for tangents and cotangents, which may be undefined.
#pragma once

#include <utility>

#include "pullback/graph/parts.h"
#include "pullback/linalg/matrix_op.h"
#include "pullback/ops/complex/complex.h"

namespace pullback::linalg::detail {

// A part that is undefined beside one that is not is zeros.
inline Arrays join_derivatives(const Parts& layout, Arrays parts) {
  for (std::size_t i = 0, k = 0; k < parts.size(); ++i, ++k) {
    if (layout.is_complex(i)) {
      Array& re = parts[k];
      Array& im = parts[++k];
      if (re.defined() || im.defined()) {
        re = or_zeros(re, im);
        im = or_zeros(im, re);
      }
    }
  }
  return layout.join(std::move(parts));
}

// Each becomes complex128 where `layout` is complex, and elsewhere gives its real part.
inline Arrays split_derivatives(const Parts& layout, Arrays derivatives) {
  for (std::size_t i = 0; i < derivatives.size(); ++i) {
    if (Array& x = derivatives[i]; x.defined()) {
      x = layout.is_complex(i) ? astype(x, DType::complex128) : real(x);
    }
  }
  return layout.split(std::move(derivatives));
}

}  // namespace pullback::linalg::detail
