// LLVM instructions, as they are added to one place in a function.
#pragma once

#include <string>

#include "pullback/codegen/ir_text.h"

namespace pullback::detail {

// Ends a branch whose first side is seldom taken.
inline constexpr std::string_view unlikely = R"(!prof !{!"branch_weights", i32 1, i32 100000})";

class Code {
 public:
  // Names are `prefix` and a count of `names`. Both are shared with the function's other code.
  Code(const std::string& prefix, int& names) : prefix_(&prefix), names_(&names) {}

  [[nodiscard]] std::string fresh_name() const;
  void line(std::string_view pattern, std::initializer_list<ir::Field> fields = {});
  // Writes `%name = pattern`, and returns the new name.
  std::string define(std::string_view pattern, std::initializer_list<ir::Field> fields);

  // A step that is one instruction.
  std::string apply(const ScalarProgram::Step& step, DType operands, int lanes,
                    const std::array<std::string, 3>& values);
  std::string load(const std::string& address, DType dtype, int lanes);
  void store(const std::string& address, std::string value, DType dtype, int lanes);
  // Tells a sanitizer of an access, which `load` and `store` do themselves.
  void report(ir::Access access, const std::string& address, DType dtype, int lanes);
  std::string splat(const std::string& value, DType dtype, int lanes);
  std::string extract(const std::string& pack, DType dtype, int lanes, int lane);
  std::string insert(const std::string& pack, const std::string& value, DType dtype, int lanes,
                     int lane);
  std::string any_lane(const std::string& mask, int lanes);
  // `usual`, but the result of `call` in the `rare` lanes. It is made only if there are some.
  std::string replace_rare(const std::string& usual, const std::string& rare,
                           const std::string& call, DType dtype, int lanes);

  std::string lines;

 private:
  static constexpr int stores_between_fences = 32;

  const std::string* prefix_;
  int* names_;
  int stores_ = 0;
};

}  // namespace pullback::detail
