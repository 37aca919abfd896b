// Running a user's rule that must be linear, or its transpose. Transposing alone would drop a
// constant term without a word, so the rule is traced and examined first.
#pragma once

#include <cstddef>
#include <string>

#include "pullback/graph/stage.h"

namespace pullback::detail {

// An operation that is as linear as its rule says in its first inputs, whatever made the others.
class RuleBoundary {
 public:
  [[nodiscard]] virtual std::size_t argument_count() const = 0;

 protected:
  ~RuleBoundary() = default;
};

// `rule(seeds)`, in which a zero seed wins over inf and NaN. Raises TraceError, beginning with
// `subject`, if the rule is plainly not linear in the floating seeds.
Arrays apply_linear(const std::string& subject, ArraysFunction rule, const Arrays& seeds);

// The transpose of `rule`, whose seeds are like `like`, for the `wanted` ones.
Cotangents apply_transposed(const std::string& subject, ArraysFunction rule, const Arrays& like,
                            const Flags& wanted, const Cotangents& cotangents);

}  // namespace pullback::detail
