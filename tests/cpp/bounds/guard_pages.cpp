#include "bounds/guard_pages.h"

#include "pullback/core/sanitizers.h"

const bool pullback::detail::allocates_exactly = true;

namespace pullback::testing {

void guarded(Side side, const std::function<void()>& test) {
  const struct Stop {
    ~Stop() { guarded_side = Side::neither; }
  } stop;
  guarded_side = side;
  test();
}

void guarded(const std::function<void()>& test) {
  guarded(Side::after, test);
  if (detail::sanitizer == detail::Sanitizer::none) {  // A sanitizer sees both sides at once.
    guarded(Side::before, test);
  }
}

std::vector<std::int64_t> either_side_of(const std::vector<std::int64_t>& edges) {
  std::vector<std::int64_t> lengths;
  for (const std::int64_t edge : edges) {
    for (const std::int64_t length : {edge - 1, edge, edge + 1}) {
      if (lengths.empty() || length > lengths.back()) {
        lengths.push_back(length);
      }
    }
  }
  return lengths;
}

}  // namespace pullback::testing
