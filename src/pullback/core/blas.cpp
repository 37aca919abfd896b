#include "pullback/core/blas.h"

#include <pthread.h>

#include <cstring>
#include <mutex>
#include <string>

#include "pullback/core/error.h"

namespace pullback::detail::blas {
namespace {

// The library's thread count is one setting for the process, so the first thread to enter a
// `OneThread` saves it and the last to leave restores it.
std::mutex setting_mutex;
int threads_inside = 0;
int saved_setting = 1;
void (*set_threads)(int) = nullptr;
thread_local int depth = 0;

void restore_setting() {
  if (saved_setting != 1) {
    set_threads(saved_setting);
  }
}

// A forked child has lost the threads that were inside, and must not wait for them to leave. It
// restores the setting at its next scope, since the library cannot be called during the fork.
bool restore_is_owed = false;

void after_fork_in_child() {
  restore_is_owed = restore_is_owed || threads_inside > 0;
  threads_inside = depth > 0 ? 1 : 0;
  setting_mutex.unlock();
}

[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { setting_mutex.lock(); }, [] { setting_mutex.unlock(); }, after_fork_in_child);

}  // namespace

OneThread::OneThread() {
  if (depth == 0) {
    const host::Blas& library = host::blas();
    const std::scoped_lock lock(setting_mutex);
    if (library.set_threads != nullptr) {
      set_threads = library.set_threads;
      if (threads_inside == 0 && !restore_is_owed) {
        saved_setting = library.get_threads();
      }
      // Every thread says so, because a library built on OpenMP keeps a setting for each.
      if (saved_setting != 1) {
        set_threads(1);
      }
    }
    ++threads_inside;
  }
  ++depth;
}

OneThread::~OneThread() {
  if (--depth == 0) {
    const std::scoped_lock lock(setting_mutex);
    if (--threads_inside == 0) {
      restore_setting();
      restore_is_owed = false;
    }
  }
}

std::int64_t Integers::operator[](std::int64_t index) const {
  if (host::blas().integer_bytes == sizeof(std::int64_t)) {
    return storage[index];
  }
  std::int32_t narrow = 0;
  std::memcpy(&narrow, reinterpret_cast<const char*>(storage) + index * sizeof(narrow),
              sizeof(narrow));
  return narrow;
}

host::Blas::Routine find(char precision, std::string_view name) {
  const std::string full_name = precision + std::string(name);
  const host::Blas::Routine routine = host::blas().find(full_name);
  if (routine == nullptr) {
    throw HostError("The BLAS and LAPACK library has no routine ", full_name, ".");
  }
  return routine;
}

void require_fits(std::int64_t value) {
  if (host::blas().integer_bytes < 8 && value > INT32_MAX) {
    throw ValueError("This problem needs a size of ", value, ", but the BLAS library counts with ",
                     "32-bit integers. Split the problem, or use a 64-bit build of the library.");
  }
}

}  // namespace pullback::detail::blas
