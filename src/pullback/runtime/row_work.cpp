// The work begins at the matrix products that have a given number of rows, and takes in whatever
// goes on row by row from those, and the sums over their rows.
#include "pullback/runtime/row_work.h"

#include <algorithm>
#include <bit>
#include <map>

#include "pullback/graph/stage.h"
#include "pullback/ops/reduce/reduce_op.h"

namespace pullback::detail {
namespace {

using Place = RowWork::Place;
using Role = RowWork::Role;

// Rough cycles: for an element of a step other than a product, and for one that changes cores.
constexpr double element_cycles = 3;
constexpr double crossing_cycles = 6;
// A part repeats the overhead of every step, and takes some microseconds to reach another core.
constexpr double least_cycles = 1e5;
constexpr double least_part_cycles = 2e5;
constexpr std::int64_t fewest_part_rows = 8;
constexpr std::int64_t most_parts = 8;
// Longer products divide well by themselves: in parts, a network of 784 x 256 x 256 on 128 rows,
// whose products average twice this, was a tenth slower.
constexpr double most_product_cycles = 3e5;
constexpr double least_share_of_products = 0.25;

bool is_product(const Instruction& instruction) { return instruction.op->name() == "matmul"; }

bool is_fixed(const ValueType& type) { return std::ranges::all_of(type.shape, &Extent::is_fixed); }

double elements(const ValueType& type) {
  double count = 1;
  for (const Extent& extent : type.shape) {
    count *= static_cast<double>(extent.fixed);
  }
  return count;
}

double cycles_of(const Graph& graph, const Instruction& instruction) {
  const ValueType& type = graph.types[instruction.outputs[0]];
  if (!is_product(instruction)) {
    return element_cycles * elements(type);
  }
  const auto depth = static_cast<double>(graph.types[instruction.inputs[0]].shape.back().fixed);
  return elements(type) * depth * static_cast<double>(size_of(type.dtype)) / 64;
}

class Finder {
 public:
  // `operands` stand for the inputs of each instruction.
  Finder(const Graph& graph, const std::vector<Arrays>& operands, std::int64_t rows)
      : graph_(graph), operands_(operands), makers_(graph.types.size(), &given_) {
    work_.rows = rows;
    work_.roles.resize(graph.instructions.size());
    place_instructions();
    find_later_reads();
  }

  // The cycles that it shares among threads, less those that the sharing costs.
  [[nodiscard]] double gain() const {
    double crossing = 0;
    for (std::size_t id = 0; id < makers_.size(); ++id) {
      const bool leaves = work_.read_after[id] && makers_[id]->place == Place::within;
      crossing += leaves ? elements(graph_.types[id]) : 0;
    }
    return cycles() - crossing_cycles * crossing;
  }

  [[nodiscard]] RowWork work() const {
    RowWork work = work_;
    const std::int64_t most_by_rows = std::min(work.rows / fewest_part_rows, most_parts);
    const double most = std::min(cycles() / least_part_cycles, static_cast<double>(most_by_rows));
    work.parts = std::max<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)), 2);
    return work;
  }

 private:
  [[nodiscard]] double cycles() const {
    double total = 0;
    for (std::size_t i = 0; i < work_.roles.size(); ++i) {
      total +=
          work_.roles[i].place == Place::within ? cycles_of(graph_, graph_.instructions[i]) : 0;
    }
    return total;
  }

  // Whatever follows a check stays behind it, so the first error is the same.
  void place_instructions() {
    bool is_closed = false;
    for (std::size_t i = 0; i < work_.roles.size(); ++i) {
      const Instruction& instruction = graph_.instructions[i];
      const OpTraits traits = instruction.op->traits();
      const bool is_ordered = traits.fallible || traits.effect || traits.never_folds;
      const Place earliest = is_closed ? Place::after : earliest_place(instruction);
      const bool may_join =
          earliest == Place::within || (earliest == Place::before && is_product(instruction));
      const Role outside{earliest == Place::before ? Place::before : Place::after};
      work_.roles[i] = may_join && !is_ordered ? role_within(i).value_or(outside) : outside;
      is_closed = is_closed || (is_ordered && earliest != Place::before);
      for (const ValueId id : instruction.outputs) {
        makers_[id] = &work_.roles[i];
      }
    }
  }

  // A sum over the rows is complete only after the parts.
  [[nodiscard]] Place earliest_place(const Instruction& instruction) const {
    Place place = Place::before;
    for (const ValueId id : instruction.inputs) {
      place = std::max(place, makers_[id]->axis == summed_rows ? Place::after : makers_[id]->place);
    }
    return place;
  }

  [[nodiscard]] std::optional<Role> role_within(std::size_t i) const {
    const Instruction& instruction = graph_.instructions[i];
    const auto has_fixed_type = [this](ValueId id) { return is_fixed(graph_.types[id]); };
    if (instruction.outputs.size() != 1 || !has_fixed_type(instruction.outputs[0]) ||
        !std::ranges::all_of(instruction.inputs, has_fixed_type)) {
      return std::nullopt;
    }
    const std::vector<Extent>& shape = graph_.types[instruction.outputs[0]].shape;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis].fixed == work_.rows) {
        if (auto needs = instruction.op->slicewise(operands_[i], axis); fits(instruction, needs)) {
          return Role{Place::within, std::move(needs), axis};
        }
      }
    }
    if (std::vector<int> needs = needs_of_sum(instruction); fits(instruction, needs)) {
      return Role{Place::within, std::move(needs), summed_rows};
    }
    return std::nullopt;
  }

  // Whether every input that is in parts is needed along its rows.
  [[nodiscard]] bool fits(const Instruction& instruction, const std::vector<int>& needs) const {
    for (std::size_t k = 0; k < needs.size(); ++k) {
      const Role& maker = *makers_[instruction.inputs[k]];
      if (maker.place == Place::within && maker.axis != needs[k]) {
        return false;
      }
    }
    return !needs.empty();
  }

  // For a sum over the rows of a value in parts, unless adding up the parts' sums would move more
  // numbers than joining the terms.
  [[nodiscard]] std::vector<int> needs_of_sum(const Instruction& instruction) const {
    const ValueType& result = graph_.types[instruction.outputs[0]];
    const int rank = static_cast<int>(graph_.types[instruction.inputs[0]].shape.size());
    double terms = 0;
    for (const ValueId id : instruction.inputs) {
      terms += makers_[id]->place == Place::within ? elements(graph_.types[id]) : 0;
    }
    if (!is_floating(result.dtype) || terms <= elements(result)) {
      return {};
    }
    if (const auto* sum = dynamic_cast<const Sum*>(instruction.op.get())) {
      const int axis = makers_[instruction.inputs[0]]->axis;
      const int first = sum->run().first(rank);
      return axis >= first && axis < first + sum->run().count ? std::vector{axis}
                                                              : std::vector<int>();
    }
    return is_product(instruction) && rank == 2 ? std::vector{1, 0} : std::vector<int>();
  }

  // A transpose or a slice that only later steps read is cheaper to take of the joined rows.
  void find_later_reads() {
    Flags& read_after = work_.read_after = Flags(graph_.types.size());
    Flags read_within(graph_.types.size());
    for (const ValueId id : graph_.outputs) {
      read_after[id] = true;
    }
    for (std::size_t i = work_.roles.size(); i-- > 0;) {
      const Instruction& instruction = graph_.instructions[i];
      Role& role = work_.roles[i];
      if (role.place == Place::within && !read_within[instruction.outputs[0]] &&
          dynamic_cast<const MovingOp*>(instruction.op.get()) != nullptr) {
        role = {Place::after};
      }
      for (const ValueId id : instruction.inputs) {
        read_after[id] = read_after[id] || role.place == Place::after;
        read_within[id] = read_within[id] || role.place == Place::within;
      }
    }
  }

  const Graph& graph_;
  const std::vector<Arrays>& operands_;
  const Role given_;
  std::vector<const Role*> makers_;  // By value.
  RowWork work_;
};

// The lengths that a good share of the products, by work, have as their first axis or their last.
std::vector<std::int64_t> candidate_rows(const Graph& graph) {
  std::map<std::int64_t, double> cycles_by_length;
  double total = 0;
  double products = 0;
  for (const Instruction& instruction : graph.instructions) {
    if (is_product(instruction) && is_fixed(graph.types[instruction.outputs[0]])) {
      const std::vector<Extent>& shape = graph.types[instruction.outputs[0]].shape;
      const double cycles = cycles_of(graph, instruction);
      cycles_by_length[shape.front().fixed] += cycles;
      cycles_by_length[shape.back().fixed] += cycles;
      total += cycles;
      ++products;
    }
  }
  if (total < least_cycles / 4 || total > most_product_cycles * products) {
    return {};
  }
  std::vector<std::int64_t> candidates;
  for (const auto& [length, cycles] : cycles_by_length) {
    if (length >= 2 * fewest_part_rows && cycles >= least_share_of_products * total) {
      candidates.push_back(length);
    }
  }
  return candidates;
}

}  // namespace

std::optional<RowWork> find_row_work(const Graph& graph) {
  const std::vector<std::int64_t> candidates = candidate_rows(graph);
  if (candidates.empty()) {
    return std::nullopt;
  }
  std::vector<Arrays> operands;
  Stage scratch("jit", Keep::fallible);
  replay(graph, arguments_like(scratch, graph), [&](const Instruction& step, Arrays inputs) {
    operands.push_back(inputs);
    return apply_op(step.op, std::move(inputs));
  });
  std::optional<RowWork> best;
  double best_gain = least_cycles;
  for (const std::int64_t rows : candidates) {
    if (const Finder finder(graph, operands, rows); finder.gain() > best_gain) {
      best_gain = finder.gain();
      best = finder.work();
    }
  }
  return best;
}

}  // namespace pullback::detail
