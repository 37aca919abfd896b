#pragma once

#include <pthread.h>

#include <mutex>

namespace pullback::detail {

// A process-wide mutex, one for each `Tag`, that `fork` waits for: a child never inherits it
// locked. Declare it at namespace scope. Its holder must not wait for the host or for another one.
template <class Tag>
class ForkSafeMutex {
 public:
  ForkSafeMutex() noexcept { pthread_atfork(lock, unlock, unlock); }

  static void lock() { mutex.lock(); }
  static void unlock() { mutex.unlock(); }

 private:
  static inline std::mutex mutex;
};

}  // namespace pullback::detail
