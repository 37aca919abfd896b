// The product of two arrays whose axes have labels: what `einsum` and `tensordot` come down to.
#pragma once

#include <vector>

#include "pullback/graph/array.h"

namespace pullback::detail {

using Labels = std::vector<int>;

// No label repeats within a term, and axes with equal labels have the same size.
struct Term {
  // The array with its axes in the given order. For a label that it lacks, an axis of size 1.
  [[nodiscard]] Array ordered(const Labels& order) const;

  Array array;
  Labels labels;
};

bool contains(const Labels& labels, int label);

// Sums over the labels that both terms have and `kept` lacks. The terms have one dtype.
Term contract(const Term& a, const Term& b, const Labels& kept);

}  // namespace pullback::detail
