#include "pullback/ode/system/program_tools.h"

#include <algorithm>
#include <bit>

#include "pullback/ir/nest.h"

namespace pullback::detail::integration {

using Step = ScalarProgram::Step;

std::span<const std::int32_t> operands_of(const Step& step) {
  const auto is_step = [](std::int32_t id) { return id >= 0; };
  const auto count =
      step.primitive == Primitive::load ? 0 : std::ranges::count_if(step.operands, is_step);
  return std::span(step.operands).first(count);
}

bool has_loop(const ScalarProgram& program) {
  return std::ranges::any_of(program.steps(),
                             [](const Step& step) { return step.primitive == Primitive::iterate; });
}

std::vector<bool> needed_steps(const ScalarProgram& program, bool plain_products) {
  std::vector<Scalar> stored;
  for (const ScalarProgram::Store& store : program.stores()) {
    stored.push_back({nullptr, store.value});
  }
  return detail::needed_steps(program, stored, plain_products);
}

std::vector<bool> steady_steps(const ScalarProgram& program, std::span<const int> steady) {
  std::vector<bool> flags;
  for (const Step& step : program.steps()) {
    flags.push_back(
        step.primitive == Primitive::load
            ? std::ranges::find(steady, step.operands[0]) != steady.end()
            : std::ranges::all_of(operands_of(step), [&](int id) { return flags[id]; }));
  }
  return flags;
}

Scalar emit_like(ScalarProgram& program, const Step& step, const std::array<Scalar, 3>& operands) {
  switch (step.primitive) {
    case Primitive::load:
      return program.load(step.operands[0], step.operands[1]);
    case Primitive::literal:
      return is_floating(step.dtype)
                 ? program.literal(step.dtype, std::bit_cast<double>(step.bits))
                 : program.integer_literal(step.dtype, static_cast<std::int64_t>(step.bits));
    case Primitive::convert:
    case Primitive::bitcast:
      return program.emit_cast(step.primitive, operands[0], step.dtype);
    default:
      return program.emit(step.primitive, operands[0], operands[1], operands[2]);
  }
}

Scalar copy_step(ScalarProgram& program, const Step& step, const std::vector<Scalar>& copies) {
  std::array<Scalar, 3> operands;
  std::ranges::transform(operands_of(step), operands.begin(), [&](int id) { return copies[id]; });
  return emit_like(program, step, operands);
}

}  // namespace pullback::detail::integration
