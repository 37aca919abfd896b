#include "pullback/codegen/module.h"

#include <utility>

#include "pullback/codegen/function_writer.h"
#include "pullback/codegen/maths.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

// Ports and uniform values are read before the loop if there are registers to keep them in. More
// would only be spilled, at a loss for a call of one pack.
constexpr std::size_t spare_registers = 10;
// A larger frame goes on the heap, since a thread's stack may be as small as 512 KB.
constexpr std::int64_t largest_stack_frame = 64 << 10;
// Optimising a longer program would take several seconds.
constexpr std::size_t most_optimized_steps = 60'000;

class ModuleWriter {
 public:
  explicit ModuleWriter(int lanes) : lanes_(lanes) {}

  std::string write(const Schedule& schedule) && {
    write_kernel(schedule, text("void @", kernel_symbol));
    for (std::size_t number = 0; number < needs_.loops.size(); ++number) {
      write_loop(*needs_.loops[number], number);
    }
    if (uses_heap_) {
      ir::append(text_, "declare ptr @malloc(i64)\ndeclare void @free(ptr)");
    }
    for (const ir::Access access : {ir::Access::load, ir::Access::store}) {
      if (const std::string_view hook = ir::sanitizer_hook(access); !hook.empty()) {
        ir::append(text_, "declare void $f(ptr, i64)", {{'f', hook}});
      }
    }
    // The module's own routines come first, since they call the C library.
    for (const Routine& routine : std::set(needs_.routines)) {
      if (routine.callee == Callee::module) {
        write_expansion(routine);
      }
    }
    for (const Routine& routine : needs_.routines) {
      if (routine.callee == Callee::c_library) {
        write_by_lane(routine);
      }
    }
    return std::move(text_);
  }

 private:
  static void begin_loop(FunctionWriter& kernel) {
    kernel.line("%some = icmp sgt i64 %packs, 0");
    kernel.line("br i1 %some, label %loop, label %done");
    const std::string before = kernel.block();
    kernel.begin_block("loop");
    kernel.line("%pack = phi i64 [0, %$B], [%next, %latch]", {{'B', before}});
  }

  void write_kernel(const Schedule& schedule, std::string_view declaration) {
    FunctionWriter kernel(schedule, lanes_, needs_);
    const std::int64_t bytes = std::int64_t{8} * lanes_ * schedule.slot_count();
    const bool on_heap = bytes > largest_stack_frame;
    uses_heap_ = uses_heap_ || on_heap;
    if (bytes > 0 || !schedule.parts().empty()) {
      kernel.line(
          on_heap ? "%frame = call ptr @malloc(i64 $n)" : "%frame = alloca [$n x i8], align 64",
          {{'n', text(bytes)}});
    }
    if (schedule.parts().empty()) {
      write_whole(schedule, kernel);
    } else {
      write_in_parts(schedule, kernel);
    }
    const std::string_view cleanup = on_heap ? "  call void @free(ptr %frame)\n" : "";
    ir::append(text_, R"(define $k(ptr %ports, i64 %packs) nounwind {
entry:
$b  br label %latch
latch:
  %next = add nuw nsw i64 %pack, 1
  %more = icmp slt i64 %next, %packs
  br i1 %more, label %loop, label %done
done:
$c  ret void
})",
               {{'k', declaration}, {'b', kernel.body()}, {'c', cleanup}});
  }

  static void write_whole(const Schedule& schedule, FunctionWriter& kernel) {
    if (const std::size_t ports = schedule.program().ports().size(); ports <= spare_registers) {
      for (std::size_t port = 0; port < ports; ++port) {
        kernel.port_start(static_cast<std::int32_t>(port));
      }
    }
    kernel.write(schedule.hoisted());
    if (schedule.uniform_loads().size() <= spare_registers) {
      for (const std::int32_t id : schedule.uniform_loads()) {
        kernel.value(id);
      }
    }
    begin_loop(kernel);
    kernel.write(schedule.looped());
    kernel.write(schedule.program().stores());
  }

  void write_in_parts(const Schedule& schedule, FunctionWriter& kernel) {
    bool looping = false;
    for (const Part& part : schedule.parts()) {
      if (!part.hoisted && !std::exchange(looping, true)) {
        begin_loop(kernel);
      }
      const std::string symbol = text("@part", parts_++);
      write_part(schedule, part, symbol);
      kernel.line("call void $f(ptr %ports, i64 $p, ptr %frame)",
                  {{'f', symbol}, {'p', looping ? "%pack" : "0"}});
    }
  }

  // The body is a kernel of its own, on one pack.
  void write_loop(const ScalarProgram& body, std::size_t number) {
    ScalarProgram lowered;
    const Callee callee = lower(body, /*plain_products=*/false, lowered);
    write_kernel(Schedule(lowered, callee), text("internal void @body", number));
    ir::append(text_, R"(define internal void @loop$n(ptr %state) nounwind {
entry:
  %ports = alloca [$p x ptr]
  store ptr %state, ptr %ports
  br label %again
again:
  call void @body$n(ptr %ports, i64 1)
  %first = load $T, ptr %state, align 1
  %going = fcmp one $T %first, zeroinitializer
  %lanes = bitcast $M %going to i$W
  %any = icmp ne i$W %lanes, 0
  br i1 %any, label %again, label %done
done:
  ret void
})",
               {{'n', text(number)},
                {'p', text(body.ports().size())},
                {'W', text(lanes_)},
                {'T', ir::type(DType::float64, lanes_)},
                {'M', ir::type(DType::boolean, lanes_)}});
  }

  void write_part(const Schedule& schedule, const Part& part, const std::string& symbol) {
    FunctionWriter function(schedule, lanes_, needs_);
    function.write(part.steps);
    function.write(part.stores);
    ir::append(text_, R"(define internal void $f(ptr %ports, i64 %pack, ptr %frame) nounwind {
entry:
$b  ret void
})",
               {{'f', symbol}, {'b', function.body()}});
  }

  void define(const Routine& routine, std::string_view body, std::string_view result) {
    const std::string type = ir::type(routine.dtype, lanes_);
    ir::append(text_, R"(define internal $T $f($T %x$y) nounwind {
entry:
$b  ret $T $r
})",
               {{'T', type},
                {'f', routine.symbol()},
                {'y', routine.arity == 2 ? text(", ", type, " %y") : ""},
                {'b', body},
                {'r', result}});
  }

  void write_expansion(const Routine& routine) {
    ScalarProgram program;
    const int port = program.add_port({routine.dtype, 2});
    const Scalar x = program.load(port, 0);
    const Scalar y = routine.arity == 2 ? program.load(port, 1) : Scalar{};
    const Scalar result = maths::expand(routine.function, x, y);
    program.store(port, 0, result);

    const Schedule schedule(program, Callee::c_library);
    FunctionWriter function(schedule, lanes_, needs_);
    function.bind(x.id, "%x");
    function.bind(y.id, "%y");
    function.write(schedule.hoisted());
    function.write(schedule.looped());
    define(routine, function.body(), function.value(result.id));
  }

  // The C library's function, called for each lane.
  void write_by_lane(const Routine& routine) {
    const std::string element = ir::type(routine.dtype, 1);
    const std::string type = ir::type(routine.dtype, lanes_);
    const std::string name =
        text("@", routine.function, routine.dtype == DType::float32 ? "f" : "");
    const bool binary = routine.arity == 2;
    ir::append(text_, binary ? "declare $E $f($E, $E)" : "declare $E $f($E)",
               {{'E', element}, {'f', name}});

    std::string body;
    std::string result = "poison";
    for (int lane = 0; lane < lanes_; ++lane) {
      const std::string index = lanes_ == 1 ? "" : text(lane);
      const auto line = [&](std::string_view pattern) {
        ir::append(body, pattern,
                   {{'E', element}, {'T', type}, {'f', name}, {'i', index}, {'r', result}});
      };
      if (lanes_ > 1) {
        line("  %x$i = extractelement $T %x, i64 $i");
        line(binary ? "  %y$i = extractelement $T %y, i64 $i" : "");
      }
      line(binary ? "  %z$i = call $E $f($E %x$i, $E %y$i)" : "  %z$i = call $E $f($E %x$i)");
      if (lanes_ > 1) {
        line("  %filled$i = insertelement $T $r, $E %z$i, i64 $i");
      }
      result = lanes_ == 1 ? "%z" : "%filled" + index;
    }
    define(routine, body, result);
  }

  int lanes_;
  std::string text_;
  Needs needs_;
  int parts_ = 0;
  bool uses_heap_ = false;
};

}  // namespace

IrModule write_module(const ScalarProgram& program, int lanes, bool plain_products) {
  ScalarProgram lowered;
  const Callee callee = lower(program, plain_products, lowered);
  const Schedule schedule(lowered, callee);
  const bool affordable =
      schedule.hoisted().size() + schedule.looped().size() <= most_optimized_steps;
  return {ModuleWriter(lanes).write(schedule),
          affordable ? host::Optimization::full : host::Optimization::none};
}

}  // namespace pullback::detail
