#include "pullback/core/patient_mutex.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "pullback/core/host.h"

namespace pullback::detail {
namespace {

// Threads are numbered from 1, and no number is used twice.
std::atomic<std::uint64_t> next_number = 1;

std::uint64_t own_number() {
  thread_local const std::uint64_t number = next_number++;
  return number;
}

// Of the threads that were numbered before a fork, the child has only the one that forked.
std::uint64_t first_since_fork = 1;
std::uint64_t survivor = 1;

[[maybe_unused]] const int notes_forks = pthread_atfork(nullptr, nullptr, [] {
  survivor = own_number();
  first_since_fork = next_number;
});

bool exists(std::uint64_t thread) { return thread >= first_since_fork || thread == survivor; }

}  // namespace

bool PatientMutex::try_lock() {
  std::uint64_t holder = holder_;
  if (holder == own_number()) {
    ++depth_;
    return true;
  }
  if (exists(holder) || !holder_.compare_exchange_strong(holder, own_number())) {
    return false;
  }
  depth_ = 1;
  return true;
}

void PatientMutex::lock() {
  if (try_lock()) {
    return;
  }
  constexpr std::chrono::microseconds longest_nap(500);  // Little beside a compile.
  const host::Unlocked unlocked;
  for (std::chrono::microseconds nap(1); !try_lock(); nap = std::min(2 * nap, longest_nap)) {
    host::poll_interrupt();
    std::this_thread::sleep_for(nap);
  }
}

void PatientMutex::unlock() {
  if (--depth_ == 0) {
    holder_ = 0;
  }
}

}  // namespace pullback::detail
