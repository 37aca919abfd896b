// Writes the body of one LLVM function.
#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "pullback/codegen/ir_text.h"
#include "pullback/codegen/split.h"

namespace pullback::detail {

// A maths function of one dtype, for all lanes at once, that a module must define.
struct Routine {
  Callee callee = Callee::module;
  Primitive function = Primitive::exp;
  DType dtype = DType::float64;
  int arity = 1;

  [[nodiscard]] std::string symbol() const;
  auto operator<=>(const Routine&) const = default;
};

// What a module must define for a kernel.
struct Needs {
  std::set<Routine> routines;
  std::vector<const ScalarProgram*> loops;  // The bodies of @loop0, @loop1 and so on.
};

// The function supplies `%ports`, `%pack` before any varying port is touched, and `%frame` if the
// schedule has slots. Its first block is `entry`.
class FunctionWriter {
 public:
  // What the body calls is added to `needs`.
  FunctionWriter(const Schedule& schedule, int lanes, Needs& needs)
      : schedule_(schedule), lanes_(lanes), needs_(needs) {}

  void write(std::span<const std::int32_t> steps);
  void write(std::span<const ScalarProgram::Store> stores);
  void line(std::string_view pattern, std::initializer_list<ir::Field> fields = {});
  void begin_block(std::string label);

  // A step's value. One that this function has not computed is fetched here, once.
  std::string value(std::int32_t id);
  // A port's first element, likewise.
  std::string port_start(std::int32_t port);
  // Makes a step's value a parameter of the function.
  void bind(std::int32_t id, std::string name) { values_[id] = std::move(name); }

  [[nodiscard]] const std::string& block() const { return block_; }
  [[nodiscard]] const std::string& body() const { return body_; }

 private:
  using Step = ScalarProgram::Step;

  [[nodiscard]] const Step& step(std::int32_t id) const { return schedule_.program().steps()[id]; }
  // Writes `%n = pattern`, and returns the new name.
  std::string define(std::string_view pattern, std::initializer_list<ir::Field> fields);

  std::string compute(std::int32_t id);
  std::string call_text(const Step& call);
  std::string fallback(const Step& select);
  std::string call_loop(std::int32_t id);
  [[nodiscard]] std::int32_t first_pass(std::int32_t iterate) const;

  std::string element_address(std::int32_t port, std::int32_t element);
  std::string slot_address(std::int32_t id);
  void report(ir::Access access, const std::string& address, DType dtype, int lanes);
  std::string load(const std::string& address, DType dtype, int lanes);
  std::string load_element(const Step& element);
  void store(const std::string& address, std::int32_t id);

  const Schedule& schedule_;
  int lanes_;
  Needs& needs_;
  std::string body_;
  std::string block_ = "entry";
  int names_ = 0;
  std::unordered_map<std::int32_t, std::string> values_;
  std::unordered_map<std::int32_t, std::string> port_starts_;
  std::unordered_map<std::int32_t, std::string> pack_starts_;
};

}  // namespace pullback::detail
