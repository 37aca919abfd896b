#include "pullback/codegen/ir_text.h"

#include <algorithm>
#include <array>

#include "pullback/core/sanitizers.h"
#include "pullback/core/text.h"

namespace pullback::detail::ir {
namespace {

std::string vector_of(std::string_view element, int lanes) {
  return lanes == 1 ? std::string(element) : text("<", lanes, " x ", element, ">");
}

// LLVM writes a constant of either floating type as the bits of a double.
std::string hexadecimal(std::uint64_t bits) {
  std::string digits = "0x";
  for (int shift = 60; shift >= 0; shift -= 4) {
    digits += "0123456789ABCDEF"[bits >> shift & 15U];
  }
  return digits;
}

std::string_view conversion(DType from, DType to) {
  const bool widens = size_of(to) > size_of(from);
  if (from == DType::boolean) {
    return is_floating(to) ? "uitofp $T $a to $R" : "zext $T $a to $R";
  }
  if (is_floating(from) != is_floating(to)) {
    return is_floating(to) ? "sitofp $T $a to $R" : "call $R @llvm.fptosi.sat($T $a)";
  }
  if (is_floating(to)) {
    return widens ? "fpext $T $a to $R" : "fptrunc $T $a to $R";
  }
  return widens ? "sext $T $a to $R" : "trunc $T $a to $R";
}

// No instruction has a fast-math or contract flag, so each rounds as IEEE 754 says.
// clang-format off
std::string_view floating_instruction(Primitive primitive) {
  switch (primitive) {
    case Primitive::add:        return "fadd $T $a, $b";
    case Primitive::subtract:   return "fsub $T $a, $b";
    case Primitive::multiply:   return "fmul $T $a, $b";
    case Primitive::divide:     return "fdiv $T $a, $b";
    case Primitive::negate:     return "fneg $T $a";
    case Primitive::abs:        return "call $T @llvm.fabs($T $a)";
    case Primitive::sqrt:       return "call $T @llvm.sqrt($T $a)";
    case Primitive::floor:      return "call $T @llvm.floor($T $a)";
    case Primitive::ceil:       return "call $T @llvm.ceil($T $a)";
    case Primitive::trunc:      return "call $T @llvm.trunc($T $a)";
    case Primitive::rint:       return "call $T @llvm.rint($T $a)";
    case Primitive::fma:        return "call $T @llvm.fma($T $a, $T $b, $T $c)";
    case Primitive::copysign:   return "call $T @llvm.copysign($T $a, $T $b)";
    case Primitive::less:       return "fcmp olt $T $a, $b";
    case Primitive::less_equal: return "fcmp ole $T $a, $b";
    case Primitive::equal:      return "fcmp oeq $T $a, $b";
    default:                    return "fcmp une $T $a, $b";
  }
}

std::string_view integer_instruction(Primitive primitive, bool is_signed) {
  switch (primitive) {
    case Primitive::add:         return "add $T $a, $b";
    case Primitive::subtract:    return "sub $T $a, $b";
    case Primitive::multiply:    return "mul $T $a, $b";
    case Primitive::divide:      return "sdiv $T $a, $b";
    case Primitive::fmod:        return "srem $T $a, $b";
    case Primitive::negate:      return "sub $T zeroinitializer, $a";
    case Primitive::abs:         return "call $T @llvm.abs($T $a, i1 false)";
    case Primitive::bit_and:     return "and $T $a, $b";
    case Primitive::bit_or:      return "or $T $a, $b";
    case Primitive::bit_xor:     return "xor $T $a, $b";
    case Primitive::bit_not:     return "xor $T $a, $1";
    case Primitive::shift_left:  return "shl $T $a, $b";
    case Primitive::shift_right: return "ashr $T $a, $b";
    case Primitive::less:        return is_signed ? "icmp slt $T $a, $b" : "icmp ult $T $a, $b";
    case Primitive::less_equal:  return is_signed ? "icmp sle $T $a, $b" : "icmp ule $T $a, $b";
    case Primitive::equal:       return "icmp eq $T $a, $b";
    default:                     return "icmp ne $T $a, $b";
  }
}
// clang-format on

}  // namespace

void append(std::string& out, std::string_view pattern, std::initializer_list<Field> fields) {
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == '$') {
      out += std::ranges::find(fields, pattern[++at], &Field::letter)->text;
    } else {
      out += pattern[at];
    }
  }
  out += '\n';
}

std::string type(DType dtype, int lanes) {
  constexpr std::array names{"i1", "i32", "i64", "float", "double"};
  return vector_of(names[static_cast<std::size_t>(dtype)], lanes);
}

std::string stored_type(DType dtype, int lanes) {
  return dtype == DType::boolean ? vector_of("i8", lanes) : type(dtype, lanes);
}

std::string constant(const ScalarProgram::Step& literal, int lanes) {
  const std::string number = is_floating(literal.dtype)
                                 ? hexadecimal(literal.bits)
                                 : std::to_string(static_cast<std::int64_t>(literal.bits));
  return lanes == 1 ? number : text("splat (", type(literal.dtype, 1), " ", number, ")");
}

std::string counting(DType dtype, int first, int lanes) {
  std::string listed;
  for (int lane = 0; lane < lanes; ++lane) {
    listed += text(lane == 0 ? "<" : ", ", type(dtype, 1), " ", first + lane);
  }
  return listed + ">";
}

std::string_view instruction(Primitive primitive, DType operands, DType result) {
  switch (primitive) {
    case Primitive::select:
      return "select $M $a, $T $b, $T $c";
    case Primitive::bitcast:
      return "bitcast $T $a to $R";
    case Primitive::convert:
      return conversion(operands, result);
    default:
      return is_floating(operands) ? floating_instruction(primitive)
                                   : integer_instruction(primitive, is_integer(operands));
  }
}

std::string_view sanitizer_hook(Access access) {
  if (sanitizer == Sanitizer::address) {
    return access == Access::load ? "@__asan_loadN" : "@__asan_storeN";
  }
  if (sanitizer == Sanitizer::thread) {
    return access == Access::load ? "@__tsan_read_range" : "@__tsan_write_range";
  }
  return {};
}

}  // namespace pullback::detail::ir
