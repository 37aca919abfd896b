// A seam, as those of `host.h` are.
#pragma once

#include <exception>

namespace pullback::detail::host {

// Whether it asks the program to stop, as Ctrl-C does, and so must never be ignored.
bool is_interrupt(const std::exception& error);

}  // namespace pullback::detail::host
