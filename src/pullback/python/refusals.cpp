// nanobind tells a caster neither its function nor its parameter, and has no hook for a call that
// fits no signature. So each function's vectorcall slot, which is CPython's own protocol, gets a
// wrapper that looks at the error if there is one.
#include "pullback/python/refusals.h"

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "pullback/core/float_mode.h"

namespace pullback::python {
namespace {

namespace nb = nanobind;

// Its class in `pullback._errors`.
const char* class_name(ErrorKind kind) {
  constexpr const char* names[] = {"InvalidValueError", "InvalidTypeError", "ShapeError",
                                   "IndexError",        "TraceError",       "DenseError",
                                   "LinAlgError",       "SolveError",       "RootError",
                                   "NaNError",          "AllocationError",  "HostError"};
  static_assert(std::size(names) == static_cast<std::size_t>(ErrorKind::host) + 1);
  return names[static_cast<int>(kind)];
}

nb::object helper(const char* name) {
  return nb::module_::import_("pullback._refusals").attr(name);
}

void explain(nb::handle function, PyObject* const* args, std::size_t count, nb::handle keywords) {
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0 &&
      PyErr_ExceptionMatches(PyExc_ValueError) == 0) {
    return;
  }
  nb::python_error error;
  try {
    const nb::tuple names = keywords.is_valid() ? nb::borrow<nb::tuple>(keywords) : nb::tuple();
    nb::list values;
    for (std::size_t i = 0; i < count + names.size(); ++i) {
      values.append(nb::handle(args[i]));
    }
    const nb::object better = helper("explained")(error.value(), function, values, names);
    if (!better.is_none()) {
      PyErr_SetObject(better.type().ptr(), better.ptr());
      return;
    }
  } catch (nb::python_error& second) {
    if (!second.matches(PyExc_Exception)) {
      second.restore();  // An interrupt stays one.
      return;
    }
  }
  error.restore();
}

// nanobind has a few dispatchers, for calls of different kinds. Each has a wrapper of its own, so
// that a call looks nothing up.
constexpr std::size_t most_dispatchers = 16;
std::array<vectorcallfunc, most_dispatchers> dispatchers;

template <std::size_t K>
PyObject* call(PyObject* function, PyObject* const* args, std::size_t flags, PyObject* keywords) {
  if (PyErr_Occurred() != nullptr) {  // SciPy's `brentq` goes on after a conversion has failed.
    return nullptr;
  }
  const detail::StandardFloatMode float_mode;  // The host's thread may flush subnormals to zero.
  PyObject* result = dispatchers[K](function, args, flags, keywords);
  if (result == nullptr) {
    // Above the count, nanobind has flags of its own, which PyVectorcall_NARGS would leave in.
    explain(function, args, static_cast<std::uint32_t>(flags), keywords);
  }
  return result;
}

constexpr auto wrappers = []<std::size_t... K>(std::index_sequence<K...>) {
  return std::array<vectorcallfunc, sizeof...(K)>{call<K>...};
}(std::make_index_sequence<most_dispatchers>());

void wrap(nb::handle function) {
  auto& slot = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(function.ptr()) +
                                                  Py_TYPE(function.ptr())->tp_vectorcall_offset);
  for (std::size_t k = 0; k < most_dispatchers && slot != wrappers[k]; ++k) {
    if (dispatchers[k] == nullptr || dispatchers[k] == slot) {
      dispatchers[k] = std::exchange(slot, wrappers[k]);
      return;
    }
  }
}

}  // namespace

void set_error(Error error) {
  error.locate(current_line());
  // A message may quote part of a character of the user's text.
  const nb::object decoded =
      nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
  if (decoded.is_valid()) {
    try {
      const nb::object raised = helper("from_engine")(class_name(error.kind()), decoded);
      PyErr_SetObject(raised.type().ptr(), raised.ptr());
    } catch (nb::python_error& second) {  // An interrupt, or no room left on the stack.
      second.restore();
    }
  }
}

void blame(nb::handle object) {
  try {
    try {
      throw;
    } catch (const Error& error) {
      set_error(error);
      throw nb::python_error();
    }
  } catch (const nb::python_error& error) {
    helper("blame")(error.value(), object);
    throw;
  }
}

void explain_refusals(nb::handle owner) {
  for (const nb::handle member : owner.attr("__dict__").attr("values")()) {
    const std::string_view kind = Py_TYPE(member.ptr())->tp_name;
    if (nb::type_check(member)) {
      explain_refusals(member);
    } else if (kind == "nanobind.nb_func" || kind == "nanobind.nb_method") {
      wrap(member);
    }
  }
}

}  // namespace pullback::python
