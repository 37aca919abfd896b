#include "pullback/ir/fold.h"

#include <limits>

#include "pullback/ir/scalar.h"

namespace pullback::detail {

Scalar folded(Fold fold, Scalar total, Scalar term) {
  if (fold == Fold::none || fold == Fold::add) {
    return fold == Fold::add ? total + term : term;
  }
  const Scalar stays = fold == Fold::maximum ? total > term : total < term;
  return select(stays | (total != total), total, term);  // NOLINT(misc-redundant-expression)
}

Scalar neutral(ScalarProgram& program, Fold fold, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();  // Integers saturate.
  return program.literal(dtype, fold == Fold::add       ? -0.0
                                : fold == Fold::minimum ? infinity
                                                        : -infinity);
}

Scalar empty_total(ScalarProgram& program, Fold fold, DType dtype) {
  return fold == Fold::add ? program.literal(dtype, 0) : neutral(program, fold, dtype);
}

}  // namespace pullback::detail
