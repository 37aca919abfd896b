#pragma once

#include "pullback/codegen/pack_writer.h"

namespace pullback::detail {

struct NestText {
  std::string allocas;  // They belong at the start of the function.
  std::string body;     // It goes on in the block before it, and leaves a block open.
  std::int64_t steps = 0;
};

// The function must call its frame `%frame`.
NestText write_nest(const Nest& nest, const NestNames& names, Module& module);

}  // namespace pullback::detail
