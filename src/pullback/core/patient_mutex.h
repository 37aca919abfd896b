#pragma once

#include <atomic>
#include <cstdint>

namespace pullback::detail {

// A recursive mutex whose holder may take long, or wait for the host. A thread that waits for it
// lets the host's other threads run, and can be interrupted. In a forked child it is free if its
// holder was left behind, so what it guards must be usable, or marked, wherever the holder stopped.
class PatientMutex {
 public:
  void lock();
  void unlock();

 private:
  bool try_lock();

  std::atomic<std::uint64_t> holder_ = 0;
  int depth_ = 0;
};

}  // namespace pullback::detail
