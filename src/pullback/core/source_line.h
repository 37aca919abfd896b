// Where in the user's program an operation was called.
#pragma once

#include <string>

namespace pullback {

struct SourceLine {
  const char* file = nullptr;  // Lives as long as the process.
  int line = 0;
  // Which derivative rule is at work on the line's operation, or zero. See `graph/rule_line.h`.
  int rule = 0;

  [[nodiscard]] bool known() const { return file != nullptr; }
};

// "model.py:41".
std::string to_text(const SourceLine& where);

// The innermost `AtLine` of this thread, or else the line that the host language is running.
SourceLine current_line();

// Attributes what this thread does during the scope to one line. Rules run inside one, so that a
// derivative carries the line of its operation. In C++, `AtLine here;` names the declaring line.
class AtLine {
 public:
  explicit AtLine(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : AtLine(SourceLine{file, line}) {}
  // An unknown line hands the choice back to the host language.
  explicit AtLine(SourceLine where);
  AtLine(const AtLine&) = delete;
  AtLine& operator=(const AtLine&) = delete;
  ~AtLine();

 private:
  SourceLine outer_;
};

}  // namespace pullback
