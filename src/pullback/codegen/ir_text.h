// The spelling of LLVM IR: types, constants and instructions.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "pullback/ir/scalar_program.h"

namespace pullback::detail::ir {

struct Field {
  char letter;
  std::string_view text;
};

// Appends `pattern` and a newline, with each `$x` replaced by the text of the field 'x'.
void append(std::string& out, std::string_view pattern, std::initializer_list<Field> fields = {});

// The type of `lanes` values in a register. One lane is a scalar.
std::string type(DType dtype, int lanes);
// The same in memory, where a bool is a byte.
std::string stored_type(DType dtype, int lanes);

std::string constant(const ScalarProgram::Step& literal, int lanes);

// The constant `first`, `first` + 1, and so on, of several lanes.
std::string counting(DType dtype, int first, int lanes);

// The pattern of a lowered step that is no literal, load or call. `$a`, `$b` and `$c` are its
// operands, `$T` is the type of the last of them, `$R` that of the result, and `$M` a mask's.
// `$1` has every bit set.
std::string_view instruction(Primitive primitive, DType operands, DType result);

// The function `void (ptr, i64 bytes)` that reports an access to the sanitizer, if there is one.
enum class Access : std::uint8_t { load, store };
std::string_view sanitizer_hook(Access access);

}  // namespace pullback::detail::ir
