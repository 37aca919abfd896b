#include "pullback/ops/complex/complex.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/correlation/correlation.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// Part of the full correlation. NumPy centres "same" for a longer `v` as for exchanged operands,
// which for a correlation mirrors the result.
Array overlaps(std::string_view caller, const Array& a, const Array& v, Overlap mode,
               bool mirrors) {
  if (a.rank() != 1 || v.rank() != 1) {
    throw ShapeError(caller, ": both must be vectors, but have shapes ", a.shape(), " and ",
                     v.shape(), ".");
  }
  const Size& n = a.shape(0);
  const Size& m = v.shape(0);
  const Size shorter = min_size(n, m);
  detail::require(greater(shorter, 0), ErrorKind::value, text(caller, ": a vector is empty."));
  Size skipped = 0;
  Size count = n + m - 1;
  if (mode == Overlap::same) {
    skipped = (mirrors ? Size(where(less(n, m), shorter, shorter - 1)) : shorter - 1) / 2;
    count = max_size(n, m);
  } else if (mode == Overlap::valid) {
    skipped = shorter - 1;
    count = max_size(n, m) - skipped;
  }
  return detail::correlation(a, v, {{skipped + 1 - m, count}});
}

}  // namespace

Array convolve(const Array& a, const Array& v, Overlap mode) {
  return overlaps("convolve", atleast_1d(a), flip(atleast_1d(v)), mode, false);
}

Array correlate(const Array& a, const Array& v, Overlap mode) {
  return overlaps("correlate", a, conj(v), mode, true);
}

}  // namespace pullback
