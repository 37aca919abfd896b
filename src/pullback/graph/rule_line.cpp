// Each rule has its own copy of a file's name, and is told by that copy's address. So the millions
// of lines that nodes hold grow no larger.
#include "pullback/graph/rule_line.h"

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <utility>

#include "pullback/core/fork_safe_mutex.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

ForkSafeMutex<struct RuleLines> table_mutex;

struct Table {
  std::map<std::pair<const char*, std::string>, std::string> copies;  // By file and rule.
  std::map<const char*, std::string> rules;                           // By copy.
};

// Never destroyed, since nodes may outlive statics.
Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

const char* copy_for(const char* file, std::string_view operation, bool backward) {
  const std::scoped_lock lock(table_mutex);
  if (table().rules.contains(file)) {
    return file;
  }
  const std::string rule =
      text(backward ? "the backward pass" : "the tangent", " of `", operation, "`");
  const char* copy = table().copies.try_emplace({file, rule}, file).first->second.c_str();
  table().rules.try_emplace(copy, rule);
  return copy;
}

}  // namespace

SourceLine rule_line(SourceLine line, std::string_view operation, bool backward) {
  // Every step of a tape asks. The names of operations are literals.
  struct Answer {
    const char* file = nullptr;
    const char* operation = nullptr;
    const char* copy = nullptr;
  };
  constexpr std::size_t remembered = 251;
  thread_local std::array<std::array<Answer, remembered>, 2> answers;
  if (!line.known()) {
    return line;
  }
  const auto hash = reinterpret_cast<std::uintptr_t>(line.file) +
                    reinterpret_cast<std::uintptr_t>(operation.data());
  Answer& answer = answers[backward ? 1 : 0][hash % remembered];
  if (answer.file != line.file || answer.operation != operation.data()) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): only the address is compared.
    answer = {line.file, operation.data(), copy_for(line.file, operation, backward)};
  }
  return {answer.copy, line.line};
}

std::string rule_at(SourceLine line) {
  const std::scoped_lock lock(table_mutex);
  const auto found = table().rules.find(line.file);
  return found == table().rules.end() ? "" : found->second;
}

}  // namespace pullback::detail
