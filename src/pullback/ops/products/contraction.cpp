#include "pullback/ops/products/contraction.h"

#include <algorithm>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

Labels joined(Labels first, const Labels& second, const Labels& third = {}) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

Labels without(Labels labels, const Labels& others) {
  std::erase_if(labels, [&others](int label) { return contains(others, label); });
  return labels;
}

int count(const Labels& labels) { return static_cast<int>(labels.size()); }

Shape sizes_of(const Array& x, int first, int number) {
  return {x.shape().begin() + first, x.shape().begin() + first + number};
}

Array merged(const Array& x, int first, int number) {
  return regroup(x, first, number, {element_count(sizes_of(x, first, number))});
}

}  // namespace

bool contains(const Labels& labels, int label) {
  return std::find(labels.begin(), labels.end(), label) != labels.end();
}

Array Term::ordered(const Labels& order) const {
  Axes sources;
  for (const int label : order) {
    const auto place = std::find(labels.begin(), labels.end(), label);
    sources.push_back(place == labels.end() ? new_axis : static_cast<int>(place - labels.begin()));
  }
  return rearrange(array, std::move(sources), Shape(order.size() - labels.size(), 1));
}

// Slices do not survive along axes that are merged, so as few as possible are.
Term contract(const Term& a, const Term& b, const Labels& kept) {
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  const Labels summed = without(without(a.labels, rows), kept);
  const Labels batch = without(without(a.labels, rows), summed);
  const Labels labels = joined(batch, rows, columns);
  if (summed.empty()) {
    return {multiply(a.ordered(labels), b.ordered(labels)), labels};
  }
  if (count(columns) > std::max(count(rows), 1)) {
    return contract(b, a, kept);
  }
  const int first = count(batch);
  const Array left =
      merged(a.ordered(joined(batch, rows, summed)), first + count(rows), count(summed));
  const Array right = merged(b.ordered(joined(batch, summed, columns)), first, count(summed));
  const Array factor = conform(right, first, left.shape(-1), [] { return "einsum"; });
  if (rows.empty() && columns.empty() && first > 0) {  // This fuses, where `matmul` would not.
    return {astype(sum(left * factor, Axes{-1}), left.dtype()), labels};
  }
  // All the leading axes of the left factor can share one matrix.
  const bool merges_rows = first > 0 || rows.empty();
  Array product = matmul(merges_rows ? merged(left, first, count(rows)) : left,
                         merged(factor, first + 1, count(columns)));
  product = regroup(product, product.rank() - 1, 1, sizes_of(right, first + 1, count(columns)));
  return {merges_rows ? regroup(product, first, 1, sizes_of(left, first, count(rows))) : product,
          labels};
}

}  // namespace pullback::detail
