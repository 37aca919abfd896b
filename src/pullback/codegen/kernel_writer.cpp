#include "pullback/codegen/kernel_writer.h"

#include <algorithm>
#include <utility>

#include "pullback/codegen/function_writer.h"
#include "pullback/core/error.h"
#include "pullback/core/text.h"

namespace pullback::detail {
namespace {

// Ports and uniform values are read before the loop if there are registers to keep them in. More
// would only be spilled, at a loss for a call of one pack.
constexpr std::size_t spare_registers = 10;
// A larger frame goes on the heap, since a thread's stack may be as small as 512 KB.
constexpr std::int64_t largest_stack_frame = 64 << 10;
// It has a kernel's signature, as a tail call needs.
[[noreturn]] void raise_no_frame(void* const* /*ports*/, std::int64_t bytes) {
  throw MemoryError("Could not allocate ", bytes >> 10, " KiB of scratch for compiled code.");
}

void add(Module& module, std::string_view pattern, std::initializer_list<ir::Field> fields) {
  std::string definition;
  ir::append(definition, pattern, fields);
  module.add(definition);
}

void begin_loop(FunctionWriter& kernel) {
  kernel.code().line(R"(br label %before
before:
  %some = icmp sgt i64 %packs, 0
  br i1 %some, label %loop, label %done
loop:
  %pack = phi i64 [0, %before], [%next, %latch])");
}

void write_whole(const Schedule& schedule, FunctionWriter& kernel) {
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

// Returns what the parts' iterations take of the heap.
std::int64_t write_in_parts(const Schedule& schedule, int lanes, FunctionWriter& kernel,
                            Module& module) {
  bool looping = false;
  std::int64_t more_bytes = 0;
  for (const Part& part : schedule.parts()) {
    if (!part.hoisted && !std::exchange(looping, true)) {
      begin_loop(kernel);
    }
    const std::string symbol = module.new_symbol("part");
    FunctionWriter function(schedule, lanes, module);
    function.write(part.steps);
    function.write(part.stores);
    more_bytes = std::max(more_bytes, function.more_bytes());
    add(module, R"(define internal void $f(ptr %ports, i64 %pack, ptr %frame) nounwind {
entry:
$b  ret void
})",
        {{'f', symbol}, {'b', function.code().lines}});
    kernel.code().line("call void $f(ptr %ports, i64 $p, ptr %frame)",
                       {{'f', symbol}, {'p', looping ? "%pack" : "0"}});
  }
  return more_bytes;
}

// Defines `symbol(ports, packs)` with its frame on the stack, and returns 0. Or else it defines
// `symbol_in(ports, packs, frame)`, and returns the bytes that its frame and its iterations' take.
std::int64_t write_kernel(const Schedule& schedule, int lanes, std::string_view linkage,
                          std::string_view symbol, Module& module) {
  FunctionWriter kernel(schedule, lanes, module);
  std::int64_t inner = 0;
  if (schedule.parts().empty()) {
    write_whole(schedule, kernel);
    inner = kernel.more_bytes();
  } else {
    inner = write_in_parts(schedule, lanes, kernel, module);
  }
  const std::int64_t own = kernel.frame_bytes();
  const std::int64_t on_heap = inner > 0 ? 2 * own + inner : own > largest_stack_frame ? own : 0;
  const bool on_stack = on_heap == 0 && (own > 0 || !schedule.parts().empty());
  add(module, R"(define $k nounwind {
entry:
$a$b  br label %latch
latch:
  %next = add nuw nsw i64 %pack, 1
  %more = icmp slt i64 %next, %packs
  br i1 %more, label %loop, label %done
done:
  ret void
})",
      {{'k', on_heap > 0 ? text("internal void ", symbol, "_in(ptr %ports, i64 %packs, ptr %frame)")
                         : text(linkage, "void ", symbol, "(ptr %ports, i64 %packs)")},
       {'a', on_stack ? text("  %frame = alloca [", own, " x i8], align 64\n") : ""},
       {'b', kernel.code().lines}});
  return on_heap;
}

// No exception can pass through machine code that has no unwind tables. A tail call leaves none
// of it on the stack, so the error goes straight to the kernel's caller.
void write_entry_with_heap(std::int64_t bytes, Module& module) {
  add(module, R"(declare ptr @malloc(i64)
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

}  // namespace

// The body is a kernel of its own, on one pack.
Iteration write_iteration(const ScalarProgram& body, int lanes, std::int64_t state_bytes,
                          Module& module) {
  std::pair key{lanes, body.structure()};
  if (const auto found = module.iterations.find(key); found != module.iterations.end()) {
    return {found->second};
  }
  ScalarProgram expanded;
  const Callee callee = expand(body, /*plain_products=*/false, expanded);
  const std::string symbol = module.new_symbol("iteration");
  const std::int64_t on_heap =
      write_kernel(Schedule(expanded, callee), lanes, "internal ", symbol + ".body", module);
  add(module, R"(define internal void $n(ptr %state) nounwind {
entry:
  %ports = alloca [$p x ptr]
  store ptr %state, ptr %ports
  %frame = getelementptr i8, ptr %state, i64 $o
  br label %test
again:
  call void $n.body$c
  br label %test
test:
  %first = load $T, ptr %state, align 1
  %going = fcmp one $T %first, zeroinitializer
  %lanes = bitcast $M %going to i$W
  %any = icmp ne i$W %lanes, 0
  br i1 %any, label %again, label %done
done:
  ret void
})",
      {{'n', symbol},
       {'o', text(state_bytes)},
       {'c', on_heap > 0 ? "_in(ptr %ports, i64 1, ptr %frame)" : "(ptr %ports, i64 1)"},
       {'p', text(body.ports().size())},
       {'W', text(lanes)},
       {'T', ir::type(DType::float64, lanes)},
       {'M', ir::type(DType::boolean, lanes)}});
  if (on_heap == 0) {
    module.iterations.emplace(std::move(key), symbol);
  }
  return {symbol, on_heap};
}

IrModule write_module(const ScalarProgram& program, int lanes, bool plain_products) {
  ScalarProgram expanded;
  const Callee callee = expand(program, plain_products, expanded);
  const Schedule schedule(expanded, callee);
  Module module;
  if (const std::int64_t on_heap =
          write_kernel(schedule, lanes, "", text("@", kernel_symbol), module);
      on_heap > 0) {
    write_entry_with_heap(on_heap, module);
  }
  return std::move(module).finish(std::ssize(schedule.hoisted()) + std::ssize(schedule.looped()));
}

}  // namespace pullback::detail
