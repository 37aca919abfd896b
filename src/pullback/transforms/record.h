// The first steps of every public derivative: choosing the arguments, and recording the function.
#pragma once

#include <string_view>
#include <vector>

#include "pullback/transforms/derivatives.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {

struct Partial {
  Function f;
  Arrays primals;
};

// `f` as a function of the arguments at `argnums` alone. It refers to all three.
Partial with_others_fixed(std::string_view caller, const Function& f, const Arrays& args,
                          const std::vector<int>& argnums);

// A tape that tracks all of `primals`. Raises TraceError unless they are floating.
Tape record(std::string_view caller, const Function& f, const Arrays& primals);
// The same for a tape that is to be pulled back, for which operations may prepare as they run.
Tape record_for_reverse(std::string_view caller, const Function& f, const Arrays& primals);

}  // namespace pullback::detail
