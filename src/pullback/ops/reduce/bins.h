// Counts in bins. They are differentiable in their weights, and constant in what is counted.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "pullback/graph/array.h"

namespace pullback {

// How often each of 0, 1, ... occurs in the vector `x`, or the sum of its weights in float64. The
// size depends on the data, unless `length` is given: larger numbers are then left out.
Array bincount(const Array& x, const Array& weights = {}, const Size& minlength = 0,
               const std::optional<Size>& length = std::nullopt);

// The i for which bins[i - 1] <= x < bins[i], or with `right`, bins[i - 1] < x <= bins[i]. If the
// bins fall, i - 1 and i change places.
Array digitize(const Array& x, const Array& bins, bool right = false);

// NumPy's rules for the width of a bin. The number of bins then depends on the data.
enum class BinRule : std::uint8_t { automatic, fd, doane, scott, rice, sturges, sqrt };

struct HistogramOptions {
  // A scalar is a number of equal bins, and a vector is their edges.
  std::variant<Array, BinRule> bins = Array(10);
  // The outer edges of equal bins. Undefined, they are the extremes of the data.
  Array low;
  Array high;
  Array weights;         // With the shape of the data.
  bool density = false;  // Whether to scale the counts so that their integral is 1.
};

struct Histogram {
  Array counts;
  Array edges;
};

// A bin holds its left edge, and the last one its right edge too. NaN is in no bin.
Histogram histogram(const Array& x, const HistogramOptions& options = {});
Array histogram_bin_edges(const Array& x, const HistogramOptions& options = {});

}  // namespace pullback
