// Every value takes the place of a double: a float as its value, and an integer or a bool as the
// bits of an int64.
#include "pullback/ode/system/interpreter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <string>

#include "pullback/ir/scalar.h"
#include "pullback/ode/system/program_tools.h"

namespace pullback::detail::integration {

// Those that compute are for float64, unless their names say otherwise.
enum class Interpreter::Code : std::uint8_t {
  load,
  load_uniform,
  literal,
  copy,
  add,
  subtract,
  multiply,
  chain,
  chain_unless,
  divide,
  negate,
  less,
  less_equal,
  equal,
  not_equal,
  equal_integers,
  bit_and,
  bit_or,
  not_bool,
  select,
  from_integer,
  to_float32,
  call,
};

namespace {

using Step = ScalarProgram::Step;

std::int64_t integer(double place) { return std::bit_cast<std::int64_t>(place); }
double place_of(std::int64_t value) { return std::bit_cast<double>(value); }
double flag(bool value) { return place_of(value ? 1 : 0); }

// A product that is a number, and not zero, needs no care.
double chained(double a, double b) {
  const double product = a * b;
  return std::abs(product) > 0 ? product : (b == 0 ? 0 : a) * (a == 0 ? 0 : b);
}
double chained_unless(double a, double b, bool is_plain) {
  return is_plain || (a != 0 && b != 0) ? a * b : 0;
}

bool has_operands(const Step& step) { return !operands_of(step).empty(); }

// Writes one step as a program, with a port for each operand and then one for the result.
void write_alone(const ScalarProgram& program, const Step& step, ScalarProgram& alone) {
  const auto wide = [](DType dtype) { return is_floating(dtype) ? DType::float64 : DType::int64; };
  std::array<Scalar, 3> operands;
  for (int i = 0; i < 3; ++i) {
    const Step* source = step.operands[i] < 0 ? nullptr : &program.steps()[step.operands[i]];
    const int port = alone.add_port({source != nullptr ? wide(source->dtype) : DType::float64});
    if (source == nullptr) {
      continue;
    }
    // A function with a literal operand, such as a cube, has a formula of its own.
    operands[i] = is_maths_function(step.primitive) && source->primitive == Primitive::literal
                      ? alone.literal(source->dtype, std::bit_cast<double>(source->bits))
                      : convert(alone.load(port), source->dtype);
  }
  const Scalar result = emit_like(alone, step, operands);
  alone.store(alone.add_port({wide(step.dtype)}), 0, convert(result, wide(step.dtype)));
}

}  // namespace

double Interpreter::Call::run(double* values) const {
  double result = 0;
  void* const ports[] = {values + operands[0], values + operands[1], values + operands[2], &result};
  entry(ports, 1);
  return result;
}

Interpreter::Code Interpreter::code_of(const ScalarProgram& program, const Step& step) {
  if (!has_operands(step)) {
    return step.primitive == Primitive::literal        ? Code::literal
           : program.ports()[step.operands[0]].uniform ? Code::load_uniform
                                                       : Code::load;
  }
  const DType given = program.steps()[step.operands[0]].dtype;
  const auto only_for = [&](DType dtype, Code code) { return given == dtype ? code : Code::call; };
  // clang-format off
  switch (step.primitive) {
    case Primitive::add:        return only_for(DType::float64, Code::add);
    case Primitive::subtract:   return only_for(DType::float64, Code::subtract);
    case Primitive::multiply:   return only_for(DType::float64, Code::multiply);
    case Primitive::divide:     return only_for(DType::float64, Code::divide);
    case Primitive::negate:     return only_for(DType::float64, Code::negate);
    case Primitive::less:       return only_for(DType::float64, Code::less);
    case Primitive::less_equal: return only_for(DType::float64, Code::less_equal);
    case Primitive::not_equal:  return only_for(DType::float64, Code::not_equal);
    case Primitive::equal:      return is_floating(given) ? Code::equal : Code::equal_integers;
    case Primitive::bit_and:    return Code::bit_and;
    case Primitive::bit_or:     return Code::bit_or;
    case Primitive::bit_not:    return only_for(DType::boolean, Code::not_bool);
    case Primitive::select:     return Code::select;
    case Primitive::chain:      return step.operands[2] < 0 ? Code::chain : Code::chain_unless;
    case Primitive::bitcast:    return size_of(given) == sizeof(double) ? Code::copy : Code::call;
    default:                    break;
  }
  // clang-format on
  if (step.primitive == Primitive::convert && step.dtype == DType::float64) {
    return is_floating(given) ? Code::copy : Code::from_integer;
  }
  return Code::call;
}

Interpreter::Interpreter(const ScalarProgram& program) : stores_(program.stores()) {
  const std::vector<bool> needed = needed_steps(program);
  std::vector<std::int32_t> places(needed.size());
  std::vector<std::int32_t> depths;
  std::map<std::string, Kernel::Entry> entries;
  const auto add_call = [&](const Step& step, const Instruction& instruction) {
    ScalarProgram alone;
    write_alone(program, step, alone);
    Kernel::Entry& entry = entries[alone.structure()];
    entry = entry != nullptr ? entry : kernels_.emplace_back(compile_kernel(alone, {})).run;
    calls_.push_back({entry, {instruction.a, instruction.b, instruction.c}});
    instructions_.push_back({Code::call, static_cast<std::int32_t>(calls_.size() - 1)});
  };
  for (std::size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) {
      continue;
    }
    const Step& step = program.steps()[id];
    const auto operand = [&](int i) {
      return has_operands(step) ? places[std::max(step.operands[i], 0)] : step.operands[i];
    };
    Instruction instruction{code_of(program, step), operand(0), operand(1), operand(2)};
    if (instruction.code == Code::literal) {
      instruction.a = static_cast<std::int32_t>(literals_.size());
      literals_.push_back(std::bit_cast<double>(step.bits));
    }
    if (instruction.code == Code::call) {
      add_call(step, instruction);
    } else {
      instructions_.push_back(instruction);
    }
    std::int32_t depth = 0;
    for (const std::int32_t source : operands_of(step)) {
      depth = std::max(depth, depths[places[source]] + 1);
    }
    depths.push_back(depth);
    // The exact product of two float32 numbers is a float64, which leaves only its rounding.
    if (step.primitive == Primitive::chain && step.dtype == DType::float32) {
      instructions_.push_back(
          {Code::to_float32, static_cast<std::int32_t>(std::ssize(instructions_) - 1)});
      depths.push_back(depth + 1);
    }
    places[id] = static_cast<std::int32_t>(instructions_.size() - 1);
  }
  for (ScalarProgram::Store& store : stores_) {
    store.value = places[store.value];
  }
  sort_into_batches(depths);
}

void Interpreter::sort_into_batches(const std::vector<std::int32_t>& depths) {
  std::vector<std::int32_t> order(instructions_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](std::int32_t id) { return std::pair(depths[id], instructions_[id].code); });
  std::vector<std::int32_t> places(order.size());
  std::vector<Instruction> sorted;
  for (const std::int32_t id : order) {
    places[id] = static_cast<std::int32_t>(sorted.size());
    Instruction& own = sorted.emplace_back(instructions_[id]);
    if (own.code > Code::literal && own.code != Code::call) {
      own = {own.code, places[own.a], places[own.b], places[own.c]};
    }
    if (batches_.empty() || batches_.back().code != own.code) {
      batches_.push_back({own.code});
    }
    batches_.back().end = places[id] + 1;
  }
  instructions_ = std::move(sorted);
  for (Call& call : calls_) {
    for (std::int32_t& operand : call.operands) {
      operand = places[operand];
    }
  }
  for (ScalarProgram::Store& store : stores_) {
    store.value = places[store.value];
  }
}

void Interpreter::run(void* const* ports, int width, bool plain_products) const {
  thread_local std::vector<double> values;
  values.resize(std::max(values.size(), instructions_.size()));
  for (int lane = 0; lane < width; ++lane) {
    run_lane(ports, width, lane, plain_products, values.data());
    for (const auto& [port, element, value] : stores_) {
      static_cast<double*>(ports[port])[std::int64_t{element} * width + lane] = values[value];
    }
  }
}

void Interpreter::run_lane(void* const* ports, int width, int lane, bool plain_products,
                           double* values) const {
  const Instruction* instructions = instructions_.data();
  const auto port = [&](std::int32_t which) { return static_cast<const double*>(ports[which]); };
  const auto bits = [&](std::int32_t place) { return integer(values[place]); };
  const double* v = values;
  std::ptrdiff_t at = 0;
  for (const Batch& batch : batches_) {
    const auto each = [&at, end = batch.end, instructions, values](const auto& value_of) {
      do {
        values[at] = value_of(instructions[at]);
      } while (++at < end);
    };
    using In = const Instruction&;
    const bool is_chain = batch.code == Code::chain || batch.code == Code::chain_unless;
    // clang-format off
    switch (plain_products && is_chain ? Code::multiply : batch.code) {
      case Code::load:           each([&](In i) { return port(i.a)[std::int64_t{i.b} * width + lane]; }); break;
      case Code::load_uniform:   each([&](In i) { return port(i.a)[i.b]; }); break;
      case Code::literal:        each([&](In i) { return literals_[i.a]; }); break;
      case Code::copy:           each([&](In i) { return v[i.a]; }); break;
      case Code::add:            each([&](In i) { return v[i.a] + v[i.b]; }); break;
      case Code::subtract:       each([&](In i) { return v[i.a] - v[i.b]; }); break;
      case Code::multiply:       each([&](In i) { return v[i.a] * v[i.b]; }); break;
      case Code::divide:         each([&](In i) { return v[i.a] / v[i.b]; }); break;
      case Code::negate:         each([&](In i) { return -v[i.a]; }); break;
      case Code::less:           each([&](In i) { return flag(v[i.a] < v[i.b]); }); break;
      case Code::less_equal:     each([&](In i) { return flag(v[i.a] <= v[i.b]); }); break;
      case Code::equal:          each([&](In i) { return flag(v[i.a] == v[i.b]); }); break;
      case Code::not_equal:      each([&](In i) { return flag(v[i.a] != v[i.b]); }); break;
      case Code::equal_integers: each([&](In i) { return flag(bits(i.a) == bits(i.b)); }); break;
      case Code::bit_and:        each([&](In i) { return place_of(bits(i.a) & bits(i.b)); }); break;
      case Code::bit_or:         each([&](In i) { return place_of(bits(i.a) | bits(i.b)); }); break;
      case Code::not_bool:       each([&](In i) { return flag(bits(i.a) == 0); }); break;
      case Code::select:         each([&](In i) { return v[bits(i.a) != 0 ? i.b : i.c]; }); break;
      case Code::from_integer:   each([&](In i) { return static_cast<double>(bits(i.a)); }); break;
      case Code::to_float32:     each([&](In i) { return static_cast<float>(v[i.a]); }); break;
      case Code::chain:          each([&](In i) { return chained(v[i.a], v[i.b]); }); break;
      case Code::chain_unless:   each([&](In i) { return chained_unless(v[i.a], v[i.b], bits(i.c) != 0); }); break;
      case Code::call:           each([&](In i) { return calls_[i.a].run(values); });
    }
    // clang-format on
  }
}

}  // namespace pullback::detail::integration
