// The search along one direction for a length that meets Wolfe's conditions. Lengths grow and
// shrink ever faster, so that a first guess which is off by 1e300 costs some tens of trials.
#pragma once

namespace pullback::detail::descent {

class LineSearch {
 public:
  // The function at some length.
  struct Sample {
    double value = 0;
    double noise = 0;  // In the value.
    double slope = 0;
    double bend = 0;  // The second derivative.
  };

  // The slope or else the bend must be negative at the `origin`. Rounding hides a move below the
  // `shortest` length.
  void begin(const Sample& origin, double first_length, double shortest);

  // Whether to end at `length`, where this was found. If not, `length` is the next to try.
  bool accepts(const Sample& trial);
  // For a trial at which the function is not finite.
  void retreat();

  // Whether the slope has risen by more than any bend explains.
  [[nodiscard]] bool sees_jump(const Sample& trial) const;
  // Whether even the shortest length has failed.
  [[nodiscard]] bool is_stuck() const { return low_ == 0 && high_ > 0 && high_ <= shortest_; }
  [[nodiscard]] double promise() const { return -length * (origin_.slope + length * bend() / 2); }

  double length = 1;

 private:
  // That of the model, which has none if it would be positive.
  [[nodiscard]] double bend() const { return origin_.bend < 0 ? origin_.bend : 0; }
  [[nodiscard]] bool is_lower(const Sample& trial) const;
  void shorten(double factor);
  void bisect();

  Sample origin_;
  double shortest_ = 0;
  double low_ = 0;  // The longest length that is known to be too short,
  double low_value_ = 0;
  double high_ = 0;  // and the shortest that is too long. Zero is none.
  int trials_ = 0;
  int long_searches_ = 0;  // Those in a row that have ended beyond their first guess.
};

}  // namespace pullback::detail::descent
