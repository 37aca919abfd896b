// Finds what a statement reads and writes, by running its formula on variables.
#pragma once

#include "pullback/compiler/flow.h"

namespace pullback::detail::compiler {

// Whether statements can run over the shape. It must not be empty, or overflow an offset.
bool has_ordinary_shape(const ValueType& type);

// Fills in the statement's axes, uses and cost. False if its operation declines to be unrolled.
bool probe(Statement& statement);

// Sets or folds each element of `target` from the same one of `source`.
Statement copy_statement(const Source* target, const Source* source, Fold fold = Fold::none);

// Sets each element of `target` to the total of no terms.
Statement clearing_statement(const Source* target, Fold fold);

}  // namespace pullback::detail::compiler
