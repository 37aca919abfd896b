#include "pullback/compiler/fuse/levels.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace pullback::detail::compiler {

std::vector<int> levels_of(const std::vector<Edge>& edges, const std::vector<bool>& early) {
  constexpr int unbounded = std::numeric_limits<int>::max();
  std::vector<int> levels(early.size());
  for (const auto& [from, to, gap] : edges) {
    levels[to] = std::max(levels[to], levels[from] + gap);
  }
  std::vector<int> latest(early.size(), unbounded);
  auto edge = edges.rbegin();
  for (auto node = std::ssize(early) - 1; node >= 0; --node) {
    levels[node] = early[node] || latest[node] == unbounded ? levels[node] : latest[node];
    for (; edge != edges.rend() && edge->to == node; ++edge) {
      latest[edge->from] = std::min(latest[edge->from], levels[node] - edge->gap);
    }
  }
  return levels;
}

std::vector<int> leaders_of(const std::vector<Edge>& edges, const std::vector<int>& levels) {
  std::vector<int> leaders(levels.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader_of = [&leaders](int item) {
    while (leaders[item] != item) {
      leaders[item] = leaders[leaders[item]];
      item = leaders[item];
    }
    return item;
  };
  for (const auto& [from, to, gap] : edges) {
    if (levels[from] == levels[to]) {
      const int one = leader_of(from);
      const int other = leader_of(to);
      leaders[std::max(one, other)] = std::min(one, other);
    }
  }
  for (int item = 0; item < std::ssize(leaders); ++item) {
    leaders[item] = leader_of(item);
  }
  return leaders;
}

}  // namespace pullback::detail::compiler
