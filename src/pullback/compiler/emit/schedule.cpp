// Tries every schedule against a rough count of cycles on a CPU with 32-byte registers.
#include "pullback/compiler/emit/schedule.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "pullback/codegen/expand.h"
#include "pullback/codegen/kernel_cache.h"
#include "pullback/compiler/lower/probe.h"

namespace pullback::detail::compiler {
namespace {

constexpr double register_bytes = 32;
constexpr double step_cycles = 0.4;
constexpr double load_cycles = 0.5;
constexpr double lane_cycles = 1;      // To move one lane of a pack by itself.
constexpr double far_line_cycles = 3;  // For a cache line that the next pass does not use.
constexpr double step_latency = 3;
constexpr double overlapped_cycles = 50;
constexpr double long_chain = 300;
constexpr double fold_latency = 4;
constexpr double lane_fold_cycles = 6;
constexpr double pass_cycles = 0.7;
constexpr double entry_cycles = 4;
constexpr int most_ordered_loops = 4;
constexpr int unrolled_passes = 4;
constexpr double most_total_registers = 10;
// Each lane that moves by itself has its own instructions, and this many take 40 ms to compile.
// Beyond that the shortest code wins, among the schedules that are nearly as fast as the best.
constexpr double most_lane_moves = 256;
constexpr double nearly = 1.2;

struct Access {
  std::vector<Pace> paces;  // By variable.
  Variables moving = 0;
  bool is_far = false;
  const Nest::Write* write = nullptr;
};

class Scheduler {
 public:
  Scheduler(const Nest& draft, const std::vector<LoopFacts>& loops, const std::vector<bool>& is_far)
      : loops_(loops), count_(static_cast<int>(loops.size())) {
    const ScalarProgram& program = draft.program;
    const std::vector<Variables> variables = variables_of(program);
    std::vector<std::vector<Pace>> by_variable;
    by_variable.reserve(count_);
    for (int variable = 0; variable < count_; ++variable) {
      by_variable.push_back(paces(program, variable));
    }
    const auto add_access = [&](int buffer, std::int32_t offset, const Nest::Write* write) {
      Access& access = accesses_.emplace_back(Access{{}, variables[offset], is_far[buffer], write});
      for (const std::vector<Pace>& own : by_variable) {
        access.paces.push_back(own[offset]);
      }
    };
    const std::vector<bool> needed = needed_steps(program, roots_of(draft), true);
    std::vector<double> chains(needed.size());
    for (std::size_t id = 0; id < needed.size(); ++id) {
      const ScalarProgram::Step& step = program.steps()[id];
      if (needed[id] && step.primitive == Primitive::read) {
        add_access(static_cast<int>(step.bits), unguarded_offset(program, step), nullptr);
      } else if (needed[id] && step.dtype != DType::int64) {
        arithmetic_[variables[id]] += step_cycles * weight_of(step);
      }
      for (const std::int32_t operand : step.operands) {
        chains[id] = std::max(chains[id], operand >= 0 ? chains[operand] : 0);
      }
      if (needed[id] && is_floating(step.dtype)) {
        chains[id] += variables[id] != 0 ? step_latency * weight_of(step) : 0;
        longest_chain_ = std::max(longest_chain_, chains[id]);
        item_bytes_ = std::max(item_bytes_, size_of(step.dtype));
        has_calls_ = has_calls_ || is_call(step);
        has_products_ = has_products_ || step.primitive == Primitive::fma;
      }
    }
    item_bytes_ = item_bytes_ == 0 ? 8 : item_bytes_;
    for (const Nest::Write& write : draft.writes) {
      add_access(write.buffer, write.offset.id, &write);
    }
  }

  Schedule choose() {
    try_all();
    if (lane_moves(best_) > most_lane_moves) {
      affordable_cycles_ = nearly * least_cycles_;
      try_all();
    }
    fit_to_cpu();
    return best_;
  }

 private:
  void try_all() {
    Schedule trial{std::vector<int>(count_), std::vector(count_, 1)};
    std::iota(trial.order.begin(), trial.order.end(), 0);
    do {
      for (trial.lanes_along = -1; trial.lanes_along < count_; ++trial.lanes_along) {
        try_widths(trial);
      }
    } while (std::next_permutation(trial.order.end() - std::min(count_, most_ordered_loops),
                                   trial.order.end()));
  }

  // Those in the code, however often it runs.
  [[nodiscard]] double lane_moves(const Schedule& trial) const {
    const int lanes = trial.lanes_along < 0 ? 1 : trial.steps[trial.lanes_along];
    double moves = 0;
    for (const Access& access : accesses_) {
      const Pace pace = lanes > 1 ? access.paces[trial.lanes_along] : Pace();
      if (pace.kind != Pace::Kind::still && !pace.is_unit()) {
        moves += lanes * copies_of(trial, access.moving);
      }
    }
    return moves;
  }

  [[nodiscard]] int lanes_in_register() const {
    return static_cast<int>(register_bytes) / static_cast<int>(item_bytes_);
  }

  void try_widths(Schedule trial) {
    if (trial.lanes_along < 0) {
      consider(trial);
      return;
    }
    for (int lanes = 4;
         lanes <= (longest_chain_ > long_chain && !has_calls_ ? 4 : 2) * lanes_in_register() &&
         lanes <= loops_[trial.lanes_along].least;
         lanes *= 2) {
      trial.steps[trial.lanes_along] = lanes;
      consider(trial);
      for (int variable = 0; variable < count_ && has_products_; ++variable) {
        for (const int passes : {unrolled_passes, unrolled_passes / 2}) {
          if (variable != trial.lanes_along && may_unroll(trial, variable, passes)) {
            trial.steps[variable] = passes;
            consider(trial);
            trial.steps[variable] = 1;
          }
        }
      }
    }
  }

  // Each copy must have totals of its own, and a pass that is covered twice must change nothing.
  [[nodiscard]] bool may_unroll(const Schedule& trial, int variable, int passes) const {
    const LoopFacts& loop = loops_[variable];
    const bool divides = loop.is_literal && std::fmod(loop.length, passes) == 0;
    return loop.least >= passes && !loop.is_open &&
           std::ranges::all_of(accesses_, [&](const Access& access) {
             return access.write == nullptr ||
                    (access.paces[variable].kind != Pace::Kind::irregular &&
                     (access.moving & only_variable(variable)) != 0 &&
                     (divides || access.write->fold == Fold::none ||
                      (access.write->is_whole &&
                       finishes_in_registers(trial, access.moving, loops_))));
           });
  }

  void consider(const Schedule& trial) {
    const double cycles = cycles_of(trial);
    bool is_better = cycles < 0.98 * least_cycles_;
    if (affordable_cycles_ > 0) {
      const double moves = std::max(most_lane_moves, lane_moves(trial));
      const double fewest = std::max(most_lane_moves, lane_moves(best_));
      is_better = cycles <= affordable_cycles_ && (moves == fewest ? is_better : moves < fewest);
    }
    if (is_better) {
      least_cycles_ = cycles;
      best_ = trial;
    }
  }

  [[nodiscard]] double cycles_of(const Schedule& trial) const {
    std::vector<double> passes{1};  // By depth.
    double cycles = 0;
    for (const int variable : trial.order) {
      const double own = std::ceil(loops_[variable].length / trial.steps[variable]);
      cycles += own > 1 ? passes.back() * (entry_cycles + own * pass_cycles) : 0;
      passes.push_back(passes.back() * own);
    }
    const int lanes = trial.lanes_along < 0 ? 1 : trial.steps[trial.lanes_along];
    const double registers = std::max(1, lanes / lanes_in_register());
    double totals = 0;
    double innermost = 0;
    const auto add = [&](Variables moving, double each) {
      const int depth = depth_of(trial, moving);
      (depth == count_ ? innermost : cycles) +=
          each * copies_of(trial, moving) * (depth == count_ ? 1 : passes[depth]);
    };
    for (const auto& [moving, each] : arithmetic_) {
      const bool varies = lanes > 1 && (moving & only_variable(trial.lanes_along)) != 0;
      add(moving, each * (varies ? registers : 1));
    }
    for (const Access& access : accesses_) {
      add(access.moving, cycles_of(trial, access, registers));
      if (access.write != nullptr && access.write->fold != Fold::none &&
          depth_of(trial, access.moving) < count_) {
        totals += registers * copies_of(trial, access.moving);
      }
    }
    innermost += std::max(0.0, totals - most_total_registers) * 2;
    // The CPU overlaps short passes. In a long one only further registers fill the waits of a
    // chain.
    const double waiting = std::max(0.0, longest_chain_ - overlapped_cycles) / 2;
    innermost = std::hypot(innermost, waiting);
    return cycles + passes.back() * std::max(innermost, totals > 0 ? fold_latency : 0);
  }

  [[nodiscard]] double cycles_of(const Schedule& trial, const Access& access,
                                 double registers) const {
    const int lanes = trial.lanes_along < 0 ? 1 : trial.steps[trial.lanes_along];
    const Pace pace = lanes > 1 ? access.paces[trial.lanes_along] : Pace();
    const bool folds = access.write != nullptr && access.write->fold != Fold::none;
    const bool is_whole =
        folds && access.write->is_whole && finishes_in_registers(trial, access.moving, loops_);
    const bool is_apart = pace.kind != Pace::Kind::still && !pace.is_unit();
    double cycles = is_apart         ? lanes * lane_cycles
                    : pace.is_unit() ? registers * load_cycles
                                     : load_cycles;
    cycles *= access.write == nullptr ? 1 : folds && !is_whole ? 3 : 1.5;
    cycles += folds && lanes > 1 && pace.kind == Pace::Kind::still ? lane_fold_cycles : 0;
    const auto jumps = [](const Pace& own) {
      return own.kind > Pace::Kind::literal || std::abs(own.by) > 8;
    };
    if (const int depth = depth_of(trial, access.moving); access.is_far && depth > 0) {
      const int variable = trial.order[depth - 1];
      const double covered = variable == trial.lanes_along && pace.is_unit() ? 0 : 1;
      cycles += jumps(access.paces[variable])
                    ? far_line_cycles * covered * (is_apart && jumps(pace) ? lanes : 1)
                    : 0;
    }
    return cycles;
  }

  [[nodiscard]] int depth_of(const Schedule& trial, Variables moving) const {
    int depth = count_;
    while (depth > 0 && (moving & only_variable(trial.order[depth - 1])) == 0) {
      --depth;
    }
    return depth;
  }

  [[nodiscard]] double copies_of(const Schedule& trial, Variables moving) const {
    double copies = 1;
    for (int variable = 0; variable < count_; ++variable) {
      const bool is_copied =
          variable != trial.lanes_along && (moving & only_variable(variable)) != 0;
      copies *= is_copied ? trial.steps[variable] : 1;
    }
    return copies;
  }

  // Where each lane has its own elements, their number changes no bit.
  void fit_to_cpu() {
    const int variable = best_.lanes_along;
    const auto is_lane_by_lane = [variable](const Access& access) {
      const Pace::Kind kind = access.paces[variable].kind;
      return access.write == nullptr ||
             (kind != Pace::Kind::still && kind != Pace::Kind::irregular);
    };
    if (variable < 0 || !std::ranges::all_of(accesses_, is_lane_by_lane)) {
      return;
    }
    const int chosen = best_.steps[variable];
    int lanes = std::max(1, std::min(16, chosen * native_lanes(DType::float64) / 4));
    if (lane_moves(best_) > most_lane_moves) {
      lanes = std::min(lanes, chosen);
    }
    while (lanes > loops_[variable].least) {
      lanes /= 2;
    }
    best_.steps[variable] = lanes;
  }

  const std::vector<LoopFacts>& loops_;
  int count_;
  std::vector<Access> accesses_;
  std::map<Variables, double> arithmetic_;  // Cycles, by the variables that the steps depend on.
  std::size_t item_bytes_ = 0;
  double longest_chain_ = 0;  // In cycles.
  bool has_calls_ = false;
  bool has_products_ = false;
  Schedule best_;
  double least_cycles_ = std::numeric_limits<double>::infinity();
  double affordable_cycles_ = 0;  // Set while it looks for shorter code.
};

}  // namespace

bool finishes_in_registers(const Schedule& schedule, Variables moving,
                           const std::vector<LoopFacts>& loops) {
  bool has_repeated = false;
  for (const int variable : schedule.order) {
    const bool moves = (moving & only_variable(variable)) != 0;
    if (moves && has_repeated) {
      return false;
    }
    const bool is_one_pass =
        loops[variable].is_literal && loops[variable].length == schedule.steps[variable];
    has_repeated = has_repeated || (!moves && !is_one_pass);
  }
  return true;
}

Schedule choose_schedule(const Nest& draft, const std::vector<LoopFacts>& loops,
                         const std::vector<bool>& is_far) {
  return Scheduler(draft, loops, is_far).choose();
}

}  // namespace pullback::detail::compiler
