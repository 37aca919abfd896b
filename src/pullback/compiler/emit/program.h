// A region as machine code, for inputs that lie in one way.
#pragma once

#include "pullback/codegen/kernel_cache.h"
#include "pullback/compiler/emit/routine.h"

namespace pullback::detail::compiler {

struct Program {
  Program(const Block& block, const Storage& storage, const Strides& strides, bool plain_products);

  Frame frame;
  std::vector<Routine> routines;
  std::vector<const Statement*> loops;
  Kernel kernel;
};

// A line for each nest, with its loops from the outermost.
std::string describe(const Block& block, const Storage& storage);

}  // namespace pullback::detail::compiler
