// The first steps of every public derivative: choosing the arguments, and recording the function.
#pragma once

#include <string_view>
#include <vector>

#include "pullback/graph/parts.h"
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

// The tape of a user's function, which holds the parts of its complex arguments and results.
struct Recording {
  // Tracks the `active` primals. Raises TraceError unless those are floating or complex.
  Recording(std::string_view caller, const Function& f, const Arrays& primals, const Flags& active);

  // The results, from a tangent for each argument, and the reverse. Undefined is zero going in,
  // and zeros come out. What goes in has the dtype of its value.
  [[nodiscard]] Arrays outputs() const { return results.join(tape.outputs()); }
  [[nodiscard]] Arrays push_forward(const Arrays& tangents) const;
  [[nodiscard]] Arrays pull_back(const Arrays& cotangents) const;

  Parts arguments;
  Parts results;
  Arrays inputs;  // Of the tape.
  Tape tape;
};

// One that tracks all of `primals`.
Recording record(std::string_view caller, const Function& f, const Arrays& primals);
// The same for one that is to be pulled back, for which operations may prepare as they run.
Recording record_for_reverse(std::string_view caller, const Function& f, const Arrays& primals);

}  // namespace pullback::detail
