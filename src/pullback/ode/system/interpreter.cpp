// Every value takes the place of a double: a float as its value, and an integer or a bool as the
// bits of an int64.
#include "pullback/ode/system/interpreter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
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
    // The exact product of two float32 numbers is a float64, which leaves only its rounding.
    if (step.primitive == Primitive::chain && step.dtype == DType::float32) {
      instructions_.push_back(
          {Code::to_float32, static_cast<std::int32_t>(std::ssize(instructions_) - 1)});
    }
    places[id] = static_cast<std::int32_t>(instructions_.size() - 1);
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
  double* out = values;
  for (const auto& [code, a, b, c] : instructions_) {
    // clang-format off
    switch (code) {
      case Code::load:
        *out = static_cast<const double*>(ports[a])[std::int64_t{b} * width + lane];
        break;
      case Code::load_uniform:   *out = static_cast<const double*>(ports[a])[b]; break;
      case Code::literal:        *out = literals_[a]; break;
      case Code::copy:           *out = values[a]; break;
      case Code::add:            *out = values[a] + values[b]; break;
      case Code::subtract:       *out = values[a] - values[b]; break;
      case Code::multiply:       *out = values[a] * values[b]; break;
      case Code::divide:         *out = values[a] / values[b]; break;
      case Code::negate:         *out = -values[a]; break;
      case Code::less:           *out = flag(values[a] < values[b]); break;
      case Code::less_equal:     *out = flag(values[a] <= values[b]); break;
      case Code::equal:          *out = flag(values[a] == values[b]); break;
      case Code::not_equal:      *out = flag(values[a] != values[b]); break;
      case Code::equal_integers: *out = flag(integer(values[a]) == integer(values[b])); break;
      case Code::bit_and:        *out = place_of(integer(values[a]) & integer(values[b])); break;
      case Code::bit_or:         *out = place_of(integer(values[a]) | integer(values[b])); break;
      case Code::not_bool:       *out = flag(integer(values[a]) == 0); break;
      case Code::select:         *out = values[integer(values[a]) != 0 ? b : c]; break;
      case Code::from_integer:   *out = static_cast<double>(integer(values[a])); break;
      case Code::to_float32:     *out = static_cast<float>(values[a]); break;
      case Code::chain:
        *out = plain_products ? values[a] * values[b]
                              : (values[b] == 0 ? 0 : values[a]) * (values[a] == 0 ? 0 : values[b]);
        break;
      case Code::chain_unless:
        *out = plain_products || integer(values[c]) != 0 || (values[a] != 0 && values[b] != 0)
                   ? values[a] * values[b] : 0;
        break;
      case Code::call: {
        const auto& [entry, from] = calls_[a];
        void* const own[] = {values + from[0], values + from[1], values + from[2], out};
        entry(own, 1);
      }
    }
    // clang-format on
    ++out;
  }
}

}  // namespace pullback::detail::integration
