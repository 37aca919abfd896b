#pragma once

#include "pullback/graph/array.h"

namespace pullback::special {
inline Array log_gammainc(const Array&, const Array&) {
  throw ValueError("stats: no such tail yet.");
}
inline Array log_gammaincc(const Array& a, const Array& x) { return log_gammainc(a, x); }
inline Array log_stdtr(const Array& a, const Array& x) { return log_gammainc(a, x); }
inline Array log_betainc(const Array& a, const Array&, const Array& x, const Array&) {
  return log_gammainc(a, x);
}
}  // namespace pullback::special
