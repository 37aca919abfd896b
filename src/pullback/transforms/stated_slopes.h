// Operations whose derivative is a user's rule, and so may be infinite anywhere.
#pragma once

#include "pullback/graph/algebra.h"
#include "pullback/graph/op.h"

namespace pullback::detail {

class StatedSlopes {
 public:
  // Null for any other operation.
  static const StatedSlopes* of(const Op& op) {
    const auto* stated =
        op.algebra().rule_arguments ? dynamic_cast<const StatedSlopes*>(&op) : nullptr;
    return stated != nullptr && stated->is_users() ? stated : nullptr;
  }

  // The `results` that the rule gave for `seeds`, with NaN where a zero that is `live` has met a
  // slope that is not finite. Any entry of the three lists may be undefined.
  [[nodiscard]] virtual Arrays exposed(const Primal& primal, bool forward, const Arrays& seeds,
                                       const Arrays& live, Arrays results) const = 0;

 protected:
  ~StatedSlopes() = default;

  [[nodiscard]] virtual bool is_users() const = 0;
};

}  // namespace pullback::detail
