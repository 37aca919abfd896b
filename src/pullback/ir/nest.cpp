#include "pullback/ir/nest.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

namespace pullback::detail {
namespace {

using Step = ScalarProgram::Step;
using Kind = Pace::Kind;

Pace pace_of_arithmetic(const ScalarProgram& program, const Step& step, Pace a, Pace b) {
  const Kind worse = std::max(a.kind, b.kind);
  if (step.primitive != Primitive::multiply) {
    return {worse, step.primitive == Primitive::add ? a.by + b.by : a.by - b.by};
  }
  if (std::min(a.kind, b.kind) != Kind::still) {
    return {Kind::irregular};
  }
  const Step& factor = program.steps()[step.operands[1]];  // A literal is second.
  return factor.primitive == Primitive::literal
             ? Pace{worse, a.by * static_cast<std::int64_t>(factor.bits)}
             : Pace{std::max(worse, Kind::steady)};
}

// With its operands renumbered.
void append_step(const ScalarProgram& program, const Step& step,
                 const std::vector<std::int32_t>& numbers, std::string& bytes) {
  std::array<std::int32_t, 4> fields{static_cast<int>(step.primitive) << 8 |
                                     static_cast<int>(step.dtype)};
  std::ranges::transform(step.operands, fields.begin() + 1,
                         [&](std::int32_t operand) { return operand < 0 ? -1 : numbers[operand]; });
  bytes.append(reinterpret_cast<const char*>(fields.data()), sizeof fields);
  bytes.append(reinterpret_cast<const char*>(&step.bits), sizeof step.bits);
  if (step.primitive == Primitive::iterate) {
    bytes += program.body(step)->structure();
  }
}

}  // namespace

// Of the steps that are needed alone. The others hold sizes, from the working out of offsets.
std::string Nest::structure() const {
  std::vector<Scalar> roots = roots_of(*this);
  std::vector<std::int64_t> fields{
      lane_loop,         plain_products ? 1 : 0, failed.id < 0 ? 0 : 1, spoiled.id < 0 ? 0 : 1,
      std::ssize(loops), std::ssize(writes),     std::ssize(prefetches)};
  for (const Loop& loop : loops) {
    fields.insert(fields.end(), {loop.variable, loop.step});
    roots.push_back(loop.extent);
  }
  for (const Write& write : writes) {
    fields.insert(fields.end(), {write.buffer, static_cast<int>(write.fold), write.is_whole ? 1 : 0,
                                 write.is_watched ? 1 : 0});
  }
  for (const Prefetch& prefetch : prefetches) {
    fields.insert(fields.end(), {prefetch.buffer, static_cast<int>(prefetch.dtype)});
  }
  const std::vector<bool> needed = needed_steps(program, roots, false);
  std::vector<std::int32_t> numbers(needed.size());
  std::exclusive_scan(needed.begin(), needed.end(), numbers.begin(), 0);
  for (const Scalar root : roots) {
    fields.push_back(numbers[root.id]);
  }
  fields.push_back(std::ranges::count(needed, true));
  std::string bytes(reinterpret_cast<const char*>(fields.data()), fields.size() * sizeof fields[0]);
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (needed[id]) {
      append_step(program, program.steps()[id], numbers, bytes);
    }
  }
  return bytes;
}

std::vector<Pace> paces(const ScalarProgram& program, int variable) {
  std::vector<Pace> found;
  found.reserve(program.steps().size());
  for (const Step& step : program.steps()) {
    const auto moves = [&](std::int32_t id) { return id >= 0 && found[id].kind != Kind::still; };
    const bool is_arithmetic = step.dtype == DType::int64 && step.primitive >= Primitive::add &&
                               step.primitive <= Primitive::multiply;
    Pace pace;
    if (step.primitive == Primitive::variable) {
      pace = static_cast<int>(step.bits) == variable ? Pace{Kind::literal, 1} : Pace();
    } else if (step.primitive == Primitive::running || std::ranges::any_of(step.operands, moves)) {
      pace = is_arithmetic ? pace_of_arithmetic(program, step, found[step.operands[0]],
                                                found[step.operands[1]])
                           : Pace{Kind::irregular};
    }
    found.push_back(pace);
  }
  return found;
}

std::int32_t unguarded_offset(const ScalarProgram& program, const Step& read) {
  const Step& offset = program.steps()[read.operands[0]];
  const auto is_zero = [&](std::int32_t id) {
    return program.steps()[id].primitive == Primitive::literal && program.steps()[id].bits == 0;
  };
  return offset.primitive == Primitive::select && is_zero(offset.operands[2]) ? offset.operands[1]
                                                                              : read.operands[0];
}

std::vector<Variables> variables_of(const ScalarProgram& program) {
  std::vector<Variables> found;
  found.reserve(program.steps().size());
  for (const Step& step : program.steps()) {
    Variables own = step.primitive == Primitive::running ? ~Variables{0} : 0;
    own |= step.primitive == Primitive::variable ? only_variable(static_cast<int>(step.bits)) : 0;
    for (const std::int32_t operand : step.operands) {
      own |= operand >= 0 ? found[operand] : 0;
    }
    found.push_back(own);
  }
  return found;
}

std::vector<bool> needed_steps(const ScalarProgram& program, const std::vector<Scalar>& roots,
                               bool plain_products) {
  std::vector<bool> needed(program.steps().size());
  for (const Scalar root : roots) {
    needed[root.id] = true;
  }
  for (std::size_t id = needed.size(); id-- > 0;) {
    const Step& step = program.steps()[id];
    const bool drops_last = plain_products && step.primitive == Primitive::chain;
    for (const std::int32_t operand : std::span(step.operands).first(drops_last ? 2 : 3)) {
      if (needed[id] && step.primitive != Primitive::load && operand >= 0) {
        needed[operand] = true;
      }
    }
  }
  return needed;
}

std::vector<Scalar> roots_of(const Nest& nest) {
  std::vector<Scalar> roots;
  for (const Nest::Write& write : nest.writes) {
    roots.insert(roots.end(), {write.offset, write.value});
  }
  for (const Scalar flag : {nest.failed, nest.spoiled}) {
    if (flag.program != nullptr) {
      roots.push_back(flag);
    }
  }
  for (const Nest::Prefetch& prefetch : nest.prefetches) {
    roots.push_back(prefetch.offset);
  }
  return roots;
}

}  // namespace pullback::detail
