#pragma once

#include <cstdint>
#include <vector>

#include "pullback/control/loop/loop.h"
#include "pullback/control/packing.h"

namespace pullback::detail {

// How the cotangents of a loop's rows and captures leave the steps of its reverse pass.
class LoopCotangents {
 public:
  explicit LoopCotangents(const Loop& loop) : loop_(loop) {}

  // Inside the step: adds a cotangent for each row and capture to its `ys` and `sums`.
  void send(const Cotangents& cotangents, const Arrays& primals, LoopValues& step);
  // After the loop: those of `xs` and of the captures.
  [[nodiscard]] Cotangents receive(const LoopValues& results) const;

 private:
  enum class Route : std::uint8_t {
    rows,
    slices,   // Stacked, at a cost that follows the slices and not the table.
    factors,  // Of a thin product. Stacked, they give the sum over all steps as one product.
    summed,   // In float64, so that the error does not grow with the steps.
  };

  const Loop& loop_;
  Packings packings_;
  std::vector<Route> routes_;
  std::vector<DType> dtypes_;
  Flags counts_live_;  // Whether a further sum counts the steps at which each element is live.
};

}  // namespace pullback::detail
