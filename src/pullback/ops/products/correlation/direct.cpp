#include "pullback/ops/products/correlation/direct.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "pullback/core/host.h"
#include "pullback/core/simd/fused_registers.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail {
namespace {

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

// One row of outputs along the last axis. No result depends on the width of the registers.
template <class T>
class Row {
 public:
  // Fewer outputs than this would leave most lanes idle, so each is a dot product instead.
  static constexpr std::int64_t few = 8;

  explicit Row(const Correlation& sums)
      : sums_(sums), n_(sums.a.dim(-1)), m_(sums.v.dim(-1)), offset_(sums.offsets.back()) {}

  // To row `row` of the box of outputs from `origin` on.
  void move_to(std::int64_t row, const Dims& origin, const Dims& box) {
    y_ = sums_.y.mutable_data<T>();
    pairs_.assign(1, {sums_.a.data<T>(), sums_.v.data<T>()});
    for (int axis = sums_.rank() - 2; axis >= 0; row /= box[axis--]) {
      const std::int64_t k = origin[axis] + row % box[axis];
      const std::int64_t shift = k + sums_.offsets[axis];
      const std::int64_t first = std::max<std::int64_t>(-shift, 0);
      const std::int64_t end = std::min(sums_.taps(axis), sums_.a.dim(axis) - shift);
      const std::int64_t member = axis < sums_.members ? k : 0;
      const std::int64_t inner = std::ssize(pairs_);
      y_ += k * sums_.y.stride(axis);
      pairs_.resize(std::max<std::int64_t>(end - first, 0) * inner);
      for (std::int64_t j = end - 1; j >= first; --j) {
        for (std::int64_t i = 0; i < inner; ++i) {
          pairs_[(j - first) * inner + i] = {pairs_[i].a + (shift + j) * sums_.a.stride(axis),
                                             pairs_[i].v + (member + j) * sums_.v.stride(axis)};
        }
      }
    }
  }

  void sum(std::int64_t first, std::int64_t last, bool by_dots) {
    with_registers([&]<int Bytes>() {
      constexpr std::int64_t lanes = Bytes / sizeof(T);
      for (std::int64_t k = first; k < last; k += by_dots ? 1 : 8 * lanes) {
        if (by_dots) {
          dot<Bytes>(k);
        } else if (last - k > 4 * lanes) {
          strip<Bytes, 8>(k, std::min(k + 8 * lanes, last));
        } else if (last - k > 2 * lanes) {
          strip<Bytes, 4>(k, last);
        } else {
          strip<Bytes, 2>(k, last);
        }
      }
    });
  }

  // A NaN may come from a zero that should have won, or from one that stands for a missing term.
  void settle_nans(std::int64_t first, std::int64_t last, bool zero_wins) {
    bool has_nan = false;
    with_registers([&]<int>() {
      std::int64_t count = 0;
#pragma omp simd reduction(+ : count)
      for (std::int64_t k = first; k < last; ++k) {
        count += std::isnan(y_[k]) ? 1 : 0;
      }
      has_nan = count > 0;
    });
    for (std::int64_t k = first; has_nan && k < last; ++k) {
      if (std::isnan(y_[k]) && (zero_wins || end_term(k) - first_term(k) < m_)) {
        y_[k] = 0;
        visit_terms(k, 1, [&](T a, T v) {
          y_[k] += zero_wins && (a == 0 || v == 0) ? 0 : a * v;
          return std::isnan(y_[k]);
        });
      }
    }
  }

  void sum_small(std::int64_t first, std::int64_t last, T floor) {
    const auto is_small = [floor](T y) { return std::abs(y) < floor; };
    for (std::int64_t k = first; k < last; ++k) {
      if (!is_small(y_[k]) || has_large_terms(k, floor)) {
        continue;
      }
      host::poll_interrupt();
      const std::int64_t end = std::min(k + 64, last);
      const bool is_alone = std::count_if(y_ + k, y_ + end, is_small) < few;
      sum(k, is_alone ? k + 1 : end, is_alone);
      k = is_alone ? k : end - 1;
    }
  }

 private:
  struct Pair {
    const T* a;
    const T* v;
  };

  [[nodiscard]] std::int64_t first_term(std::int64_t k) const {
    return std::max<std::int64_t>(-k - offset_, 0);
  }
  [[nodiscard]] std::int64_t end_term(std::int64_t k) const {
    return std::min(m_, n_ - k - offset_);
  }

  // About one in `step` of the terms of output k, until `f` returns true.
  template <class F>
  bool visit_terms(std::int64_t k, std::int64_t step, const F& f) const {
    const std::int64_t end = end_term(k);
    const std::int64_t first =
        first_term(k) + std::min(step, std::max<std::int64_t>(end - first_term(k), 0)) / 2;
    for (const Pair& pair : pairs_) {
      for (std::int64_t j = first; j < end; j += step) {
        if (f(pair.a[k + j + offset_], pair.v[j])) {
          return true;
        }
      }
    }
    return false;
  }

  // Most small outputs are so by cancellation, which a sample of their terms shows.
  [[nodiscard]] bool has_large_terms(std::int64_t k, T floor) const {
    constexpr std::int64_t step = 61;  // Seldom a multiple of a signal's period.
    T total = 0;
    return visit_terms(k, step, [&](T a, T v) { return (total += std::abs(a * v)) >= floor; });
  }

  // Outputs [first, last), in `Count` registers. Each adds its terms in order.
  template <int Bytes, int Count>
  void strip(std::int64_t first, std::int64_t last) {
    using Vector = VectorOf<T, Bytes>::Type;
    constexpr std::int64_t lanes = Bytes / sizeof(T);
    const std::int64_t begin = first_term(last - 1);
    const std::int64_t terms = end_term(first) - begin;
    const std::int64_t start = first + offset_ + begin;
    const std::int64_t span = terms + Count * lanes - 1;
    const bool is_inside = start >= 0 && start + span <= n_;
    if (terms <= 0) {
      std::fill(y_ + first, y_ + last, 0);
      return;
    }
    if (!is_inside) {
      padded_.assign(span, 0);
    }
    Vector totals[Count] = {};
    for (const Pair& pair : pairs_) {
      const T* window = is_inside ? pair.a + start : padded(pair.a, start);
      for (std::int64_t j = 0; j < terms; ++j) {
        const T weight = pair.v[begin + j];
#pragma GCC unroll 8
        for (int i = 0; i < Count; ++i) {
          Vector x;
          std::memcpy(&x, window + j + i * lanes, Bytes);
          totals[i] += x * weight;
        }
      }
    }
    T spare[Count * lanes];
    T* out = last - first == Count * lanes ? y_ + first : spare;
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) {
      const Vector total = totals[i];
      std::memcpy(out + i * lanes, &total, Bytes);
    }
    if (out == spare) {
      std::copy_n(spare, last - first, y_ + first);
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
      std::int64_t j = first_term(k);
      for (; j + width <= end; j += width) {
#pragma GCC unroll 8
        for (int i = 0; i < width / lanes; ++i) {
          Vector a;
          Vector v;
          std::memcpy(&a, pair.a + (k + offset_ + j + i * lanes), Bytes);
          std::memcpy(&v, pair.v + (j + i * lanes), Bytes);
          totals[i] += a * v;
        }
      }
      for (; j < end; ++j) {
        total += pair.a[k + offset_ + j] * pair.v[j];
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
  T* y_ = nullptr;
  std::vector<Pair> pairs_;  // The rows of the operands that meet in this one.
  std::vector<T> padded_;
};

// Calls `f(row, first, last)` on pieces of the rows of a box, each of at most `width` outputs.
template <class T, class F>
void for_each_piece(const Correlation& sums, const Dims& origin, const Dims& box,
                    std::int64_t width, double cycles_each, const F& f) {
  const std::int64_t each = (box.back() + width - 1) / width;
  const double cycles = 50 + cycles_each * static_cast<double>(std::min(width, box.back()));
  parallel_ranges(element_count(box) / box.back() * each, cycles, [&](auto begin, auto end) {
    Row<T> row(sums);
    for (std::int64_t piece = begin; piece < end; ++piece) {
      host::poll_interrupt();
      if (piece == begin || piece % each == 0) {
        row.move_to(piece / each, origin, box);
      }
      const std::int64_t first = piece % each * width;
      f(row, origin.back() + first, origin.back() + std::min(first + width, box.back()));
    }
  });
}

template <class T>
void sum_all(const Correlation& sums, bool zero_wins) {
  const double terms = direct_cost(sums) / static_cast<double>(sums.y.size());
  const bool by_dots = sums.y.dim(-1) < Row<T>::few && sums.v.dim(-1) >= 64;
  for_each_piece<T>(sums, Dims(sums.rank()), sums.y.dims(), terms > 1024 ? 64 : 1024, 1 + terms / 4,
                    [&](Row<T>& row, std::int64_t first, std::int64_t last) {
                      row.sum(first, last, by_dots);
                      if constexpr (std::is_floating_point_v<T>) {
                        row.settle_nans(first, last, zero_wins);
                      }
                    });
}

}  // namespace

double direct_cost(const Correlation& sums) {
  double terms = 1;
  for (int axis = 0; axis < sums.rank(); ++axis) {
    const std::int64_t length = sums.y.dim(axis);
    const std::int64_t taps = sums.taps(axis);
    const auto triangle = [](std::int64_t t) { return t > 0 ? double(t) * double(t + 1) / 2 : 0; };
    // The pairs with k + j < t.
    const auto below = [&](std::int64_t t) {
      return triangle(t) - triangle(t - length) - triangle(t - taps) + triangle(t - length - taps);
    };
    terms *= below(sums.a.dim(axis) - sums.offsets[axis]) - below(-sums.offsets[axis]);
  }
  return terms;
}

void sum_directly(const Correlation& sums, bool zero_wins) {
  if (is_floating(sums.y.dtype())) {
    sum_all<double>(sums, zero_wins);
  } else {
    sum_all<std::uint64_t>(sums, false);
  }
}

void sum_small_outputs(const Correlation& sums, const Dims& origin, const Dims& box, double floor) {
  for_each_piece<double>(sums, origin, box, 1024, 8,
                         [floor](Row<double>& row, std::int64_t first, std::int64_t last) {
                           row.sum_small(first, last, floor);
                         });
}

}  // namespace pullback::detail
