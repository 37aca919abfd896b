// The solver's storage. The members of an ensemble advance side by side, a member to a lane, and a
// vector holds each of its rows for all lanes together: element i of a lane is at i * width + lane.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "pullback/core/sanitizers.h"

namespace pullback::detail::integration {

using Index = std::int64_t;

inline constexpr int max_width = 8;

// A set of lanes, one bit each. `for (int lane : lanes_of(mask))` visits them in order.
using Mask = unsigned;

constexpr Mask only(int lane) { return 1U << lane; }
constexpr Mask only_if(bool condition, int lane) { return static_cast<Mask>(condition) << lane; }
constexpr bool has(Mask mask, int lane) { return (mask & only(lane)) != 0; }

struct LaneRange {
  [[nodiscard]] LaneRange begin() const { return *this; }
  [[nodiscard]] static LaneRange end() { return {0}; }
  int operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LaneRange&) const = default;

  Mask rest;
};

inline LaneRange lanes_of(Mask mask) { return {mask}; }

// One number for each lane, repeated to fill `max_width` places. A flat loop over a vector then
// finds the number for its element i at i % max_width, whatever the width.
struct PerLane {
  static PerLane all(double value) {
    return {{value, value, value, value, value, value, value, value}};
  }
  void set(int lane, int width, double value) {
    for (int place = lane; place < max_width; place += width) {
      values[place] = value;
    }
  }
  double operator[](Index lane) const { return values[lane]; }

  alignas(64) double values[max_width] = {};
};

// Copies `count` elements that lie `from_stride` apart to places `to_stride` apart.
inline void copy_strided(double* to, Index to_stride, const double* from, Index from_stride,
                         Index count) {
  if (to_stride == 1 && from_stride == 1 && count > 16) {
    std::memcpy(to, from, count * sizeof(double));
    return;
  }
#pragma GCC unroll 2
  for (Index i = 0; i < count; ++i) {
    to[i * to_stride] = from[i * from_stride];
  }
}

// The lanes of an ensemble write and read too many arrays at once for the CPU to foresee.
inline constexpr Index cache_line_bytes = 64;
inline constexpr Index bytes_ahead = 4 * cache_line_bytes;
inline void prefetch(const void* place, Index bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie outside the array.
  __builtin_prefetch(reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(place) + bytes));
}

// A vector for every lane, zero at first, and aligned to a cache line for speed alone.
class Rows {
 public:
  Rows() = default;
  Rows(Index count, int width);

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] Index size() const { return count_ * width_; }
  [[nodiscard]] double* data() const { return numbers_.get(); }
  [[nodiscard]] double* row(Index row) const { return data() + row * width_; }
  [[nodiscard]] double& at(Index row, int lane) const { return data()[row * width_ + lane]; }

  void clear() const { std::memset(data(), 0, size() * sizeof(double)); }
  void fill(int lane, double value) const {
    copy_strided(data() + lane, width_, &value, 0, count_);
  }
  // From another vector of the same layout.
  void copy_from(const double* rows) const { std::memcpy(data(), rows, size() * sizeof(double)); }
  void copy_from(const double* rows, int lane) const {
    copy_strided(data() + lane, width_, rows + lane, width_, count_);
  }
  // From and to one member's contiguous numbers.
  void write(int lane, Index first, const double* numbers, Index count) const {
    copy_strided(row(first) + lane, width_, numbers, 1, count);
  }
  void read(int lane, Index first, double* numbers, Index count) const {
    copy_strided(numbers, 1, row(first) + lane, width_, count);
  }

 private:
  struct Release {
    void operator()(double* numbers) const;
    Index size;
  };

  std::unique_ptr<double, Release> numbers_;
  Index count_ = 0;
  int width_ = 1;
};

}  // namespace pullback::detail::integration
