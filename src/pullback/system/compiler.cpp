// The compiler seam on LLVM's C API.
#include "pullback/core/compiler.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>

#include <bit>
#include <mutex>
#include <type_traits>

#include "pullback/core/error.h"
#include "pullback/core/fork_safe_mutex.h"

namespace pullback::detail::host {
namespace {

template <auto Dispose>
struct Disposer {
  void operator()(auto* handle) const { Dispose(handle); }
};

template <class Handle, auto Dispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Disposer<Dispose>>;

using Message = Owned<char*, LLVMDisposeMessage>;
using Context = Owned<LLVMContextRef, LLVMContextDispose>;
using Module = Owned<LLVMModuleRef, LLVMDisposeModule>;
using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;
using Layout = Owned<LLVMTargetDataRef, LLVMDisposeTargetData>;
using Buffer = Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer>;

// Held inside LLVM, whose own locks a fork would leave taken.
ForkSafeMutex<struct InsideLlvm> llvm_mutex;

// For the calls that report through a message in their last argument.
template <class... Arguments>
void call(const char* action, auto function, Arguments... arguments) {
  char* text = nullptr;
  const bool failed = function(arguments..., &text) != 0;
  const Message message(text);
  if (failed) {
    throw HostError("LLVM could not ", action, ": ", text != nullptr ? text : "no reason given");
  }
}

void check(LLVMErrorRef error) {
  if (error != nullptr) {
    const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
    throw HostError("LLVM could not link a kernel: ", message.get());
  }
}

Machine native_machine(Optimization optimization) {
  static const bool missing =
      LLVMInitializeNativeTarget() != 0 || LLVMInitializeNativeAsmPrinter() != 0;
  if (missing) {
    throw HostError("This build of LLVM has no back end for this CPU.");
  }
  const Message triple(LLVMGetDefaultTargetTriple());
  LLVMTargetRef target = nullptr;
  call("find this CPU", LLVMGetTargetFromTriple, triple.get(), &target);
  return Machine(LLVMCreateTargetMachine(
      target, triple.get(), Message(LLVMGetHostCPUName()).get(),
      Message(LLVMGetHostCPUFeatures()).get(),
      optimization == Optimization::full ? LLVMCodeGenLevelDefault : LLVMCodeGenLevelNone,
      LLVMRelocPIC, LLVMCodeModelSmall));
}

Buffer object_file(const std::string& source, Optimization optimization) {
  const Machine machine = native_machine(optimization);
  const Context context(LLVMContextCreate());
  LLVMModuleRef parsed = nullptr;
  call("parse a kernel", LLVMParseIRInContext, context.get(),
       LLVMCreateMemoryBufferWithMemoryRange(source.c_str(), source.size(), "kernel", 1), &parsed);
  const Module module(parsed);
  LLVMSetTarget(parsed, Message(LLVMGetTargetMachineTriple(machine.get())).get());
  LLVMSetModuleDataLayout(parsed, Layout(LLVMCreateTargetDataLayout(machine.get())).get());
  call("verify a kernel", LLVMVerifyModule, parsed, LLVMReturnStatusAction);

  LLVMMemoryBufferRef object = nullptr;
  call("compile a kernel", [&](char** message) {
    return LLVMTargetMachineEmitToMemoryBuffer(machine.get(), parsed, LLVMObjectFile, message,
                                               &object);
  });
  return Buffer(object);
}

void dispose_jit(LLVMOrcLLJITRef jit) {
  const std::scoped_lock lock(llvm_mutex);
  LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

}  // namespace

// Each kernel has a JIT of its own, because a shared one keeps about 8 KB of every dropped kernel.
MachineCode compile_module(const std::string& module, const char* entry,
                           Optimization optimization) {
  Owned<LLVMOrcLLJITRef, dispose_jit> owner;  // Outlives the lock, which dropping it takes.
  LLVMOrcExecutorAddress address = 0;
  {
    const std::scoped_lock lock(llvm_mutex);
    Buffer object = object_file(module, optimization);
    LLVMOrcLLJITRef jit = nullptr;
    check(LLVMOrcCreateLLJIT(&jit, nullptr));
    owner.reset(jit);
    check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object.release()));
    check(LLVMOrcLLJITLookup(jit, &address, entry));
  }
  return {std::bit_cast<void*>(address), std::move(owner)};
}

}  // namespace pullback::detail::host
