// What the language that hosts the engine provides. The C++ library and the Python module each
// link their own definitions.
#pragma once

#include "pullback/core/source_line.h"

namespace pullback::detail::host {

// The user's line that this thread is running, if the host can tell.
SourceLine caller_line();

// Throws if the user has asked to stop. Any thread may call it, and it is cheap enough to call
// every few microseconds. Long loops do.
void poll_interrupt();

// Lets the host's other threads run during the scope. Scopes may nest, on any thread.
class Unlocked {
 public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked();

 private:
  void* state_ = nullptr;
};

}  // namespace pullback::detail::host
