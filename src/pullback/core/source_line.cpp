#include "pullback/core/source_line.h"

#include "pullback/core/host.h"
#include "pullback/core/text.h"

namespace pullback {
namespace {

thread_local SourceLine innermost;

}  // namespace

std::string to_text(const SourceLine& where) {
  if (!where.known()) {
    return "an unknown line";
  }
  const std::string_view path = where.file;
  return text(path.substr(path.find_last_of("/\\") + 1), ":", where.line);
}

SourceLine current_line() { return innermost.known() ? innermost : detail::host::caller_line(); }

AtLine::AtLine(SourceLine where) : outer_(innermost) { innermost = where; }
AtLine::~AtLine() { innermost = outer_; }

}  // namespace pullback
