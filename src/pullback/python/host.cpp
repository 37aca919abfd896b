// The host seam of the Python module: the GIL and Ctrl-C. The user's line is in caller_line.cpp.
#include "pullback/core/host.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <ctime>

#include "pullback/core/host_errors.h"
#include "pullback/core/thread_pool.h"
#include "pullback/python/bindings.h"
#include "pullback/python/gil.h"

namespace pullback::python {
namespace {

// Taking the GIL from a busy Python thread costs its switch interval, 5 ms.
constexpr std::chrono::milliseconds signal_interval(100);

// Python runs signal handlers on its main thread alone. In a child, that is the one that forked.
std::atomic<unsigned long> main_thread = 0;

const Bindings finds_main_thread([](nb::module_&) {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
});

// The exact clock took 4% of a small solve.
std::chrono::nanoseconds rough_time() {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
#else
  return std::chrono::steady_clock::now().time_since_epoch();
#endif
}

bool is_time_to_check_signals() {
  if (!is_main_thread()) {
    return false;
  }
  static std::chrono::nanoseconds next_check;
  const auto now = rough_time();
  if (now < next_check) {
    return false;
  }
  next_check = now + signal_interval;
  return true;
}

}  // namespace

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }

// PyGILState_Check says yes to every thread once a subinterpreter has existed, and after shutdown.
bool holds_gil() {
#if PY_VERSION_HEX >= 0x030D0000
  const PyThreadState* running = PyThreadState_GetUnchecked();
#else
  const PyThreadState* running = _PyThreadState_UncheckedGet();
#endif
  return running != nullptr && running == PyGILState_GetThisThreadState();
}

void with_gil(FunctionRef<void()> body) {
  if (Py_IsInitialized() == 0 && !holds_gil()) {
    wait_for_exit();
  }
  guard_thread_at_exit();
  PyGILState_STATE state{};
  try {
    state = PyGILState_Ensure();
    body();
  } catch (...) {
    if (std::current_exception() == nullptr) {  // Not an exception of C++, so the thread's end.
      wait_for_exit();
    }
    PyGILState_Release(state);
    throw;
  }
  PyGILState_Release(state);
}

}  // namespace pullback::python

namespace pullback::detail::host {

void poll_interrupt() {
  stop_if_cancelled();
  if (!python::is_time_to_check_signals()) {
    return;
  }
  const nanobind::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) {
    const std::exception_ptr raised = std::make_exception_ptr(nanobind::python_error());
    cancel_tasks(raised);
    std::rethrow_exception(raised);
  }
}

bool is_interrupt(const std::exception& error) {
  const auto* raised = dynamic_cast<const nanobind::python_error*>(&error);
  return raised != nullptr && !raised->matches(PyExc_Exception);
}

std::optional<std::string> numerical_failure(const std::exception& error) {
  std::optional<std::string> message;
  if (const auto* raised = dynamic_cast<const nanobind::python_error*>(&error)) {
    python::with_gil([&] {
      const nanobind::object of_linalg =
          nanobind::module_::import_("numpy.linalg").attr("LinAlgError");
      if (raised->matches(PyExc_ArithmeticError) || raised->matches(of_linalg)) {
        message = nanobind::repr(raised->value()).c_str();
      }
    });
  }
  return message;
}

Unlocked::Unlocked() : state_(python::holds_gil() ? PyEval_SaveThread() : nullptr) {}

Unlocked::~Unlocked() {
  if (state_ == nullptr) {
    return;
  }
  try {
    PyEval_RestoreThread(static_cast<PyThreadState*>(state_));
  } catch (...) {
    python::wait_for_exit();
  }
}

}  // namespace pullback::detail::host
