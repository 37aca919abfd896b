#include "pullback/codegen/function_writer.h"

#include <algorithm>

#include "pullback/codegen/kernel_writer.h"
#include "pullback/core/text.h"

namespace pullback::detail {

void FunctionWriter::write(std::span<const std::int32_t> steps) {
  for (const std::int32_t id : steps) {
    bind(id, compute(id));
    if (schedule_.slot(id) >= 0) {
      code_.store(slot_address(id), value(id), step(id).dtype, lanes_);
    }
  }
}

void FunctionWriter::write(std::span<const ScalarProgram::Store> stores) {
  for (const auto& [port, element, id] : stores) {
    const std::string address = element_address(port, element);
    code_.store(address, value(id), step(id).dtype, lanes_);
  }
}

std::string FunctionWriter::value(std::int32_t id) {
  if (id < 0) {
    return {};
  }
  if (!values_.contains(id)) {
    bind(id, schedule_.slot(id) >= 0 ? code_.load(slot_address(id), step(id).dtype, lanes_)
                                     : compute(id));
  }
  return values_[id];
}

std::string FunctionWriter::compute(std::int32_t id) {
  const Step& current = step(id);
  if (current.primitive == Primitive::literal) {
    return ir::constant(current, lanes_);
  }
  if (current.primitive == Primitive::load) {
    return load_element(current);
  }
  if (is_call(current)) {
    return code_.define(call_text(current), {});
  }
  const auto [a, b, c] = current.operands;
  if (schedule_.is_fallback(current)) {
    const std::string rare = value(a);
    const std::string usual = value(c);
    return code_.replace_rare(usual, rare, call_text(step(b)), current.dtype, lanes_);
  }
  if (current.primitive == Primitive::pass) {
    return value(a);
  }
  if (current.primitive == Primitive::iterate) {
    return call_iteration(id);
  }
  if (current.primitive == Primitive::receive) {
    const auto element = static_cast<std::int32_t>(current.bits);
    return code_.load(slot_address(first_pass(a) + element), current.dtype, lanes_);
  }
  return code_.apply(current, step(b >= 0 ? b : a).dtype, lanes_, {value(a), value(b), value(c)});
}

std::string FunctionWriter::call_text(const Step& call) {
  const int arity = call.operands[1] < 0 ? 1 : 2;
  const std::string x = value(call.operands[0]);
  return module_.call_text({schedule_.callee(), call.primitive, call.dtype, arity, lanes_}, x,
                           value(call.operands[1]));
}

std::int32_t FunctionWriter::first_pass(std::int32_t iterate) const {
  return iterate - schedule_.program().body(step(iterate))->ports()[0].count;
}

// Its results are in the frame, and the step itself has no value.
std::string FunctionWriter::call_iteration(std::int32_t id) {
  const auto [symbol, more_bytes] =
      write_iteration(*schedule_.program().body(step(id)), lanes_, frame_bytes(), module_);
  more_bytes_ = std::max(more_bytes_, more_bytes);
  code_.line("call void $f(ptr $s)", {{'f', symbol}, {'s', slot_address(first_pass(id))}});
  return "poison";
}

std::string FunctionWriter::port_start(std::int32_t port) {
  if (!port_starts_.contains(port)) {
    const std::string entry =
        code_.define("getelementptr ptr, ptr %ports, i64 $p", {{'p', text(port)}});
    port_starts_[port] = code_.define("load ptr, ptr $e", {{'e', entry}});
  }
  return port_starts_[port];
}

std::string FunctionWriter::element_address(std::int32_t port, std::int32_t element) {
  const auto [dtype, count, uniform] = schedule_.program().ports()[port];
  const std::int64_t bytes = static_cast<std::int64_t>(size_of(dtype)) * (uniform ? 1 : lanes_);
  if (!pack_starts_.contains(port)) {
    pack_starts_[port] = uniform
                             ? port_start(port)
                             : code_.define("getelementptr [$n x i8], ptr $p, i64 %pack",
                                            {{'n', text(count * bytes)}, {'p', port_start(port)}});
  }
  return code_.define("getelementptr i8, ptr $p, i64 $n",
                      {{'p', pack_starts_[port]}, {'n', text(element * bytes)}});
}

std::string FunctionWriter::slot_address(std::int32_t id) {
  return code_.define("getelementptr [$W x i64], ptr %frame, i64 $s",
                      {{'W', text(lanes_)}, {'s', text(schedule_.slot(id))}});
}

std::string FunctionWriter::load_element(const Step& element) {
  const std::string address = element_address(element.operands[0], element.operands[1]);
  return schedule_.program().ports()[element.operands[0]].uniform
             ? code_.splat(code_.load(address, element.dtype, 1), element.dtype, lanes_)
             : code_.load(address, element.dtype, lanes_);
}

}  // namespace pullback::detail
