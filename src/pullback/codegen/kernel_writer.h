// A scalar program with ports, as a kernel that runs it on packs of lanes.
#pragma once

#include "pullback/codegen/module.h"

namespace pullback::detail {

// With `plain_products`, `chain` is an ordinary product.
IrModule write_module(const ScalarProgram& program, int lanes, bool plain_products);

// A function `void (ptr state)` that runs the body of an `iterate` until all lanes have finished.
struct Iteration {
  std::string symbol;
  // What it takes of the memory that begins `state_bytes` after the state, if its frame is too
  // large for the stack.
  std::int64_t more_bytes = 0;
};

Iteration write_iteration(const ScalarProgram& body, int lanes, std::int64_t state_bytes,
                          Module& module);

}  // namespace pullback::detail
