// A seam, as those of `host.h` are.
#pragma once

#include <exception>
#include <optional>
#include <string>

namespace pullback::detail::host {

// Whether it asks the program to stop, as Ctrl-C does, and so must never be ignored.
bool is_interrupt(const std::exception& error);

// If it is what the host's own arithmetic raises for numbers that it cannot use, as a callback may,
// its message. Otherwise nothing.
std::optional<std::string> numerical_failure(const std::exception& error);

}  // namespace pullback::detail::host
