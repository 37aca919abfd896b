#include "pullback/codegen/function_writer.h"

#include "pullback/core/text.h"

namespace pullback::detail {

std::string Routine::symbol() const {
  return text("@", function, ".", dtype, callee == Callee::c_library ? ".by_lane" : "");
}

void FunctionWriter::line(std::string_view pattern, std::initializer_list<ir::Field> fields) {
  body_ += "  ";
  ir::append(body_, pattern, fields);
}

void FunctionWriter::begin_block(std::string label) {
  body_ += label + ":\n";
  block_ = std::move(label);
}

std::string FunctionWriter::define(std::string_view pattern,
                                   std::initializer_list<ir::Field> fields) {
  std::string name = text("%v", names_++);
  line(text(name, " = ", pattern), fields);
  return name;
}

void FunctionWriter::write(std::span<const std::int32_t> steps) {
  for (const std::int32_t id : steps) {
    bind(id, compute(id));
    if (schedule_.slot(id) >= 0) {
      store(slot_address(id), id);
    }
  }
}

void FunctionWriter::write(std::span<const ScalarProgram::Store> stores) {
  for (const ScalarProgram::Store& each : stores) {
    store(element_address(each.port, each.element), each.value);
  }
}

std::string FunctionWriter::value(std::int32_t id) {
  if (id < 0) {
    return {};
  }
  if (!values_.contains(id)) {
    bind(id,
         schedule_.slot(id) >= 0 ? load(slot_address(id), step(id).dtype, lanes_) : compute(id));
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
    return define(call_text(current), {});
  }
  if (schedule_.is_fallback(current)) {
    return fallback(current);
  }
  const auto [a, b, c] = current.operands;
  if (current.primitive == Primitive::pass) {
    return value(a);
  }
  if (current.primitive == Primitive::iterate) {
    return call_loop(id);
  }
  if (current.primitive == Primitive::receive) {
    const auto element = static_cast<std::int32_t>(current.bits);
    return load(slot_address(first_pass(a) + element), current.dtype, lanes_);
  }
  const DType operands = step(b >= 0 ? b : a).dtype;
  return define(ir::instruction(current.primitive, operands, current.dtype),
                {{'a', value(a)},
                 {'b', value(b)},
                 {'c', value(c)},
                 {'1', ir::constant({.dtype = operands, .bits = ~std::uint64_t{0}}, lanes_)},
                 {'T', ir::type(operands, lanes_)},
                 {'R', ir::type(current.dtype, lanes_)},
                 {'M', ir::type(DType::boolean, lanes_)}});
}

std::string FunctionWriter::call_text(const Step& call) {
  const int arity = call.operands[1] < 0 ? 1 : 2;
  const Routine routine{schedule_.callee(), call.primitive, call.dtype, arity};
  needs_.routines.insert(routine);
  const std::string type = ir::type(call.dtype, lanes_);
  const std::string first = text(type, " ", value(call.operands[0]));
  const std::string second = arity == 2 ? text(", ", type, " ", value(call.operands[1])) : "";
  return text("call ", type, " ", routine.symbol(), "(", first, second, ")");
}

// The other lanes keep their values, so that none depends on its neighbours.
std::string FunctionWriter::fallback(const Step& select) {
  const std::string rare = value(select.operands[0]);
  const std::string usual = value(select.operands[2]);
  const std::string call = call_text(step(select.operands[1]));
  const std::string number = text(names_++);
  line(R"(%lanes$n = bitcast $M $m to i$W
  %any$n = icmp ne i$W %lanes$n, 0
  br i1 %any$n, label %rare$n, label %joined$n, !prof !{!"branch_weights", i32 1, i32 100000}
rare$n:
  %library$n = $c
  %mixed$n = select $M $m, $T %library$n, $T $u
  br label %joined$n
joined$n:
  %v$n = phi $T [$u, %$B], [%mixed$n, %rare$n])",
       {{'n', number},
        {'m', rare},
        {'u', usual},
        {'c', call},
        {'B', block_},
        {'W', text(lanes_)},
        {'T', ir::type(select.dtype, lanes_)},
        {'M', ir::type(DType::boolean, lanes_)}});
  block_ = "joined" + number;
  return "%v" + number;
}

std::int32_t FunctionWriter::first_pass(std::int32_t iterate) const {
  return iterate - schedule_.program().body(step(iterate))->ports()[0].count;
}

// Its results are in the frame, and the step itself has no value.
std::string FunctionWriter::call_loop(std::int32_t id) {
  line("call void @loop$n(ptr $s)",
       {{'n', text(needs_.loops.size())}, {'s', slot_address(first_pass(id))}});
  needs_.loops.push_back(schedule_.program().body(step(id)).get());
  return "poison";
}

std::string FunctionWriter::port_start(std::int32_t port) {
  if (!port_starts_.contains(port)) {
    const std::string entry = define("getelementptr ptr, ptr %ports, i64 $p", {{'p', text(port)}});
    port_starts_[port] = define("load ptr, ptr $e", {{'e', entry}});
  }
  return port_starts_[port];
}

std::string FunctionWriter::element_address(std::int32_t port, std::int32_t element) {
  const auto [dtype, count, uniform] = schedule_.program().ports()[port];
  const std::int64_t bytes = static_cast<std::int64_t>(size_of(dtype)) * (uniform ? 1 : lanes_);
  if (!pack_starts_.contains(port)) {
    pack_starts_[port] = uniform ? port_start(port)
                                 : define("getelementptr [$n x i8], ptr $p, i64 %pack",
                                          {{'n', text(count * bytes)}, {'p', port_start(port)}});
  }
  return define("getelementptr i8, ptr $p, i64 $n",
                {{'p', pack_starts_[port]}, {'n', text(element * bytes)}});
}

std::string FunctionWriter::slot_address(std::int32_t id) {
  return define("getelementptr [$W x i64], ptr %frame, i64 $s",
                {{'W', text(lanes_)}, {'s', text(schedule_.slot(id))}});
}

void FunctionWriter::report(ir::Access access, const std::string& address, DType dtype, int lanes) {
  if (const std::string_view hook = ir::sanitizer_hook(access); !hook.empty()) {
    line("call void $f(ptr $p, i64 $n)",
         {{'f', hook}, {'p', address}, {'n', text(size_of(dtype) * lanes)}});
  }
}

std::string FunctionWriter::load(const std::string& address, DType dtype, int lanes) {
  report(ir::Access::load, address, dtype, lanes);
  const std::string type = ir::stored_type(dtype, lanes);
  const std::string loaded = define("load $S, ptr $p, align 1", {{'S', type}, {'p', address}});
  return dtype == DType::boolean
             ? define("icmp ne $S $a, zeroinitializer", {{'S', type}, {'a', loaded}})
             : loaded;
}

std::string FunctionWriter::load_element(const Step& element) {
  const std::string address = element_address(element.operands[0], element.operands[1]);
  if (lanes_ == 1 || !schedule_.program().ports()[element.operands[0]].uniform) {
    return load(address, element.dtype, lanes_);
  }
  const std::string type = ir::type(element.dtype, lanes_);
  const std::string first = define(
      "insertelement $T poison, $E $a, i64 0",
      {{'T', type}, {'E', ir::type(element.dtype, 1)}, {'a', load(address, element.dtype, 1)}});
  return define("shufflevector $T $a, $T poison, $I zeroinitializer",
                {{'T', type}, {'a', first}, {'I', ir::type(DType::int32, lanes_)}});
}

void FunctionWriter::store(const std::string& address, std::int32_t id) {
  const DType dtype = step(id).dtype;
  const std::string type = ir::stored_type(dtype, lanes_);
  std::string stored = value(id);
  if (dtype == DType::boolean) {
    stored =
        define("zext $M $a to $S", {{'M', ir::type(dtype, lanes_)}, {'a', stored}, {'S', type}});
  }
  report(ir::Access::store, address, dtype, lanes_);
  line("store $S $a, ptr $p, align 1", {{'S', type}, {'a', stored}, {'p', address}});
}

}  // namespace pullback::detail
