// How many terms become one element.
#pragma once

#include <cstdint>

#include "pullback/ir/scalar_program.h"

namespace pullback {

// With `none`, the last term wins. In an extremum, NaN does.
enum class Fold : std::uint8_t { none, add, minimum, maximum };

namespace detail {

Scalar folded(Fold fold, Scalar total, Scalar term);

// The term that changes no bit of any total.
Scalar neutral(ScalarProgram& program, Fold fold, DType dtype);

// The total of no terms. Unlike the neutral term, it is +0 for a sum.
Scalar empty_total(ScalarProgram& program, Fold fold, DType dtype);

}  // namespace detail
}  // namespace pullback
