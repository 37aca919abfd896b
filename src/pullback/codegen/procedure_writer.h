#pragma once

#include "pullback/codegen/module.h"
#include "pullback/ir/procedure.h"

namespace pullback::detail {

// The module's kernel takes the frame in place of ports, and ignores the count of packs.
IrModule write_module(const Procedure& procedure);

}  // namespace pullback::detail
