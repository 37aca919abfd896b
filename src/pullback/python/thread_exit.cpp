// Keeps daemon threads from unwinding while the interpreter shuts down. From 3.14 on, Python does
// that itself.
#include <Python.h>
#include <dlfcn.h>
#include <pthread.h>

#include <chrono>
#include <memory>
#include <thread>

#include "pullback/python/gil.h"

namespace pullback::python {

void wait_for_exit() {
  while (true) {
    std::this_thread::sleep_for(std::chrono::hours(1));
  }
}

// Destructors that run before any `catch` would touch Python's objects without the GIL. glibc calls
// a cleanup handler of its older kind before it unwinds the first frame, if its record is not on
// the stack.
void guard_thread_at_exit() {
#if defined(__GLIBC__) && PY_VERSION_HEX < 0x030E0000
  thread_local std::unique_ptr<_pthread_cleanup_buffer> record;
  if (record != nullptr) {
    return;
  }
  record = std::make_unique<_pthread_cleanup_buffer>();
  using Push = void (*)(_pthread_cleanup_buffer*, void (*)(void*), void*);
  const auto push = reinterpret_cast<Push>(dlsym(RTLD_DEFAULT, "_pthread_cleanup_push"));
  const auto wait_if_ending = [](void* /*unused*/) {
    if (Py_IsInitialized() == 0) {
      wait_for_exit();
    }
  };
  if (push != nullptr && !is_main_thread()) {
    push(record.get(), wait_if_ending, nullptr);
  }
#endif
}

}  // namespace pullback::python
