#include "pullback/ops/shape/size.h"

#include <algorithm>

#include "pullback/ops/elementwise/arithmetic.h"

namespace pullback {
namespace {

bool both_fixed(const Size& a, const Size& b) { return a.is_fixed() && b.is_fixed(); }

}  // namespace

Size operator+(const Size& a, const Size& b) {
  if (both_fixed(a, b)) {
    std::int64_t total = 0;
    if (__builtin_add_overflow(a.fixed(), b.fixed(), &total)) {
      throw ShapeError("The sizes ", a, " and ", b, " give too many elements.");
    }
    return total;
  }
  return a == 0 ? b : b == 0 ? a : Size(add(a, b));
}

Size operator-(const Size& a, const Size& b) {
  if (both_fixed(a, b)) {
    return a.fixed() - b.fixed();
  }
  return a == b ? 0 : b == 0 ? a : Size(subtract(a, b));
}

Size operator*(const Size& a, const Size& b) {
  if (both_fixed(a, b)) {
    std::int64_t product = 0;
    if (__builtin_mul_overflow(a.fixed(), b.fixed(), &product)) {
      throw ShapeError("The sizes ", a, " and ", b, " give too many elements.");
    }
    return product;
  }
  return a == 1 ? b : b == 1 ? a : Size(multiply(a, b));
}

Size operator/(const Size& a, const Size& b) { return b == 1 ? a : Size(floor_divide(a, b)); }

Size min_size(const Size& a, const Size& b) {
  if (both_fixed(a, b)) {
    return std::min(a.fixed(), b.fixed());
  }
  return a == b ? a : Size(minimum(a, b));
}

Size max_size(const Size& a, const Size& b) {
  if (both_fixed(a, b)) {
    return std::max(a.fixed(), b.fixed());
  }
  return a == b ? a : Size(maximum(a, b));
}

Size element_count(const Shape& shape) {
  Size product = 1;
  for (const Size& size : shape) {
    product = product * size;
  }
  return product;
}

}  // namespace pullback
