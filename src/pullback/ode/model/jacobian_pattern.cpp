#include "pullback/ode/model/jacobian_pattern.h"

#include <algorithm>
#include <utility>

namespace pullback::detail::integration {
namespace {

sparse::detail::Sparsity with_diagonal(sparse::detail::Sparsity sparsity,
                                       const std::vector<Index>& algebraic) {
  const Index size = sparsity.pattern->height;
  std::vector<Index> rows = sparsity.pattern->rows();
  std::vector<Index> columns = sparsity.pattern->columns;
  for (Index i = 0; i < size; ++i) {
    if (!std::ranges::binary_search(algebraic, i)) {
      rows.push_back(i);
      columns.push_back(i);
    }
  }
  sparsity.pattern = sparse::Pattern::of(size, size, rows, columns).pattern;
  return sparsity;
}

}  // namespace

JacobianPattern::JacobianPattern(sparse::detail::Sparsity found,
                                 const std::vector<Index>& algebraic)
    : sparsity(with_diagonal(std::move(found), algebraic)),
      colouring(sparsity),
      plan(sparse::detail::lu_plan(sparsity.pattern)) {
  const sparse::Pattern& whole = pattern();
  std::vector<Index> places(whole.height, -1);
  for (Index place = 0; place < std::ssize(algebraic); ++place) {
    places[algebraic[place]] = place;
  }
  for (Index i = 0; i < whole.height; ++i) {
    diagonal.push_back(places[i] < 0 ? whole.find(i, i) : -1);
  }
  std::vector<Index> starts{0};
  std::vector<Index> columns;
  for (const Index row : algebraic) {
    for (Index entry = whole.starts[row]; entry < whole.starts[row + 1]; ++entry) {
      if (const Index place = places[whole.columns[entry]]; place >= 0) {
        columns.push_back(place);
        constraint_entries.push_back(entry);
      }
    }
    starts.push_back(std::ssize(columns));
  }
  constraints = std::make_shared<sparse::Pattern>(std::ssize(algebraic), std::move(starts),
                                                  std::move(columns));
}

}  // namespace pullback::detail::integration
