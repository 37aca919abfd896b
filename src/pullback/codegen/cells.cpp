#include "pullback/codegen/cells.h"

#include "pullback/codegen/expand.h"

namespace pullback::detail {
namespace {

// LLVM's time for a function grows faster than its length.
constexpr std::int64_t most_inlined_steps = 2000;

}  // namespace

Cells::Cells(const Procedure& procedure) { survey(procedure, false); }

void Cells::survey(const Procedure& procedure, bool in_loop) {
  for (const Action& action : procedure) {
    if (const auto* run = std::get_if<RunNest>(&action)) {
      survey(*run);
      for (const Nest::Write& write : run->nest->writes) {
        if (in_loop) {
          written_in_loops_.insert(run->buffers[write.buffer]);
        }
      }
    } else if (const auto* call = std::get_if<CallRoutine>(&action)) {
      read_freely_.insert(call->reads.begin(), call->reads.end());
      written_freely_.insert(call->writes.begin(), call->writes.end());
    } else if (const auto* repeat = std::get_if<Repeat>(&action)) {
      survey(repeat->body, true);
    } else {
      survey(std::get<Choose>(action).if_true, in_loop);
      survey(std::get<Choose>(action).if_false, in_loop);
    }
  }
}

void Cells::survey(const RunNest& run) {
  const ScalarProgram& program = run.nest->program;
  const std::vector<bool> needed = needed_steps(program, roots_of(*run.nest), false);
  std::int64_t steps = 0;
  for (std::size_t id = 0; id < needed.size(); ++id) {
    steps += !needed[id] ? 0 : is_call(program.steps()[id]) ? steps_of_a_call : 1;
  }
  const bool is_inlined = run.nest->loops.empty() && inlined_steps_ + steps <= most_inlined_steps;
  if (is_inlined) {
    inlined_.insert(&run);
    inlined_steps_ += steps;
  }
  const auto is_cell = [&](std::int32_t offset) {
    return is_inlined && program.steps()[offset].primitive == Primitive::literal;
  };
  for (const ScalarProgram::Step& step : program.steps()) {
    if (step.primitive == Primitive::read && !is_cell(step.operands[0])) {
      read_freely_.insert(run.buffers[step.bits]);
    }
  }
  for (const Nest::Write& write : run.nest->writes) {
    if (!is_cell(write.offset.id)) {
      written_freely_.insert(run.buffers[write.buffer]);
    }
  }
}

bool Cells::is_in_registers(const Address& buffer) const {
  return written_in_loops_.contains(buffer) && !written_freely_.contains(buffer);
}

bool Cells::is_in_memory(const Address& buffer) const {
  return !is_in_registers(buffer) || buffer.base != Address::Base::arena ||
         read_freely_.contains(buffer);
}

std::set<Cell> Cells::written_by(const Procedure& procedure) const {
  std::set<Cell> cells;
  for (const Action& action : procedure) {
    if (const auto* run = std::get_if<RunNest>(&action)) {
      for (const Nest::Write& write : run->nest->writes) {
        if (const Address& buffer = run->buffers[write.buffer]; is_in_registers(buffer)) {
          const auto offset =
              static_cast<std::int64_t>(run->nest->program.steps()[write.offset.id].bits);
          cells.insert({buffer, offset, write.value.dtype()});
        }
      }
    } else if (const auto* repeat = std::get_if<Repeat>(&action)) {
      cells.merge(written_by(repeat->body));
    } else if (const auto* choice = std::get_if<Choose>(&action)) {
      cells.merge(written_by(choice->if_true));
      cells.merge(written_by(choice->if_false));
    }
  }
  return cells;
}

}  // namespace pullback::detail
