#include "pullback/linalg/real_blocks.h"

namespace pullback::linalg::detail {
namespace {

// The slices of both in turn, along an axis that counts from the end.
Array interleaved(const Array& even, const Array& odd, int axis, const Size& total) {
  return regroup(stack({even, odd}, axis), even.rank() + axis, 2, {total});
}

// The even slices or the odd ones, of which there are `count`.
Array alternate(const Array& x, int axis, const Size& count, int parity) {
  const Array pairs = regroup(x, x.rank() + axis, 1, {count, 2});
  return squeeze(slice(pairs, axis, parity, 1), {axis});
}

}  // namespace

Array real_blocks(const Array& z) {
  const Size rows = 2 * z.shape(-2);
  const Size columns = z.shape(-1) == z.shape(-2) ? rows : 2 * z.shape(-1);
  const Array re = real(z);
  const Array im = imag(z);
  return interleaved(interleaved(re, -im, -1, columns), interleaved(im, re, -1, columns), -2, rows);
}

Array from_real_blocks(const Array& blocks, const Array& like) {
  const auto half_of = [&](int row, int column) {
    return 0.5 * alternate(alternate(blocks, -2, like.shape(-2), row), -1, like.shape(-1), column);
  };
  return make_complex(half_of(0, 0) + half_of(1, 1), half_of(1, 0) - half_of(0, 1));
}

Array solve_in_blocks(const Array& b, const Size& rows, FunctionRef<Array(const Array&)> solve) {
  const Array x = solve(interleaved(real(b), imag(b), -2, rows));
  return make_complex(alternate(x, -2, b.shape(-2), 0), alternate(x, -2, b.shape(-2), 1));
}

Array as_coefficients(const Array& a, const Array& b) {
  const DType dtype = working_dtype({a, b});
  return astype(a, a.is_complex() ? dtype : real_dtype(dtype));
}

}  // namespace pullback::linalg::detail
