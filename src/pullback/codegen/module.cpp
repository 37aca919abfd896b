#include "pullback/codegen/module.h"

#include <algorithm>
#include <utility>

#include "pullback/codegen/function_writer.h"
#include "pullback/codegen/maths.h"
#include "pullback/core/error.h"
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

// It has a kernel's signature, as a tail call needs.
[[noreturn]] void raise_no_frame(void* const* /*ports*/, std::int64_t bytes) {
  throw MemoryError("Could not allocate ", bytes >> 10, " KiB of scratch for compiled code.");
}

class ModuleWriter {
 public:
  explicit ModuleWriter(int lanes) : lanes_(lanes) {}

  std::string write(const Schedule& schedule) && {
    if (const std::int64_t on_heap = write_kernel(schedule, "", kernel_symbol); on_heap > 0) {
      write_entry_with_heap(on_heap);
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

  // Defines `symbol(ports, packs)` with its frame on the stack, and returns 0. Or else it defines
  // `symbol_in(ports, packs, frame)`, and returns the bytes that its frame and its loops' take.
  std::int64_t write_kernel(const Schedule& schedule, std::string_view linkage,
                            std::string_view symbol) {
    FunctionWriter kernel(schedule, lanes_, needs_);
    const std::size_t first_loop = needs_.loops.size();
    if (schedule.parts().empty()) {
      write_whole(schedule, kernel);
    } else {
      write_in_parts(schedule, kernel);
    }
    const std::int64_t own = std::int64_t{8} * lanes_ * schedule.slot_count();
    std::int64_t on_heap = own > largest_stack_frame ? own : 0;
    for (std::size_t number = first_loop, end = needs_.loops.size(); number < end; ++number) {
      if (const std::int64_t inner = write_loop(*needs_.loops[number], number, own); inner > 0) {
        on_heap = std::max(on_heap, 2 * own + inner);
      }
    }
    const bool on_stack = on_heap == 0 && (own > 0 || !schedule.parts().empty());
    ir::append(text_, R"(define $k nounwind {
entry:
$a$b  br label %latch
latch:
  %next = add nuw nsw i64 %pack, 1
  %more = icmp slt i64 %next, %packs
  br i1 %more, label %loop, label %done
done:
  ret void
})",
               {{'k', on_heap > 0 ? text("internal void @", symbol,
                                         "_in(ptr %ports, i64 %packs, ptr %frame)")
                                  : text(linkage, "void @", symbol, "(ptr %ports, i64 %packs)")},
                {'a', on_stack ? text("  %frame = alloca [", own, " x i8], align 64\n") : ""},
                {'b', kernel.body()}});
    return on_heap;
  }

  // No exception can pass through machine code that has no unwind tables. A tail call leaves none
  // of it on the stack, so the error goes straight to the kernel's caller.
  void write_entry_with_heap(std::int64_t bytes) {
    ir::append(text_, R"(declare ptr @malloc(i64)
declare void @free(ptr)
define void @$k(ptr %ports, i64 %packs) nounwind {
entry:
  %frame = call ptr @malloc(i64 $n)
  %failed = icmp eq ptr %frame, null
  br i1 %failed, label %fail, label %run
fail:
  musttail call void inttoptr (i64 $r to ptr)(ptr %ports, i64 $n)
  ret void
run:
  call void @$k_in(ptr %ports, i64 %packs, ptr %frame)
  call void @free(ptr %frame)
  ret void
})",
               {{'k', kernel_symbol},
                {'n', text(bytes)},
                {'r', text(reinterpret_cast<std::intptr_t>(&raise_no_frame))}});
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

  // The body is a kernel of its own, on one pack. Returns the bytes that it takes of the heap. Its
  // state lies in a frame of `outer_bytes`, so what begins that far after the state is free.
  std::int64_t write_loop(const ScalarProgram& body, std::size_t number, std::int64_t outer_bytes) {
    ScalarProgram lowered;
    const Callee callee = expand(body, /*plain_products=*/false, lowered);
    const std::int64_t on_heap =
        write_kernel(Schedule(lowered, callee), "internal ", text("body", number));
    ir::append(text_, R"(define internal void @loop$n(ptr %state) nounwind {
entry:
  %ports = alloca [$p x ptr]
  store ptr %state, ptr %ports
  %frame = getelementptr i8, ptr %state, i64 $o
  br label %again
again:
  call void @body$n$c
  %first = load $T, ptr %state, align 1
  %going = fcmp one $T %first, zeroinitializer
  %lanes = bitcast $M %going to i$W
  %any = icmp ne i$W %lanes, 0
  br i1 %any, label %again, label %done
done:
  ret void
})",
               {{'n', text(number)},
                {'o', text(outer_bytes)},
                {'c', on_heap > 0 ? "_in(ptr %ports, i64 1, ptr %frame)" : "(ptr %ports, i64 1)"},
                {'p', text(body.ports().size())},
                {'W', text(lanes_)},
                {'T', ir::type(DType::float64, lanes_)},
                {'M', ir::type(DType::boolean, lanes_)}});
    return on_heap;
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
};

}  // namespace

IrModule write_module(const ScalarProgram& program, int lanes, bool plain_products) {
  ScalarProgram lowered;
  const Callee callee = expand(program, plain_products, lowered);
  const Schedule schedule(lowered, callee);
  const bool affordable =
      schedule.hoisted().size() + schedule.looped().size() <= most_optimized_steps;
  return {ModuleWriter(lanes).write(schedule),
          affordable ? host::Optimization::full : host::Optimization::none};
}

}  // namespace pullback::detail
