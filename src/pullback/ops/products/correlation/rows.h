// The innermost loops of a direct correlation.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "pullback/core/simd/fused_registers.h"
#include "pullback/ops/products/correlation/sums.h"

namespace pullback::detail {

template <class T, int Bytes>
struct VectorOf {
  using Type [[gnu::vector_size(Bytes)]] = T;
};

// Calls `f.operator()<Bytes>()`, compiled for the widest registers of this CPU.
template <class F>
void with_registers(const F& f) {
  if (WideRegisters::exist()) {
    WideRegisters::run([&] { f.template operator()<WideRegisters::bytes>(); });
  } else if (NarrowRegisters::exist()) {
    NarrowRegisters::run([&] { f.template operator()<NarrowRegisters::bytes>(); });
  } else {
    f.template operator()<16>();
  }
}

// `Height` adjacent rows of outputs along the last axis, which share their loads of `a`. No result
// depends on that number, or on the width of the registers.
template <class T, int Height>
class OutputRows {
 public:
  explicit OutputRows(const Correlation& sums)
      : sums_(sums),
        n_(sums.a.dim(-1)),
        m_(sums.v.dim(-1)),
        offset_(sums.offsets.back()),
        zeros_(Height > 1 ? m_ : 0) {}

  // To the rows at place `index` of a box from `origin` on, which counts `Height` rows as one.
  void move_to(std::int64_t index, const Dims& origin, const Dims& box) {
    y_ = sums_.y.mutable_data<T>();
    pairs_.assign(1, {sums_.a.data<T>()});
    for (int axis = sums_.rank() - 2; axis >= 0; index /= box[axis--]) {
      const bool is_stacked = Height > 1 && axis == sums_.rank() - 2;
      const std::int64_t k = origin[axis] + index % box[axis] * (is_stacked ? Height : 1);
      height_ = is_stacked ? std::min<std::int64_t>(Height, sums_.y.dim(axis) - k) : height_;
      const std::int64_t shift = k + sums_.offsets[axis];
      const std::int64_t first = std::max<std::int64_t>(-shift, 0);
      const std::int64_t end =
          std::min(sums_.taps(axis) + (is_stacked ? height_ - 1 : 0), sums_.a.dim(axis) - shift);
      const std::int64_t member = axis < sums_.members ? k : 0;
      const std::int64_t inner = std::ssize(pairs_);
      y_ += k * sums_.y.stride(axis);
      pairs_.resize(std::max<std::int64_t>(end - first, 0) * inner);
      for (std::int64_t j = end - 1; j >= first; --j) {
        for (std::int64_t i = 0; i < inner; ++i) {
          pairs_[(j - first) * inner + i] = {pairs_[i].a + (shift + j) * sums_.a.stride(axis),
                                             pairs_[i].v + (member + j) * sums_.v.stride(axis),
                                             is_stacked ? j : pairs_[i].tap};
        }
      }
    }
  }

  [[nodiscard]] std::int64_t height() const { return height_; }
  [[nodiscard]] T* outputs(int row = 0) const {
    return row == 0 ? y_ : y_ + row * sums_.y.stride(-2);
  }
  // Whether `sum` may have put a zero in the place of a missing term of output k.
  [[nodiscard]] bool is_padded(std::int64_t k) const {
    return Height > 1 || end_term(k) - first_term(k) < m_;
  }

  // Outputs [first, last), each to a lane. Each adds its terms in order.
  void sum(std::int64_t first, std::int64_t last) {
    with_registers([&]<int Bytes>() {
      constexpr std::int64_t lanes = Bytes / sizeof(T);
      // The totals take half of the registers at most.
      constexpr int most = std::min(8, (Bytes == 64 ? 16 : 8) / Height);
      constexpr int fewer = std::max(most / 2, 2);
      for (std::int64_t k = first; k < last; k += most * lanes) {
        if (last - k > fewer * lanes) {
          strip<Bytes, most>(k, std::min(k + most * lanes, last));
        } else if (last - k > 2 * lanes) {
          strip<Bytes, fewer>(k, last);
        } else {
          strip<Bytes, 2>(k, last);
        }
      }
    });
  }

  // One output of the first row, with its terms in lanes.
  void sum_alone(std::int64_t k) {
    with_registers([&]<int Bytes>() { dot<Bytes>(k); });
  }

  // Calls `f(a, v)` for about one in `step` of the terms of an output, until it returns true.
  template <class F>
  bool visit_terms(int row, std::int64_t k, std::int64_t step, const F& f) const {
    const std::int64_t end = end_term(k);
    const std::int64_t first =
        first_term(k) + std::clamp<std::int64_t>(end - first_term(k), 0, step) / 2;
    for (const Pair& pair : pairs_) {
      const T* v = weights(pair, row);
      for (std::int64_t j = first; j < end && v != zeros_.data(); j += step) {
        if (f(pair.a[k + j + offset_], v[j])) {
          return true;
        }
      }
    }
    return false;
  }

 private:
  // A row of `a`, and the row of `v` that it meets in the first row of outputs, were there one.
  struct Pair {
    const T* a = nullptr;
    std::int64_t v = 0;
    std::int64_t tap = 0;  // Its index along the last axis but one.
  };

  [[nodiscard]] const T* weights(const Pair& pair, int row) const {
    if constexpr (Height == 1) {
      return sums_.v.data<T>() + pair.v;
    }
    const bool exists = pair.tap >= row && pair.tap - row < sums_.v.dim(-2);
    return exists ? sums_.v.data<T>() + (pair.v - row * sums_.v.stride(-2)) : zeros_.data();
  }
  [[nodiscard]] std::int64_t first_term(std::int64_t k) const {
    return std::max<std::int64_t>(-k - offset_, 0);
  }
  [[nodiscard]] std::int64_t end_term(std::int64_t k) const {
    return std::min(m_, n_ - k - offset_);
  }

  // Outputs [first, last) of each row, in `Count` registers.
  template <int Bytes, int Count>
  void strip(std::int64_t first, std::int64_t last) {
    using Vector = VectorOf<T, Bytes>::Type;
    constexpr std::int64_t lanes = Bytes / sizeof(T);
    const std::int64_t begin = first_term(last - 1);
    const std::int64_t end = end_term(first);
    const std::int64_t start = first + offset_ + begin;
    const std::int64_t span = end - begin + Count * lanes - 1;
    const bool is_inside = start >= 0 && start + span <= n_;
    if (begin < end && !is_inside) {
      padded_.assign(span, 0);
    }
    Vector totals[Height * Count] = {};
    for (std::size_t p = 0; begin < end && p < pairs_.size(); ++p) {
      const T* window = is_inside ? pairs_[p].a + start : padded(pairs_[p].a, start);
      const T* v[Height];
#pragma GCC unroll 4
      for (int row = 0; row < Height; ++row) {
        v[row] = weights(pairs_[p], row);
      }
      for (std::int64_t j = begin; j < end; ++j, ++window) {
#pragma GCC unroll 8
        for (int i = 0; i < Count; ++i) {
          Vector x;
          std::memcpy(&x, window + i * lanes, Bytes);
#pragma GCC unroll 4
          for (int row = 0; row < Height; ++row) {
            totals[row * Count + i] += x * v[row][j];
          }
        }
      }
    }
    T results[Height * Count * lanes];
#pragma GCC unroll 16
    for (int i = 0; i < Height * Count; ++i) {
      const Vector total = totals[i];
      std::memcpy(results + i * lanes, &total, Bytes);
    }
    for (int row = 0; row < height_; ++row) {
      std::copy_n(results + row * Count * lanes, last - first, outputs(row) + first);
    }
  }

  const T* padded(const T* a, std::int64_t start) {
    const std::int64_t first = std::max<std::int64_t>(start, 0);
    std::copy(a + first, a + std::min(start + std::ssize(padded_), n_),
              padded_.begin() + (first - start));
    return padded_.data();
  }

  template <int Bytes>
  void dot(std::int64_t k) {
    using Vector = VectorOf<T, Bytes>::Type;
    constexpr std::int64_t lanes = Bytes / sizeof(T);
    constexpr std::int64_t width = 16;
    const std::int64_t end = end_term(k);
    Vector totals[width / lanes] = {};
    T total = 0;
    for (const Pair& pair : pairs_) {
      const T* v = weights(pair, 0);
      std::int64_t j = first_term(k);
      for (; j + width <= end; j += width) {
#pragma GCC unroll 8
        for (int i = 0; i < width / lanes; ++i) {
          Vector x;
          Vector weight;
          std::memcpy(&x, pair.a + (k + offset_ + j + i * lanes), Bytes);
          std::memcpy(&weight, v + (j + i * lanes), Bytes);
          totals[i] += x * weight;
        }
      }
      for (; j < end; ++j) {
        total += pair.a[k + offset_ + j] * v[j];
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < width; ++i) {
      total += totals[i / lanes][i % lanes];
    }
    y_[k] = total;
  }

  const Correlation& sums_;
  std::int64_t n_;
  std::int64_t m_;
  std::int64_t offset_;
  std::vector<T> zeros_;
  std::int64_t height_ = 1;
  T* y_ = nullptr;
  std::vector<Pair> pairs_;
  std::vector<T> padded_;
};

}  // namespace pullback::detail
