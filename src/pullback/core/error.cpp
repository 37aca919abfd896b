#include "pullback/core/error.h"

#include <utility>

namespace pullback {

Error::Error(ErrorKind kind, std::string message) : kind_(kind), message_(std::move(message)) {}

void Error::locate(SourceLine where) {
  if (!located_ && where.known()) {
    message_ += text(" Called at ", where, ".");
    located_ = true;
  }
}

void detail::throw_error(ErrorKind kind, const std::string& message) {
  constexpr int kinds = static_cast<int>(ErrorKind::host);
  [&]<int... Kind>(std::integer_sequence<int, Kind...>) {
    ((kind == ErrorKind{Kind} ? throw ErrorOf<ErrorKind{Kind}>(message) : void()), ...);
  }(std::make_integer_sequence<int, kinds>());
  throw HostError(message);
}

}  // namespace pullback
