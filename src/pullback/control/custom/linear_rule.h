// Running a user's rule that must be linear, or its transpose. Transposing alone would drop a
// constant term without a word, so the rule is traced and examined first.
#pragma once

#include <optional>
#include <string>

#include "pullback/graph/stage.h"

namespace pullback::detail {

// `rule(seeds)`, in which a zero seed wins over inf and NaN. Raises TraceError, beginning with
// `subject`, if the rule is plainly not linear in the floating seeds.
Arrays apply_linear(const std::string& subject, ArraysFunction rule, const Arrays& seeds);

// The transpose of `rule`, whose seeds are like `like`, for the `wanted` ones.
Cotangents apply_transposed(const std::string& subject, ArraysFunction rule, const Arrays& like,
                            const Flags& wanted, const Cotangents& cotangents);

// A backward `rule` on `seeds` of which some are slices, giving cotangents like `like`. Nothing if
// the rule wants the seeds' numbers. It need not be linear, but then it may make them dense.
std::optional<Cotangents> apply_to_slices(const std::string& subject, ArraysFunction rule,
                                          const Arrays& seeds, const Arrays& like,
                                          const Flags& wanted);

// `as_cotangent` of each. What is undefined is zero.
Cotangents as_cotangents(const Arrays& arrays);

}  // namespace pullback::detail
