// Which elements of a value a program reads, for rules that hold for some elements only. It follows
// from the program's slicing and indexing, and never from the numbers.
#pragma once

#include <cstddef>
#include <unordered_map>

#include "pullback/ops/families.h"

namespace pullback {

// A fallible operation of one output, whose derivative rules depend on what is read of that output.
class ReadSensitiveOp : public TrailingOp {
 public:
  using TrailingOp::TrailingOp;

  // The inputs to show the rules if only the elements where `read` holds affect the result.
  [[nodiscard]] virtual Arrays inputs_if_only(const Array& read, const Arrays& inputs) const = 0;
};

namespace detail {

struct TapeRecord;

// The inputs to show the rules of a tape's entries, when only its `used` outputs are
// differentiated.
class InputsAsRead {
 public:
  InputsAsRead(const TapeRecord& record, const Flags& used);

  [[nodiscard]] const Arrays& of(const Node& node) const;

 private:
  std::unordered_map<const Node*, Arrays> replaced_;
};

}  // namespace detail
}  // namespace pullback
