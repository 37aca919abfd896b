// The order in which a lowered program runs: what is hoisted, and what each LLVM function holds.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pullback/codegen/expand.h"

namespace pullback::detail {

// Steps and stores for one function of a program that is too long for one.
struct Part {
  std::span<const std::int32_t> steps;
  std::span<const ScalarProgram::Store> stores;
  bool hoisted = false;
};

// Literals and loads are not scheduled, since a function makes them where it first needs them. A
// load that is stored is the exception: it must precede every store.
class Schedule {
 public:
  Schedule(const ScalarProgram& lowered, Callee callee);
  Schedule(const Schedule&) = delete;  // Parts point into it.
  Schedule& operator=(const Schedule&) = delete;
  ~Schedule() = default;

  [[nodiscard]] const ScalarProgram& program() const { return program_; }
  [[nodiscard]] Callee callee() const { return callee_; }

  // The steps that depend on no varying port, and the others.
  [[nodiscard]] const std::vector<std::int32_t>& hoisted() const { return hoisted_; }
  [[nodiscard]] const std::vector<std::int32_t>& looped() const { return looped_; }
  // The loads from uniform ports that the loop reads.
  [[nodiscard]] const std::vector<std::int32_t>& uniform_loads() const { return uniform_loads_; }

  // Empty if one function holds the whole program.
  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  // Where in the frame a value passes from one part to others, or -1. The state of a loop lies in
  // the slots of its passes.
  [[nodiscard]] std::int32_t slot(std::int32_t id) const { return slots_[id]; }
  [[nodiscard]] std::int32_t slot_count() const { return slot_count_; }

  // Whether a step is select(rare, a call of the C library, otherwise). It makes the call itself,
  // and only if some lane needs it.
  [[nodiscard]] bool is_fallback(const ScalarProgram::Step& step) const;

 private:
  // The steps whose values a step reads, or -1.
  [[nodiscard]] std::array<std::int32_t, 4> reads(std::int32_t id) const;
  [[nodiscard]] std::vector<bool> find_varying() const;
  void order();
  void assign_loop_slots();
  void split();
  void assign_slots();

  const ScalarProgram& program_;
  Callee callee_;
  std::vector<std::int32_t> hoisted_;
  std::vector<std::int32_t> looped_;
  std::vector<std::int32_t> uniform_loads_;
  std::vector<Part> parts_;
  std::vector<std::int32_t> slots_;
  std::int32_t slot_count_ = 0;
};

}  // namespace pullback::detail
