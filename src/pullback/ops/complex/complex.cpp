#include "pullback/ops/complex/complex.h"

#include <algorithm>

#include "pullback/graph/algebra.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback {

Array make_complex(const Array& real, const Array& imag) {
  detail::require_real("make_complex", real);
  detail::require_real("make_complex", imag);
  const DType dtype = real_dtype(complex_dtype(result_type({real, imag})));
  const Arrays parts{astype(real, dtype), astype(imag, dtype)};
  if (real.shape() == imag.shape()) {
    return Array::of_parts(parts[0], parts[1]);
  }
  const Arrays spread = broadcast_arrays(parts);
  return Array::of_parts(spread[0], spread[1]);
}

Array real(const Array& z) { return (z.is_complex() ? z.part(0) : z).with_weak(false); }
Array imag(const Array& z) { return z.is_complex() ? z.part(1).with_weak(false) : zeros_like(z); }
Array conj(const Array& z) { return z.is_complex() ? Array::of_parts(real(z), -imag(z)) : real(z); }

Array angle(const Array& z) { return atan2(imag(z), real(z)); }

Array detail::by_parts(const Array& z, FunctionRef<Array(const Array&)> f) {
  if (!z.is_complex()) {
    return f(z);
  }
  const Array first = f(real(z));
  return make_complex(first, f(imag(z)));
}

Array detail::bilinear(const Array& a, const Array& b,
                       FunctionRef<Array(const Array&, const Array&)> f) {
  if (!a.is_complex() || !b.is_complex()) {
    return a.is_complex() ? by_parts(a, [&](const Array& part) { return f(part, b); })
                          : by_parts(b, [&](const Array& part) { return f(a, part); });
  }
  const Array first = f(real(a), real(b)) - f(imag(a), imag(b));
  return make_complex(first, f(real(a), imag(b)) + f(imag(a), real(b)));
}

// It is here and not beside the other defaults, since it is written in operations.
Arrays Op::on_complex(const Arrays& inputs) const {
  const Linearity linearity = algebra().linearity;
  if (linearity == Linearity::bilinear &&
      !detail::any_complex({inputs.begin() + 2, inputs.end()})) {
    return {detail::bilinear(inputs[0], inputs[1], [&](const Array& a, const Array& b) {
      Arrays operands = inputs;
      operands[0] = a;
      operands[1] = b;
      return apply_op(shared_from_this(), std::move(operands))[0];
    })};
  }
  if (linearity != Linearity::additive) {
    return {};
  }
  const auto on = [&](Array (*part)(const Array&)) {
    Arrays operands = inputs;
    for (Array& x : operands) {
      x = is_inexact(x.dtype()) ? part(x) : x;
    }
    return apply_op(shared_from_this(), std::move(operands));
  };
  Arrays outputs = on(real);
  std::ranges::transform(outputs, on(imag), outputs.begin(), Array::of_parts);
  return outputs;
}

}  // namespace pullback
