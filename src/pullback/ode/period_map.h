// The map P from the state at the start of a period to that at its end.
#pragma once

#include "pullback/ode/posed.h"

namespace pullback::detail::integration {

class PeriodMap {
 public:
  // Raises ValueError unless the period is positive, and the scheduled events repeat with it.
  PeriodMap(const Posed& posed, const Array& period);

  // The same, as a constant to every derivative.
  [[nodiscard]] PeriodMap fixed() const;
  // With NaN in place of an error.
  [[nodiscard]] PeriodMap quiet() const;
  // With tolerances that leave its errors well below `least_drift`.
  [[nodiscard]] PeriodMap tight() const;
  // For the period that follows.
  [[nodiscard]] PeriodMap next() const;

  [[nodiscard]] Array operator()(const Array& y) const;
  // The states at `count` even times, of which the end is the last.
  [[nodiscard]] Array samples(const Array& y, std::int64_t count) const;

  [[nodiscard]] const Array& start() const;
  [[nodiscard]] Array rtol() const;
  [[nodiscard]] const Array& atol() const;
  // The part of its size that a state must move by in a period, to be told from rounding errors.
  [[nodiscard]] double least_drift() const;

 private:
  std::shared_ptr<const Model> model_;
  Arrays inputs_;
  Array period_;
};

}  // namespace pullback::detail::integration
