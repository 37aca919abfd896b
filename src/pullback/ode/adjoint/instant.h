#pragma once

namespace pullback::detail::integration {

// A time, as the nearest double and the rest. A step or a crossing can then be far shorter or
// sharper than the spacing of doubles there, so the origin of time changes no result.
struct Instant {
  // Knuth's two-sum.
  [[nodiscard]] Instant after(double duration) const {
    const double rest = excess + duration;
    const double sum = t + rest;
    const double taken = sum - t;
    return {sum, (t - (sum - taken)) + (rest - taken)};
  }
  [[nodiscard]] double until(double time) const { return (time - t) - excess; }
  [[nodiscard]] double since(const Instant& other) const {
    return (t - other.t) + (excess - other.excess);
  }

  double t = 0;
  double excess = 0;
};

}  // namespace pullback::detail::integration
