// A formula that lays some inputs over each other.
#pragma once

#include "pullback/graph/formula.h"

namespace pullback::detail {

// An input that covers the places from `first` on along an axis of the output.
struct Span {
  std::size_t input = 0;
  std::int64_t first = 0;
  Fold fold = Fold::none;
};

// Folds the spans in order into zeros, or into input 0 if that is none of them. As a map it fuses,
// but each element tries every span. So it declines, returning false, unless they are few and one
// is most of a large output, as in a grid with a margin. They must fit, and have fixed lengths.
bool lower_overlay(Formula& formula, std::size_t axis, std::vector<Span> spans);

}  // namespace pullback::detail
