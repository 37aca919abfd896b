#include "pullback/graph/rule_line.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "pullback/core/fork_safe_mutex.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

ForkSafeMutex<struct RuleLines> names_mutex;

// The operations whose rules have run. Number k has the rules 2 k + 1 and, backward, 2 k + 2.
// Never destroyed, since nodes may outlive statics.
std::vector<std::string>& names() {
  static auto* const instance = new std::vector<std::string>;
  return *instance;
}

int number_of(std::string_view operation) {
  // Every step of a tape asks, so each thread keeps its answers.
  thread_local std::unordered_map<std::string_view, int> known;
  const auto [entry, is_new] = known.try_emplace(operation);
  if (is_new) {
    const std::scoped_lock lock(names_mutex);
    entry->second = static_cast<int>(std::ranges::find(names(), operation) - names().begin());
    if (entry->second == std::ssize(names())) {
      names().emplace_back(operation);
    }
  }
  return entry->second;
}

}  // namespace

SourceLine rule_line(SourceLine line, std::string_view operation, bool backward) {
  if (line.known() && line.rule == 0) {
    line.rule = 2 * number_of(operation) + (backward ? 2 : 1);
  }
  return line;
}

std::string rule_at(SourceLine line) {
  if (line.rule == 0) {
    return {};
  }
  const std::scoped_lock lock(names_mutex);
  return text(line.rule % 2 == 0 ? "the backward pass" : "the tangent", " of `",
              names()[(line.rule - 1) / 2], "`");
}

}  // namespace pullback::detail
