// Printing from traced code.
#pragma once

#include <functional>
#include <string>

#include "pullback/graph/array.h"

namespace pullback {
namespace debug {

// Writes a line to `std::cout` each time the program passes this point, in order: under `jit` when
// it runs, and under `vmap` once for each member. Work that a derivative repeats does not print.
//
// Each "{}" in `format` becomes the next of `values`, and "{{" and "}}" a brace. A field such as
// "{:8.3f}" formats each element as `printf` would, with one of the types e, f and g.
// The function of a solve or a root cannot print, and raises TraceError.
void print(const std::string& format, const Arrays& values = {});

}  // namespace debug

namespace detail {

// The same, with the host's own way to write the line. Any thread may call `write`.
void print_by(std::function<void(const Arrays&)> write, const Arrays& values);

}  // namespace detail
}  // namespace pullback
