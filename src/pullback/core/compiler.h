// The host's way from LLVM text IR to machine code: the C API of LLVM in the C++ library, and
// llvmlite in the Python module.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace pullback::detail::host {

enum class Optimization : std::uint8_t { none, full };

struct MachineCode {
  void* entry = nullptr;
  // The code lives as long as this does. Any thread may drop it at any time.
  std::shared_ptr<const void> owner;
};

// Verifies `module`, compiles it for this CPU, and finds its function `entry`. The module may call
// the C library. Only LLVM's back end runs: nothing is inlined, merged or hoisted in the IR.
// Safe from any thread, with the host locked or not, and across a fork. Throws `HostError`.
MachineCode compile_module(const std::string& module, const char* entry, Optimization optimization);

}  // namespace pullback::detail::host
