// The log density of the unbounded coordinates, compiled with its gradient.
#pragma once

#include <string>

#include "pullback/infer/sampling/space.h"
#include "pullback/runtime/jit.h"

namespace pullback::infer::detail {

struct Point {
  Vector x;
  Vector gradient = {};
  double log_density = 0;
};

// Safe from several threads at once.
class Density {
 public:
  Density(const ScalarFunction& log_density, Space space);

  [[nodiscard]] const Space& space() const { return space_; }
  // The rounding unit of its value.
  [[nodiscard]] double epsilon() const { return epsilon_; }

  // Raises unless the density and its gradient are finite there.
  [[nodiscard]] Point start(std::int64_t chain) const;
  // Fills in `point` from its `x`, and says whether all of it is finite. If it is not, `failure`
  // is set to why, unless `x` itself has overflowed.
  bool evaluate(Point& point, std::string* failure = nullptr) const;

 private:
  [[nodiscard]] pullback::detail::Executable traced(const ScalarFunction& log_density);
  void compute(Point& point) const;

  Space space_;
  double epsilon_ = 0;
  pullback::detail::Executable program_;
};

}  // namespace pullback::infer::detail
