#include "pullback/codegen/module.h"

#include "pullback/codegen/function_writer.h"
#include "pullback/codegen/maths.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

// Optimising a longer program would take several seconds.
constexpr std::int64_t most_optimized_steps = 60'000;

}  // namespace

std::string MathsFunction::symbol() const {
  return text("@", function, ".", dtype, "x", lanes, callee == Callee::c_library ? ".by_lane" : "");
}

std::string Module::new_symbol(std::string_view stem) { return text("@", stem, symbols_++); }

std::string Module::call_text(const MathsFunction& function, const std::string& x,
                              const std::string& y) {
  functions_.insert(function);
  const std::string type = ir::type(function.dtype, function.lanes);
  return text("call ", type, " ", function.symbol(), "(", type, " ", x,
              function.arity == 2 ? text(", ", type, " ", y) : "", ")");
}

std::string Module::masked_load(DType dtype, int lanes) {
  std::string symbol =
      text("@llvm.masked.load.v", lanes, is_floating(dtype) ? "f" : "i", 8 * size_of(dtype), ".p0");
  if (declared_.insert(symbol).second) {
    ir::append(text_, "declare $S $f(ptr, i32, $M, $S)",
               {{'S', ir::stored_type(dtype, lanes)},
                {'f', symbol},
                {'M', ir::type(DType::boolean, lanes)}});
  }
  return symbol;
}

std::string Module::zeros() {
  std::string symbol = "@zeros";
  if (declared_.insert(symbol).second) {
    text_ += symbol + " = internal constant [32 x i64] zeroinitializer, align 64\n";
  }
  return symbol;
}

IrModule Module::finish(std::int64_t steps) && {
  for (const ir::Access access : {ir::Access::load, ir::Access::store}) {
    if (const std::string_view hook = ir::sanitizer_hook(access); !hook.empty()) {
      ir::append(text_, "declare void $f(ptr, i64)", {{'f', hook}});
    }
  }
  // The module's own functions come first, since they call the C library.
  for (const MathsFunction& function : std::set(functions_)) {
    if (function.callee == Callee::module) {
      write_expansion(function);
    }
  }
  for (const MathsFunction& function : functions_) {
    if (function.callee == Callee::c_library) {
      write_by_lane(function);
    }
  }
  return {std::move(text_),
          steps <= most_optimized_steps ? host::Optimization::full : host::Optimization::none};
}

void Module::define(const MathsFunction& function, std::string_view body, std::string_view result) {
  const std::string type = ir::type(function.dtype, function.lanes);
  ir::append(text_, R"(define internal $T $f($T %x$y) nounwind {
entry:
$b  ret $T $r
})",
             {{'T', type},
              {'f', function.symbol()},
              {'y', function.arity == 2 ? text(", ", type, " %y") : ""},
              {'b', body},
              {'r', result}});
}

void Module::write_expansion(const MathsFunction& function) {
  ScalarProgram program;
  const int port = program.add_port({function.dtype, 2});
  const Scalar x = program.load(port, 0);
  const Scalar y = function.arity == 2 ? program.load(port, 1) : Scalar{};
  const Scalar result = maths::expand(function.function, x, y);
  program.store(port, 0, result);
  const Schedule schedule(program, Callee::c_library);
  FunctionWriter writer(schedule, function.lanes, *this);
  writer.bind(x.id, "%x");
  writer.bind(y.id, "%y");
  writer.write(schedule.hoisted());
  writer.write(schedule.looped());
  const std::string value = writer.value(result.id);
  define(function, writer.code().lines, value);
}

// The C library's function, called for each lane.
void Module::write_by_lane(const MathsFunction& function) {
  const auto [callee, primitive, dtype, arity, lanes] = function;
  const std::string element = ir::type(dtype, 1);
  const std::string name = text("@", primitive, dtype == DType::float32 ? "f" : "");
  if (declared_.insert(name).second) {
    ir::append(text_, arity == 2 ? "declare $E $f($E, $E)" : "declare $E $f($E)",
               {{'E', element}, {'f', name}});
  }
  const std::string prefix;
  int names = 0;
  Code code(prefix, names);
  std::string result = "poison";
  for (int lane = 0; lane < lanes; ++lane) {
    const std::string x = code.extract("%x", dtype, lanes, lane);
    const std::string y = arity == 2 ? code.extract("%y", dtype, lanes, lane) : "";
    const std::string own =
        code.define(arity == 2 ? "call $E $f($E $x, $E $y)" : "call $E $f($E $x)",
                    {{'E', element}, {'f', name}, {'x', x}, {'y', y}});
    result = code.insert(result, own, dtype, lanes, lane);
  }
  define(function, code.lines, result);
}

}  // namespace pullback::detail
