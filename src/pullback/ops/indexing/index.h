// NumPy's indexing, and updates through it.
#pragma once

#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

// Python's `start:stop:step`.
struct Range {
  std::optional<Size> start;
  std::optional<Size> stop;
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

// An array of integers, or a mask of bools, gathers, so the cotangent is slices. A plain integer
// or a range does not.
using Index = std::variant<std::int64_t, Range, Array, NewAxis, Ellipsis>;
using Indices = std::vector<Index>;

// x[indices].
Array index(const Array& x, const Indices& indices);

// Python's `x.at[indices]`. Each update returns a new array with the shape and dtype of `x`.
// The values broadcast to the shape of x[indices], and may be floats only if `x` is. Where an index
// repeats, the last value wins in `set`, and all of them count in the other updates.
class At {
 public:
  At(Array x, Indices indices) : x_(std::move(x)), indices_(std::move(indices)) {}

  [[nodiscard]] Array get() const { return index(x_, indices_); }
  [[nodiscard]] Array set(const Array& values) const;
  [[nodiscard]] Array add(const Array& values) const;
  [[nodiscard]] Array subtract(const Array& values) const;
  // These three use the product of the values that share an index.
  [[nodiscard]] Array multiply(const Array& values) const;
  [[nodiscard]] Array divide(const Array& values) const;
  [[nodiscard]] Array power(const Array& values) const;
  // NaN wins, and ties share the derivative.
  [[nodiscard]] Array min(const Array& values) const;
  [[nodiscard]] Array max(const Array& values) const;

 private:
  Array x_;
  Indices indices_;
};

inline At at(Array x, Indices indices) { return {std::move(x), std::move(indices)}; }

// out[s] is the sum of the data[i] with segment_ids[i] == s. An id outside [0, count) raises.
// Without a count, it is one more than the largest id.
Array segment_sum(const Array& data, const Array& segment_ids,
                  const std::optional<Size>& count = std::nullopt);

}  // namespace pullback
