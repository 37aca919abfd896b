// What a derivative rule applies carries the line of the operation that it differentiates. Such a
// line can also tell which operation that was, wherever a graph has taken it since.
#pragma once

#include <string>
#include <string_view>

#include "pullback/core/source_line.h"

namespace pullback::detail {

// Prints as `line` does. A line that belongs to a rule already stays as it is. The name of
// the `operation` must be a literal.
SourceLine rule_line(SourceLine line, std::string_view operation, bool backward);

// "the backward pass of `sqrt`", or nothing for a line that `rule_line` did not make.
std::string rule_at(SourceLine line);

}  // namespace pullback::detail
