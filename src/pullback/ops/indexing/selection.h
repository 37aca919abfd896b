// An index expression, resolved against an array's shape. Reading and updating share it.
#pragma once

#include <vector>

#include "pullback/ops/indexing/index.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {

// Three steps lead from x to x[indices]: a slice for each of `cuts`; `arrange`, which makes a table
// whose `axis` merges all that arrays index; and, if there are any arrays, a gather of `rows`.
class Selection {
 public:
  struct Cut {
    int axis = 0;
    Size start;
    Size count;
    std::int64_t step = 1;
    // Checked, for a range of a fixed size whose place is traced. It is read by a gather.
    Array window = {};

    [[nodiscard]] Array of(const Array& x) const;
    [[nodiscard]] Array indices() const;
  };

  Selection(const Array& x, const Indices& indices);

  // For an update, which must write back each part that it cuts. Scalar arrays become cuts too, if
  // there are cuts and no other arrays, and the cut that leaves the least comes first.
  void cut_narrowly();

  [[nodiscard]] const std::vector<Cut>& cuts() const { return cuts_; }
  [[nodiscard]] Array arrange(const Array& sliced) const;
  // The inverse of `arrange`.
  [[nodiscard]] Array restore(const Array& table) const;

  [[nodiscard]] bool gathers() const { return !picks_.empty(); }
  [[nodiscard]] int axis() const { return axis_; }
  // Checked, and with the shape that the arrays broadcast to.
  [[nodiscard]] Array rows() const;
  // The only array, as a vector, if it is a mask. Otherwise undefined.
  [[nodiscard]] Array lone_mask() const;
  [[nodiscard]] bool has_mask() const;
  // Whether another axis lies between two that arrays index, so that `arrange` must copy.
  [[nodiscard]] bool straddles() const;
  // The place in the flattened x of each element of x[indices]. There must be no mask.
  [[nodiscard]] Array places() const;

  // Roughly, the elements that the first cut leaves, and those that are selected.
  [[nodiscard]] double first_volume() const;
  [[nodiscard]] double volume() const;

 private:
  struct Pick {
    Array array;
    Size length;
    int axis = 0;  // Its first.
  };

  [[nodiscard]] double share_of(const Cut& cut) const;
  void add_cut(Cut cut, const Size& length);
  void add_pick(const Array& array, const Array& x, int first_axis);

  std::vector<Cut> cuts_;
  std::vector<Pick> picks_;
  Shape shape_;
  int axis_ = 0;
  Axes sources_;  // As `rearrange` takes them.
  Shape merged_;  // The sizes that `axis_` merges.
};

}  // namespace pullback::detail
