#include "pullback/codegen/pack_writer.h"

#include <algorithm>

#include "pullback/codegen/kernel_writer.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

bool is_address_arithmetic(const ScalarProgram::Step& step) {
  return step.dtype == DType::int64 && step.primitive >= Primitive::add &&
         step.primitive <= Primitive::multiply;
}

}  // namespace

PackWriter::PackWriter(const Nest& nest, const ScalarProgram& program, Callee callee,
                       const NestNames& names, Module& module)
    : nest_(nest),
      program_(program),
      callee_(callee),
      names_(names),
      module_(module),
      lanes_(nest.lane_loop < 0 ? 1 : nest.loops[nest.lane_loop].step),
      paces_(lanes_ == 1 ? std::vector<Pace>(program.steps().size())
                         : paces(program, nest.loops[nest.lane_loop].variable)),
      code_(nest.loops.size() + 1, new_code()) {
  for (const Variables variables : variables_of(program)) {
    auto depth = static_cast<int>(nest.loops.size());
    while (depth > 0 && (variables & only_variable(nest.loops[depth - 1].variable)) == 0) {
      --depth;
    }
    depths_.push_back(depth);
  }
}

bool PackWriter::is_fallback(const Step& select) const {
  return callee_ == Callee::c_library && select.primitive == Primitive::select &&
         is_call(step(select.operands[1]));
}

void PackWriter::prepare(const std::vector<Scalar>& values) {
  const std::vector<bool> needed = needed_steps(program_, values, false);
  for (std::int32_t id = 0; id < std::ssize(needed); ++id) {
    const Step& own = step(id);
    // Reads are made where they are first used, unless a write may change a cell before that.
    // Integers may serve only as addresses.
    const bool waits = (own.primitive == Primitive::read && names_.cells == nullptr) ||
                       (lanes_ > 1 && is_integer(own.dtype)) ||
                       (callee_ == Callee::c_library && is_call(own));
    if (needed[id] && !waits) {
      operand(id, varies(id) ? lanes_ : 1);
    }
  }
}

std::string PackWriter::pack(std::int32_t id) {
  if (lanes_ == 1) {
    return lane(id, 0);
  }
  if (step(id).primitive == Primitive::literal) {
    return ir::constant(step(id), lanes_);
  }
  std::string& value = values_[{id, all_lanes}];
  if (value.empty()) {
    value = varies(id) ? compute(id) : code(depth(id)).splat(lane(id, 0), step(id).dtype, lanes_);
  }
  return value;
}

std::string PackWriter::lane(std::int32_t id, int lane) {
  std::string& value = values_[{id, varies(id) ? lane : 0}];
  if (value.empty()) {
    value = varies(id) ? lane_of_varying(id, lane) : compute(id);
  }
  return value;
}

std::string PackWriter::lane_of_varying(std::int32_t id, int which) {
  const Step& own = step(id);
  Code& place = code(depth(id));
  if (own.primitive == Primitive::variable) {
    return place.define("add i64 $i, $l", {{'i', index(own, 1, place)}, {'l', text(which)}});
  }
  if (is_address_arithmetic(own)) {
    return place.apply(own, own.dtype, 1,
                       {lane(own.operands[0], which), lane(own.operands[1], which)});
  }
  if (own.primitive == Primitive::read) {
    return load(static_cast<int>(own.bits), own.dtype, own.operands[0], which, 1, place);
  }
  return place.extract(pack(id), own.dtype, lanes_, which);
}

std::string PackWriter::compute(std::int32_t id) {
  const Step& own = step(id);
  const int lanes = varies(id) ? lanes_ : 1;
  const auto [a, b, c] = own.operands;
  Code& place = code(depth(id));
  switch (own.primitive) {
    case Primitive::literal:
      return ir::constant(own, 1);
    case Primitive::variable:
      return index(own, lanes, place);
    case Primitive::number:
      return names_.numbers[own.bits];
    case Primitive::running:
      return text("%", names_.prefix, "total", own.bits);
    case Primitive::read:
      return read(own, lanes, place);
    case Primitive::pass:
      return operand(a, lanes);
    case Primitive::iterate:
      return iterate(id, place);
    case Primitive::receive:
      return place.load(place.define("getelementptr double, ptr $s, i64 $n",
                                     {{'s', operand(a, lanes)}, {'n', text(own.bits * lanes)}}),
                        own.dtype, lanes);
    default:
      break;
  }
  if (is_call(own)) {
    return place.define(call_text(own, lanes), {});
  }
  if (is_fallback(own)) {
    return place.replace_rare(operand(c, lanes), operand(a, lanes), call_text(step(b), lanes),
                              own.dtype, lanes);
  }
  const auto given = [&](std::int32_t k) { return k < 0 ? std::string() : operand(k, lanes); };
  return place.apply(own, step(b >= 0 ? b : a).dtype, lanes, {given(a), given(b), given(c)});
}

std::string PackWriter::index(const Step& variable, int lanes, Code& code) {
  const auto loop = std::ranges::find(nest_.loops, variable.bits, [](const Nest::Loop& each) {
    return static_cast<std::uint64_t>(each.variable);
  });
  std::string first = text("%", names_.prefix, "i", loop - nest_.loops.begin());
  if (lanes == 1) {
    return first;
  }
  return code.define("add $T $a, $b", {{'T', ir::type(DType::int64, lanes)},
                                       {'a', code.splat(first, DType::int64, lanes)},
                                       {'b', ir::counting(DType::int64, 0, lanes)}});
}

std::string PackWriter::read(const Step& element, int lanes, Code& code) {
  const std::int32_t offset = element.operands[0];
  const auto buffer = static_cast<int>(element.bits);
  if (lanes == 1 || pace(offset).is_unit()) {
    return load(buffer, element.dtype, offset, 0, lanes, code);
  }
  // A sanitizer is told of each lane's element.
  if (const std::int32_t inner = unguarded_offset(program_, element);
      inner != offset && (pace(inner).is_unit() || !varies(inner)) &&
      ir::sanitizer_hook(ir::Access::load).empty()) {
    return read_guarded(element, inner, code);
  }
  std::string filled = "poison";
  // To move one lane of a mask takes several instructions, and one of bytes a single one.
  if (element.dtype == DType::boolean) {
    const std::string bytes = ir::stored_type(DType::boolean, lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const std::string place = address(buffer, DType::boolean, offset, lane);
      code.report(ir::Access::load, place, DType::boolean, 1);
      const std::string byte = code.define("load i8, ptr $p", {{'p', place}});
      filled = code.define("insertelement $S $p, i8 $a, i64 $l",
                           {{'S', bytes}, {'p', filled}, {'a', byte}, {'l', text(lane)}});
    }
    return code.define("icmp ne $S $a, zeroinitializer", {{'S', bytes}, {'a', filled}});
  }
  for (int lane = 0; lane < lanes; ++lane) {
    filled = code.insert(filled, load(buffer, element.dtype, offset, lane, 1, code), element.dtype,
                         lanes, lane);
  }
  return filled;
}

std::string PackWriter::read_guarded(const Step& element, std::int32_t offset, Code& code) {
  const auto buffer = static_cast<int>(element.bits);
  const DType dtype = element.dtype;
  const std::int32_t guard = step(element.operands[0]).operands[0];
  const std::string first = address(buffer, dtype, offset, 0);
  if (!varies(offset) || !varies(guard)) {
    const std::string holds = varies(guard) ? code.any_lane(pack(guard), lanes_) : lane(guard, 0);
    const std::string safe = code.define("select i1 $c, ptr $a, ptr $b",
                                         {{'c', holds}, {'a', first}, {'b', module_.zeros()}});
    return varies(offset) ? code.load(safe, dtype, lanes_)
                          : code.splat(code.load(safe, dtype, 1), dtype, lanes_);
  }
  const std::string type = ir::stored_type(dtype, lanes_);
  const std::string loaded = code.define("call $S $f(ptr $p, i32 1, $M $m, $S zeroinitializer)",
                                         {{'S', type},
                                          {'f', module_.masked_load(dtype, lanes_)},
                                          {'p', first},
                                          {'M', ir::type(DType::boolean, lanes_)},
                                          {'m', pack(guard)}});
  return dtype == DType::boolean
             ? code.define("icmp ne $S $a, zeroinitializer", {{'S', type}, {'a', loaded}})
             : loaded;
}

std::optional<Cell> PackWriter::cell_at(int buffer, DType dtype, std::int32_t offset) const {
  if (names_.cells == nullptr || step(offset).primitive != Primitive::literal ||
      !names_.cells->is_in_registers((*names_.addresses)[buffer])) {
    return std::nullopt;
  }
  return Cell{(*names_.addresses)[buffer], static_cast<std::int64_t>(step(offset).bits), dtype};
}

std::string PackWriter::load(int buffer, DType dtype, std::int32_t offset, int lane, int lanes,
                             Code& code) {
  if (const std::optional<Cell> cell = cell_at(buffer, dtype, offset);
      cell && names_.cells->values.contains(*cell)) {
    return names_.cells->values.at(*cell);
  }
  return code.load(address(buffer, dtype, offset, lane), dtype, lanes);
}

void PackWriter::store(int buffer, const std::string& value, DType dtype, std::int32_t offset,
                       int lane, int lanes, Code& code) {
  const std::optional<Cell> cell = cell_at(buffer, dtype, offset);
  if (cell) {
    names_.cells->values[*cell] = value;
  }
  if (!cell || names_.cells->is_in_memory(cell->buffer)) {
    code.store(address(buffer, dtype, offset, lane), value, dtype, lanes);
  }
}

// The terms of the offset are added to the pointer from the outermost loop inward, and the literal
// last, so that an inner loop is left with a base, an index and a displacement.
std::string PackWriter::address(int buffer, DType dtype, std::int32_t offset, int which) {
  std::vector<std::int32_t> terms;
  std::int64_t displacement = 0;
  for (std::vector pending{offset}; !pending.empty();) {
    const std::int32_t id = pending.back();
    pending.pop_back();
    if (step(id).primitive == Primitive::add) {
      pending.insert(pending.end(), {step(id).operands[0], step(id).operands[1]});
    } else if (step(id).primitive == Primitive::literal) {
      displacement += static_cast<std::int64_t>(step(id).bits);
    } else {
      terms.push_back(id);
    }
  }
  std::ranges::sort(terms, {}, [this](std::int32_t id) { return std::pair(depth(id), id); });
  std::string pointer = names_.buffers[buffer];
  int reached = 0;
  const auto advance = [&](const std::string& by) {
    const std::string instruction =
        text("getelementptr ", ir::stored_type(dtype, 1), ", ptr ", pointer, ", i64 ", by);
    std::string& known = pointers_[instruction];
    pointer = known = known.empty() ? code(reached).define(instruction, {}) : known;
  };
  for (const std::int32_t id : terms) {
    const bool is_even = pace(id).kind == Pace::Kind::literal;
    displacement += is_even ? which * pace(id).by : 0;
    reached = depth(id);
    advance(lane(id, is_even ? 0 : which));
  }
  if (displacement != 0) {
    advance(text(displacement));
  }
  return pointer;
}

std::string PackWriter::call_text(const Step& call, int lanes) {
  const auto [a, b, c] = call.operands;
  return module_.call_text({callee_, call.primitive, call.dtype, b < 0 ? 1 : 2, lanes},
                           operand(a, lanes), b < 0 ? "" : operand(b, lanes));
}

// Its value is the address of its state.
std::string PackWriter::iterate(std::int32_t id, Code& code) {
  const ScalarProgram& body = *program_.body(step(id));
  const std::int32_t count = body.ports()[0].count;
  const int lanes = varies(id) ? lanes_ : 1;
  const std::int64_t bytes = std::int64_t{8} * count * lanes;
  const auto [symbol, more_bytes] = write_iteration(body, lanes, bytes, module_);
  std::string state = "%" + code.fresh_name();
  allocas_ += text("  ", state, " = alloca [", bytes + more_bytes, " x i8], align 64\n");
  for (std::int32_t k = 0; k < count; ++k) {
    const std::string element =
        code.define("getelementptr double, ptr $s, i64 $n", {{'s', state}, {'n', text(k * lanes)}});
    code.store(element, operand(id - count + k, lanes), DType::float64, lanes);
  }
  code.line("call void $f(ptr $s)", {{'f', symbol}, {'s', state}});
  return state;
}

}  // namespace pullback::detail
