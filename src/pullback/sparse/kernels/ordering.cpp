#include "pullback/sparse/kernels/ordering.h"

#include <Eigen/OrderingMethods>
#include <algorithm>

#include "pullback/core/host.h"

namespace pullback::sparse::detail {

Numbers minimum_degree_order(const Pattern& pattern) {
  if (pattern.height == 0) {
    return {};
  }
  using Graph = Eigen::SparseMatrix<char, Eigen::ColMajor, Index>;
  const std::vector<char> ones(pattern.size(), 1);
  const Graph graph =
      Eigen::Map<const Graph>(pattern.height, pattern.width, pattern.size(), pattern.starts.data(),
                              pattern.columns.data(), ones.data());
  Eigen::AMDOrdering<Index>::PermutationType order;
  Eigen::AMDOrdering<Index>()(graph.selfadjointView<Eigen::Lower>(), order);
  return {order.indices().begin(), order.indices().end()};
}

// Each row without a column looks for a chain of rows that can pass theirs on, as in Duff's MC21.
Numbers match_rows(const Pattern& pattern) {
  Numbers rows(pattern.width, -1);
  Numbers waiting;
  for (Index row = 0; row < pattern.height; ++row) {
    if (pattern.find(row, row) >= 0) {
      rows[row] = row;
    } else {
      waiting.push_back(row);
    }
  }
  struct Link {
    Index row = 0;
    Index entry = 0;  // The one that it would take.
  };
  Numbers seen_by(pattern.width, -1);
  Numbers unsearched = pattern.starts;  // A column that is taken stays so.
  for (const Index start : waiting) {
    pullback::detail::host::poll_interrupt();
    std::vector<Link> chain{{start, pattern.starts[start] - 1}};
    while (!chain.empty()) {
      auto& [row, entry] = chain.back();
      const Index end = pattern.starts[row + 1];
      Index& free = unsearched[row];
      while (free < end && rows[pattern.columns[free]] >= 0) {
        ++free;
      }
      if (free < end) {
        entry = free;
        break;
      }
      for (++entry; entry < end && seen_by[pattern.columns[entry]] == start;) {
        ++entry;
      }
      if (entry == end) {
        chain.pop_back();
        continue;
      }
      seen_by[pattern.columns[entry]] = start;
      const Index holder = rows[pattern.columns[entry]];
      chain.push_back({holder, pattern.starts[holder] - 1});
    }
    if (chain.empty()) {
      break;
    }
    for (const auto& [row, entry] : chain) {
      rows[pattern.columns[entry]] = row;
    }
  }
  return rows;
}

Numbers inverted(const Numbers& order) {
  Numbers places(order.size());
  for (Index place = 0; place < std::ssize(order); ++place) {
    places[order[place]] = place;
  }
  return places;
}

}  // namespace pullback::sparse::detail
