// Closes in on the first time at which one of several margins turns negative.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/core/function_ref.h"

namespace pullback::detail::integration {

struct Sample {
  // A margin of NaN is crossed.
  [[nodiscard]] bool is_crossed() const;

  double t = 0;
  std::vector<double> margins;
};

// Two times close together: no margin is negative at the first, and one is at the second.
struct Bracket {
  double inside = 0;
  double outside = 0;
};

// Fills in the margins of a sample.
using Measure = FunctionRef<void(Sample&)>;

struct Span {
  Sample start;
  Sample end;
};

// A fraction of a second's work. A margin that needs more cancels almost exactly.
inline constexpr int most_spans = 1'000'000;

// Halves the span until `is_decided` says that no margin crosses more than once in a part, or the
// part is no wider than `tolerance`. Returns the first part that ends crossed.
std::optional<Span> first_crossed_span(Sample start, Sample end, Measure measure,
                                       FunctionRef<bool(const Sample&, Sample&)> is_decided,
                                       double tolerance);

// Stops at a width of `tolerance`, or at neighbouring doubles. If `departs`, a margin that starts
// at about zero is first given the chance to rise, as the height of a ball does after a bounce.
Bracket narrow(Sample inside, Sample outside, Measure measure, double tolerance, bool departs);

// Drops from both samples the margins that are not crossed at the end, and returns the `guards` of
// the rest. No margin crosses twice in such a span, so only those can narrow it.
std::vector<std::int64_t> keep_crossed(Span& span, const std::vector<std::int64_t>& guards);

}  // namespace pullback::detail::integration
