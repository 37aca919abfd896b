// A scalar program as a module of LLVM text IR.
#pragma once

#include <string>

#include "pullback/core/compiler.h"
#include "pullback/ir/scalar_program.h"

namespace pullback::detail {

// The module's function `void (void* const* ports, int64_t packs)`.
inline constexpr const char* kernel_symbol = "kernel";

struct IrModule {
  std::string text;
  host::Optimization optimization = host::Optimization::full;  // What its size affords.
};

// With `plain_products`, `chain` is an ordinary product.
IrModule write_module(const ScalarProgram& program, int lanes, bool plain_products);

}  // namespace pullback::detail
