// The host seam of the C++ library. A C++ program has no interpreter to ask or to lock: it names
// its lines with `AtLine`, and handles its own signals.
#include "pullback/core/host.h"

#include "pullback/core/host_errors.h"

namespace pullback::detail::host {

SourceLine caller_line() { return {}; }

void poll_interrupt() {}

bool is_interrupt(const std::exception& /*error*/) { return false; }

std::optional<std::string> numerical_failure(const std::exception& /*error*/) {
  return std::nullopt;
}

Unlocked::Unlocked() = default;

Unlocked::~Unlocked() { static_cast<void>(state_); }

}  // namespace pullback::detail::host
