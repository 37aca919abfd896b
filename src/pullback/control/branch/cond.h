// A choice between functions that can wait until the program runs.
#pragma once

#include "pullback/control/labels.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {

// `if_true(operands)` or `if_false(operands)`, as the scalar `predicate` decides. Both are traced,
// and must give arrays of the same types; a weak scalar takes the dtype of its counterpart. The one
// that is not taken does not run, so it raises nothing and adds nothing to a derivative.
Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false,
            const Arrays& operands = {});

// `branches[index](operands)`, in the same way, for a cost that is logarithmic in their number. An
// index that is negative or too large raises IndexError.
Arrays switch_(const Array& index, const std::vector<Function>& branches,
               const Arrays& operands = {});

namespace detail {

Arrays cond(const Array& predicate, const Function& if_true, const Function& if_false,
            const Arrays& operands, const Labels& labels);
Arrays switch_(const Array& index, const std::vector<Function>& branches, const Arrays& operands,
               const Labels& labels);

}  // namespace detail
}  // namespace pullback
