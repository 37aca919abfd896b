#include "pullback/compiler/emit/program.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pullback/compiler/lower/probe.h"
#include "pullback/core/host.h"
#include "pullback/core/text.h"
#include "pullback/graph/graph_op.h"

namespace pullback::detail::compiler {
namespace {

constexpr double near_bytes = 16 << 10;

// A schedule sees a long extent only to within a factor of four, so that many sizes share one.
double nominal(double length) {
  return length <= largest_literal ? length : 2 * std::pow(4, std::ceil(std::log2(length) / 2) - 1);
}

std::vector<LoopFacts> facts_of(const Group& group, const Storage& storage) {
  std::vector<LoopFacts> facts;
  for (const Extent& extent : group.loops) {
    const std::int64_t least =
        extent.is_fixed() ? std::min(extent.fixed, largest_literal) : row_quantum;
    facts.push_back({nominal(length_of(extent)), least, length_of(extent) <= largest_literal,
                     !extent.is_fixed()});
  }
  if (group.has_rows) {
    const std::int64_t tile = storage.fixed_tile();
    const bool may_be_long = !group.loops[0].is_fixed() && tile >= row_quantum;
    facts[0] = {std::min(facts[0].length, static_cast<double>(tile > 0 ? tile : row_quantum)),
                storage.has_long_tiles() || may_be_long || tile == 0 ? row_quantum : 1, false,
                !storage.has_long_tiles()};
  }
  return facts;
}

Schedule plain_schedule(const Group& group) {
  Schedule schedule{std::vector<int>(group.loops.size()), std::vector(group.loops.size(), 1)};
  std::iota(schedule.order.begin(), schedule.order.end(), 0);
  return schedule;
}

// It is chosen as if all inputs were row-major, so that their strides change no bit.
Schedule schedule_of(const Group& group, const Storage& storage) {
  if (group.loops.empty()) {
    return {};
  }
  const Strides none;
  Frame frame(storage);
  const BuiltNest draft = build_nest(group, plain_schedule(group), {}, {storage, none, frame});
  std::vector<bool> is_far;
  for (const Buffer* buffer : draft.buffers) {
    const int row_dim = storage.home_of(buffer).row_dim;
    const double share = row_dim < 0 ? 1
                                     : static_cast<double>(storage.fixed_tile()) /
                                           length_of(buffer->type.shape[row_dim]);
    is_far.push_back(share * bytes_of(buffer->type) > near_bytes);
  }
  return choose_schedule(*draft.nest, facts_of(group, storage), is_far);
}

class Assembler {
 public:
  Assembler(Program& program, const Setting& setting) : program_(program), setting_(setting) {}

  Procedure assemble(const Block& block) {
    Procedure procedure;
    for (const Group& group : block) {
      host::poll_interrupt();
      add(group, procedure);
    }
    return procedure;
  }

 private:
  void add(const Group& group, Procedure& procedure) {
    const Statement& statement = group.first();
    const auto condition = [&] { return setting_.frame.address_of(statement.operands[0]->buffer); };
    switch (statement.kind) {
      case Statement::Kind::loop: {
        const int cycles =
            setting_.frame.slot_of({SlotContent::Kind::cycles, std::ssize(program_.loops)});
        program_.loops.push_back(&statement);
        procedure.emplace_back(Repeat{condition(), cycles, assemble(group.blocks[0])});
        return;
      }
      case Statement::Kind::branch:
        procedure.emplace_back(
            Choose{condition(), 0, assemble(group.blocks[0]), assemble(group.blocks[1])});
        return;
      case Statement::Kind::product:
      case Statement::Kind::routine:
        program_.routines.emplace_back(group, setting_);
        procedure.emplace_back(program_.routines.back().call(std::ssize(program_.routines) - 1));
        return;
      default:
        add_nest(group, procedure);
    }
  }

  // An open extent may be shorter than a pack, and then there are no lanes.
  void add_nest(const Group& group, Procedure& procedure) {
    Schedule schedule = schedule_of(group, setting_.storage);
    const std::vector<LoopFacts> facts = facts_of(group, setting_.storage);
    const int along = schedule.lanes_along;
    if (along < 0 || !facts[along].is_open || schedule.steps[along] == 1) {
      add_scheduled(group, schedule, procedure);
      return;
    }
    const int slot =
        along == 0 && group.has_rows
            ? row_count_slot
            : setting_.frame.slot_of({SlotContent::Kind::size, group.loops[along].value});
    Choose choice{{Address::Base::frame, slot}, schedule.steps[along], {}, {}};
    add_scheduled(group, schedule, choice.if_true);
    std::ranges::fill(schedule.steps, 1);
    add_scheduled(group, schedule, choice.if_false);
    procedure.emplace_back(std::move(choice));
  }

  void add_scheduled(const Group& group, const Schedule& schedule, Procedure& procedure) {
    BuiltNest built = build_nest(group, schedule, facts_of(group, setting_.storage), setting_);
    for (const Member* member : built.unfinished) {
      add_clearing(*member, group.has_rows, procedure);
    }
    RunNest run{built.nest, {}, std::move(built.slots)};
    for (const Buffer* buffer : built.buffers) {
      run.buffers.push_back(setting_.frame.address_of(buffer));
    }
    procedure.emplace_back(std::move(run));
  }

  void add_clearing(const Member& member, bool has_rows, Procedure& procedure) {
    const Statement& fold = *member.statement;
    const Statement clearing = clearing_statement(fold.target(), fold.sweep.fold);
    const std::vector<AxisUse>& dims = fold.writes[0].dims;
    const auto row_dim =
        has_rows ? std::ranges::find(dims, member.axes[0], &AxisUse::same) - dims.begin() : 0;
    add_nest(find_groups({{&clearing, has_rows ? clearing.writes[0].dims[row_dim].same : -1}})[0],
             procedure);
  }

  Program& program_;
  const Setting& setting_;
};

std::string describe(const Group& group, const Storage& storage) {
  const Statement& statement = group.first();
  switch (statement.kind) {
    case Statement::Kind::loop:
      return "loop:\n" + indented(describe(group.blocks[0], storage));
    case Statement::Kind::branch:
      return text("if true:\n", indented(describe(group.blocks[0], storage)), "if false:\n",
                  indented(describe(group.blocks[1], storage)));
    case Statement::Kind::product:
      return "call: matmul\n";
    case Statement::Kind::routine:
      return text("call: ", statement.op->name(), "\n");
    default:
      break;
  }
  const Schedule schedule = schedule_of(group, storage);
  std::string line = "nest:";
  for (const int variable : schedule.order) {
    const Extent& extent = group.loops[variable];
    const int step = schedule.steps[variable];
    line += variable == 0 && group.has_rows ? " rows"
            : extent.is_fixed()             ? text(" ", extent.fixed)
                                            : text(" %", extent.value);
    line += step == 1
                ? ","
                : text(variable == schedule.lanes_along ? " in lanes of " : " by ", step, ",");
  }
  return text(line, " ", group.members.size(), group.members.size() == 1 ? " step\n" : " steps\n");
}

}  // namespace

Program::Program(const Block& block, const Storage& storage, const Strides& strides,
                 bool plain_products)
    : frame(storage) {
  const Setting setting{storage, strides, frame, plain_products};
  kernel = compile_kernel(Assembler(*this, setting).assemble(block));
}

std::string describe(const Block& block, const Storage& storage) {
  std::string lines;
  for (const Group& group : block) {
    lines += describe(group, storage);
  }
  return lines;
}

}  // namespace pullback::detail::compiler
