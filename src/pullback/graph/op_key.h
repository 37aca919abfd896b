#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// Whether two operations are of one kind, with the same settings. That makes them equal if they are
// `mergeable`.
inline bool have_one_key(const Op& a, const Op& b) {
  return a.name() == b.name() && a.attributes() == b.attributes();
}

}  // namespace pullback::detail
