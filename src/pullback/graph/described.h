#pragma once

#include <optional>
#include <string>

#include "pullback/graph/op.h"

namespace pullback::detail {

// An operation that also derives from this has more to tell `explain` than its attributes.
class Described {
 public:
  // Whole lines. `inputs` is missing if one has a size that is not known yet.
  [[nodiscard]] virtual std::string describe(const std::optional<TensorTypes>& inputs) const = 0;

 protected:
  ~Described() = default;
};

}  // namespace pullback::detail
