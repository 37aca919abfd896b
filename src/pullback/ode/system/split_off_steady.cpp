#include "pullback/codegen/expand.h"
#include "pullback/compiler/members.h"
#include "pullback/ode/system/frozen_modes.h"
#include "pullback/ode/system/program_tools.h"

namespace pullback::detail::integration {
namespace {

// In additions. Fewer would not pay for comparing the modes at each call, and for a second kernel.
constexpr int least_saving = 128;

// The steady steps that are computed, and that a moving step or a store reads.
std::vector<bool> frontier_of(const ScalarProgram& program, const std::vector<bool>& needed,
                              const std::vector<bool>& is_steady) {
  std::vector<bool> frontier(needed.size());
  const auto read = [&](std::int32_t id) {
    frontier[id] = is_steady[id] && !operands_of(program.steps()[id]).empty();
  };
  for (std::size_t id = 0; id < needed.size(); ++id) {
    for (const std::int32_t operand : operands_of(program.steps()[id])) {
      if (needed[id] && !is_steady[id]) {
        read(operand);
      }
    }
  }
  for (const ScalarProgram::Store& store : program.stores()) {
    read(store.value);
  }
  return frontier;
}

}  // namespace

SplitProgram split_off_steady(const ScalarProgram& program, std::span<const int> steady,
                              int between) {
  if (has_loop(program)) {
    return {};
  }
  const auto& steps = program.steps();
  const std::vector<bool> needed = needed_steps(program);
  const std::vector<bool> is_steady = steady_steps(program, steady);
  const std::vector<bool> frontier = frontier_of(program, needed, is_steady);
  int saving = 0;
  for (std::size_t id = 0; id < steps.size(); ++id) {
    if (needed[id] && is_steady[id] && !operands_of(steps[id]).empty()) {
      saving += weight_of(steps[id]) - (frontier[id] ? 1 : 0);
    }
  }
  if (saving < least_saving) {
    return {};
  }

  SplitProgram split{std::make_unique<ScalarProgram>(), std::make_unique<ScalarProgram>()};
  for (const ScalarProgram::Port& port : program.ports()) {
    split.steady->add_port(port);
    split.moving->add_port(port);
  }
  std::vector<Scalar> in_steady(steps.size());
  std::vector<Scalar> in_moving(steps.size());
  int rows = 0;
  for (std::size_t id = 0; id < steps.size(); ++id) {
    if (needed[id] && is_steady[id]) {
      in_steady[id] = copy_step(*split.steady, steps[id], in_steady);
    }
    if (frontier[id]) {
      split.steady->resize_port(between, rows + 1);
      split.moving->resize_port(between, rows + 1);
      split.steady->store(between, rows, packed(in_steady[id]));
      in_moving[id] = unpacked(split.moving->load(between, rows++), steps[id].dtype);
    } else if (needed[id] && (!is_steady[id] || operands_of(steps[id]).empty())) {
      in_moving[id] = copy_step(*split.moving, steps[id], in_moving);
    }
  }
  for (const auto& [port, element, value] : program.stores()) {
    split.moving->store(port, element, in_moving[value]);
  }
  return split;
}

}  // namespace pullback::detail::integration
