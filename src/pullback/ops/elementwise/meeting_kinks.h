// Kinks that meet another kink, or a comparison, at one point.
//
// The mean of its own two slopes suits a kink only while the rest of the formula is smooth there.
// Otherwise the elementwise formula around it is applied again, with every kink on the side that
// one motion of a common source enters. That has the same value, and the derivatives of that side.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// Says, while a tape records, whether kinks that meet are looked for. Solvers find their own.
class MeetingKinksScope {
 public:
  explicit MeetingKinksScope(bool heeded);
  MeetingKinksScope(const MeetingKinksScope&) = delete;
  MeetingKinksScope& operator=(const MeetingKinksScope&) = delete;
  ~MeetingKinksScope();

  [[nodiscard]] static bool are_heeded();

 private:
  bool outer_;
};

// These give the result of `op`, or nothing if it needs no change.

// For `abs`, `maximum` or `minimum` of a kinked function of one array: its slope at a tie is the
// mean of the two one-sided slopes of the whole formula.
Array kink_after_kinks(const OpPtr& op, const Arrays& operands);

// For `where`: at a tie of its comparison, the kinks in its branches take the side on which the
// comparison keeps its result.
Array choice_of_kinks(const OpPtr& op, const Arrays& operands);

// A derivative does not record the bools of a comparison. This keeps what `choice_of_kinks` needs.
void remember_comparison(const Array& result, const OpPtr& op, const Arrays& operands);

// `where(tie, sided, plain)`, for a kink `plain` and an equal of it that has other derivatives.
Array at_tie(const Array& tie, const Array& sided, const Array& plain);
// The `plain` of the `at_tie` that made `x`, or else `x`.
Array without_sides(const Array& x);

}  // namespace pullback::detail
