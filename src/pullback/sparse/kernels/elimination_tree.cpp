#include "pullback/sparse/kernels/elimination_tree.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pullback::sparse::detail {
namespace {

// Liu (1986): an entry (i, j) with j < i puts j's tree so far under i.
Numbers parents_in(const Pattern& pattern, const Numbers& order) {
  const Numbers places = inverted(order);
  Numbers parents(order.size(), -1);
  Numbers shortcuts(order.size(), -1);
  for (Index i = 0; i < std::ssize(order); ++i) {
    for (const Index column : pattern.row(order[i])) {
      for (Index node = places[column]; node >= 0 && node < i;) {
        const Index next = std::exchange(shortcuts[node], i);
        parents[node] = next < 0 ? i : parents[node];
        node = next;
      }
    }
  }
  return parents;
}

// Gilbert, Ng and Peyton (1994). Row i of the factor is a subtree, so it is counted by +1 at each
// of its leaves and -1 where two of those meet, summed up the tree. That takes no time for the
// fill.
Numbers count_below(const Pattern& pattern, const Numbers& order, const Numbers& parents) {
  const Index size = std::ssize(order);
  const Numbers places = inverted(order);
  Numbers lowest(size);  // Of its descendants.
  std::iota(lowest.begin(), lowest.end(), 0);
  Numbers tops = lowest;
  Numbers last_leaves(size, -1);
  Numbers counts(size);
  const auto top_of = [&](Index node) {
    for (; tops[node] != node; node = tops[node]) {
      tops[node] = tops[tops[node]];
    }
    return node;
  };
  for (Index j = 0; j < size; ++j) {
    counts[j] += lowest[j] == j ? 1 : 0;
    for (const Index row : pattern.row(order[j])) {
      if (places[row] <= j) {
        continue;
      }
      // Where the last one lies under j, they meet at j and the two terms cancel.
      ++counts[j];
      if (const Index last = std::exchange(last_leaves[places[row]], j); last >= 0) {
        --counts[top_of(last)];
      }
    }
    if (const Index parent = parents[j]; parent >= 0) {
      --counts[parent];
      lowest[parent] = std::min(lowest[parent], lowest[j]);
      tops[j] = parent;
    }
  }
  for (Index j = 0; j < size; ++j) {
    if (parents[j] >= 0) {
      counts[parents[j]] += counts[j];
    }
    --counts[j];
  }
  return counts;
}

}  // namespace

Numbers postorder(const Numbers& parents, std::vector<double> weights) {
  const Index size = std::ssize(parents);
  Numbers counts(size, 1);
  for (Index node = 0; node < size; ++node) {
    if (parents[node] >= 0) {
      weights[parents[node]] += weights[node];
      counts[parents[node]] += counts[node];
    }
  }
  // A parent outweighs its children, so it has its run before they ask for theirs.
  Numbers by_weight(size);
  std::iota(by_weight.rbegin(), by_weight.rend(), 0);
  std::ranges::stable_sort(by_weight, [&](Index a, Index b) { return weights[a] > weights[b]; });
  Numbers next(size);
  Numbers order(size);
  Index next_root = 0;
  for (const Index node : by_weight) {
    Index& free = parents[node] < 0 ? next_root : next[parents[node]];
    next[node] = free;
    free += counts[node];
    order[free - 1] = node;
  }
  return order;
}

EliminationTree::EliminationTree(const Pattern& symmetric) {
  const Numbers first = minimum_degree_order(symmetric);
  const Numbers tree = parents_in(symmetric, first);
  const Numbers visits = postorder(tree, std::vector(tree.size(), 1.0));
  const Numbers places = inverted(visits);
  for (const Index node : visits) {
    order.push_back(first[node]);
    parents.push_back(tree[node] < 0 ? -1 : places[tree[node]]);
  }
  below = count_below(symmetric, order, parents);
}

}  // namespace pullback::sparse::detail
