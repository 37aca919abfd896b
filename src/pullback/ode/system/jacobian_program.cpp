// The Jacobian of an unrolled f, from its product with a direction. Each step is written once for
// each state that reaches it, so the cost follows the entries however many colours they would need.
#include <algorithm>
#include <utility>

#include "pullback/ir/scalar.h"
#include "pullback/ode/system/program_tools.h"
#include "pullback/ode/system/routine.h"

namespace pullback::detail::integration {
namespace {

// Of the product. The entries take the place of both.
constexpr int direction_port = 3;
constexpr int product_port = 4;

// A step's value if the direction is zero, and if it is 1 in a column that reaches the step.
struct Copies {
  [[nodiscard]] Scalar in(Index column) const {
    const auto found = std::ranges::lower_bound(columns, column, {}, &Column::first);
    return found != columns.end() && found->first == column ? found->second : at_zero;
  }

  using Column = std::pair<Index, Scalar>;

  Scalar at_zero;
  std::vector<Column> columns;
};

Scalar emit_without_zeros(ScalarProgram& program, const ScalarProgram::Step& step,
                          const std::array<Scalar, 3>& operands) {
  const bool adds = step.primitive == Primitive::add;
  if (is_floating(step.dtype) && (adds || step.primitive == Primitive::subtract)) {
    if (program.literal_value(operands[1]) == 0.0) {
      return operands[0];
    }
    if (program.literal_value(operands[0]) == 0.0) {
      return adds ? operands[1] : -operands[1];
    }
  }
  return emit_like(program, step, operands);
}

Copies copies_of(ScalarProgram& program, ScalarProgram::Step step,
                 const std::vector<Copies>& known) {
  if (step.primitive == Primitive::load && step.operands[0] == direction_port) {
    return {program.literal(step.dtype, 0), {{step.operands[1], program.literal(step.dtype, 1)}}};
  }
  if (step.primitive == Primitive::load && step.operands[0] > direction_port) {
    --step.operands[0];
  }
  std::vector<Index> columns;
  for (const std::int32_t operand : operands_of(step)) {
    for (const Copies::Column& column : known[operand].columns) {
      columns.push_back(column.first);
    }
  }
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
  const auto operands_in = [&](Index column) {
    std::array<Scalar, 3> operands;
    std::ranges::transform(operands_of(step), operands.begin(),
                           [&](std::int32_t id) { return known[id].in(column); });
    return operands;
  };
  // The product is linear, so each number on its way is zero for a direction of zero.
  Copies copies{columns.empty() || !is_floating(step.dtype)
                    ? emit_like(program, step, operands_in(-1))
                    : program.literal(step.dtype, 0)};
  for (const Index column : columns) {
    const Scalar value = emit_without_zeros(program, step, operands_in(column));
    if (value.id != copies.at_zero.id) {
      copies.columns.emplace_back(column, value);
    }
  }
  return copies;
}

// Without the tangents and cotangents of the parameters, so that all derivatives share one kernel.
std::vector<ScalarProgram::Port> ports_as_read(const ScalarProgram& program,
                                               const std::vector<bool>& needed) {
  std::vector<ScalarProgram::Port> ports(program.ports().begin(), program.ports().end());
  const std::size_t values = ports.size() - extra_ports + values_port;
  ports[ports.size() - extra_ports + cotangents_port].count = 0;
  std::int32_t& count = ports[values].count = 0;
  for (std::size_t id = 0; id < needed.size(); ++id) {
    const ScalarProgram::Step& step = program.steps()[id];
    if (needed[id] && step.primitive == Primitive::load &&
        std::cmp_equal(step.operands[0], values)) {
      count = std::max(count, step.operands[1] + 1);
    }
  }
  return ports;
}

}  // namespace

std::unique_ptr<const Lowered> entries_from_product(const Lowered& product,
                                                    const sparse::Pattern& pattern, Index budget) {
  const ScalarProgram& given = product.program();
  if (has_loop(given)) {
    return nullptr;
  }
  auto code = std::make_unique<MemberProgram>();
  ScalarProgram& program = code->program;
  const std::vector<bool> needed = needed_steps(given);
  const std::vector<ScalarProgram::Port> ports = ports_as_read(given, needed);
  for (int port = 0; port < std::ssize(ports); ++port) {
    if (port == product_port) {
      program.add_port({.count = static_cast<std::int32_t>(pattern.size())});
    } else if (port != direction_port) {
      program.add_port(ports[port]);
    }
  }
  std::vector<Copies> copies(needed.size());
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (needed[id]) {
      copies[id] = copies_of(program, given.steps()[id], copies);
    }
    if (std::ssize(program.steps()) > budget) {
      return nullptr;
    }
  }
  for (const auto& [port, row, value] : given.stores()) {
    for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
      program.store(port - 1, static_cast<int>(entry), copies[value].in(pattern.columns[entry]));
    }
  }
  code->constants = product.code->constants;
  return std::make_unique<Lowered>(Lowered{
      .code = std::move(code), .prelude = product.prelude, .hoisted_rows = product.hoisted_rows});
}

}  // namespace pullback::detail::integration
