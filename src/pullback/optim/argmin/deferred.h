// A function that is traced only when the program runs, and its sizes and indices are known.
//
// A pattern is read from indices, so a Hessian would be dense if those were merely traced.
#pragma once

#include "pullback/transforms/derivatives.h"

namespace pullback::detail {

struct DeferredResult {
  DType dtype = DType::float64;
  int like = -1;  // The input whose shape it has, or -1 for a scalar.
};

// `f(inputs)`, traced again for each new set of shapes and of numbers in the `fixed` inputs. It
// must capture nothing that is traced, and own what it refers to. A derivative runs it once more.
Arrays apply_deferred(Function f, const Arrays& inputs, const Flags& fixed,
                      std::vector<DeferredResult> results);

}  // namespace pullback::detail
