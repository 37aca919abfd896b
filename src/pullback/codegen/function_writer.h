// Writes the body of one LLVM function for a scalar program with ports.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "pullback/codegen/code.h"
#include "pullback/codegen/module.h"
#include "pullback/codegen/split.h"

namespace pullback::detail {

// The function supplies `%ports`, `%pack` before any varying port is touched, and `%frame` if the
// schedule has slots.
class FunctionWriter {
 public:
  FunctionWriter(const Schedule& schedule, int lanes, Module& module)
      : schedule_(schedule), lanes_(lanes), module_(module) {}
  FunctionWriter(const FunctionWriter&) = delete;  // The code points at the counter.
  FunctionWriter& operator=(const FunctionWriter&) = delete;
  ~FunctionWriter() = default;

  void write(std::span<const std::int32_t> steps);
  void write(std::span<const ScalarProgram::Store> stores);

  // A step's value. One that this function has not computed is fetched here, once.
  std::string value(std::int32_t id);
  // A port's first element, likewise.
  std::string port_start(std::int32_t port);
  // Makes a step's value a parameter of the function.
  void bind(std::int32_t id, std::string name) { values_[id] = std::move(name); }

  Code& code() { return code_; }
  [[nodiscard]] std::int64_t frame_bytes() const {
    return std::int64_t{8} * lanes_ * schedule_.slot_count();
  }
  // The most that one of its iterations takes of the heap.
  [[nodiscard]] std::int64_t more_bytes() const { return more_bytes_; }

 private:
  using Step = ScalarProgram::Step;

  [[nodiscard]] const Step& step(std::int32_t id) const { return schedule_.program().steps()[id]; }
  std::string compute(std::int32_t id);
  std::string call_text(const Step& call);
  std::string call_iteration(std::int32_t id);
  [[nodiscard]] std::int32_t first_pass(std::int32_t iterate) const;
  std::string element_address(std::int32_t port, std::int32_t element);
  std::string slot_address(std::int32_t id);
  std::string load_element(const Step& element);

  const Schedule& schedule_;
  int lanes_;
  Module& module_;
  std::string prefix_;
  int names_ = 0;
  Code code_{prefix_, names_};
  std::int64_t more_bytes_ = 0;
  std::unordered_map<std::int32_t, std::string> values_;
  std::unordered_map<std::int32_t, std::string> port_starts_;
  std::unordered_map<std::int32_t, std::string> pack_starts_;
};

}  // namespace pullback::detail
