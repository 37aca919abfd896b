// Members that differ in their branch or their number of steps each keep or replace their whole
// carry at each step. If a step touches only a few of its elements, they had better run one after
// another.
#pragma once

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// Whether a pass over the carry costs far more than a step does.
bool touches_little(const Loop& loop);

// Whether the batched form of such a loop's step makes that pass.
bool passes_over_carry(const StagedStep& batched);

// `f` of each member's `inputs`, as a scan over the members.
Arrays member_by_member(const Arrays& inputs, const Flags& batched, const Size& members,
                        ArraysFunction f);

}  // namespace pullback::detail
