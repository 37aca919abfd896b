// Errors. A message gives the operation, the rule, the values and the remedy; the engine adds the
// user's line.
#pragma once

#include <cstdint>
#include <exception>
#include <string>

#include "pullback/core/source_line.h"
#include "pullback/core/text.h"

namespace pullback {

enum class ErrorKind : std::uint8_t {
  value,
  type,
  shape,
  index,
  trace,
  dense,
  linalg,
  solve,
  root,
  floating_point,
  memory,
  host,
};

class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message);

  [[nodiscard]] const char* what() const noexcept override { return message_.c_str(); }
  [[nodiscard]] ErrorKind kind() const { return kind_; }

  // Appends "Called at model.py:41." unless the error has a line already.
  void locate(SourceLine where);

 private:
  ErrorKind kind_;
  bool located_ = false;
  std::string message_;
};

template <ErrorKind Kind>
class ErrorOf : public Error {
 public:
  // The parts are joined by `text`.
  template <class... Parts>
  explicit ErrorOf(const Parts&... parts) : Error(Kind, text(parts...)) {}
};

using ValueError = ErrorOf<ErrorKind::value>;
using TypeError = ErrorOf<ErrorKind::type>;
using ShapeError = ErrorOf<ErrorKind::shape>;
using IndexError = ErrorOf<ErrorKind::index>;
using TraceError = ErrorOf<ErrorKind::trace>;
using DenseError = ErrorOf<ErrorKind::dense>;
using LinAlgError = ErrorOf<ErrorKind::linalg>;
using SolveError = ErrorOf<ErrorKind::solve>;
using RootError = ErrorOf<ErrorKind::root>;
using FloatingPointError = ErrorOf<ErrorKind::floating_point>;
using MemoryError = ErrorOf<ErrorKind::memory>;
using HostError = ErrorOf<ErrorKind::host>;  // BLAS or the compiler is missing or has failed.

namespace detail {

// Throws the class above that goes with `kind`.
[[noreturn]] void throw_error(ErrorKind kind, const std::string& message);

}  // namespace detail
}  // namespace pullback
