#include "pullback/compiler/fuse/levels.h"

#include <algorithm>
#include <limits>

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

}  // namespace pullback::detail::compiler
