// Substitution, front by front. A wide front gathers its unknowns for the dense kernels. Most are
// so narrow that gathering would cost more than their arithmetic, and they work in place.
#include <algorithm>
#include <utility>

#include "pullback/sparse/kernels/panels.h"
#include "pullback/sparse/kernels/supernodal.h"

namespace pullback::sparse::detail {
namespace {

constexpr int most_narrow_pivots = 8;

// Calls `work.operator()<pivots>()` if the front is narrow.
template <class Work>
bool if_narrow(const Front& front, const Work& work) {
  return [&]<int... Less>(std::integer_sequence<int, Less...>) {
    return ((front.pivots == Less + 1 && (work.template operator()<Less + 1>(), true)) || ...);
  }(std::make_integer_sequence<int, most_narrow_pivots>());
}

// One front's share of a solve, on unknowns that are in the order of the pivots.
struct Substitution {
  template <int Pivots>
  void down_in_place() const {
    double own[Pivots];
#pragma GCC unroll 8
    for (int j = 0; j < Pivots; ++j) {
      own[j] = x[front.first + j];
#pragma GCC unroll 8
      for (int k = 0; k < j; ++k) {
        own[j] -= at(j, k) * own[k];
      }
      x[front.first + j] = own[j];
    }
    for (Index i = 0; i < front.rest; ++i) {
      double sum = at(Pivots + i, 0) * own[0];
#pragma GCC unroll 8
      for (int k = 1; k < Pivots; ++k) {
        sum += at(Pivots + i, k) * own[k];
      }
      x[rows[i]] -= sum;
    }
  }

  // From the bottom, so that the unknowns which were found last are read last.
  template <int Pivots>
  void up_in_place() const {
    double own[Pivots];
#pragma GCC unroll 8
    for (int k = 0; k < Pivots; ++k) {
      own[k] = x[front.first + k];
    }
    for (Index i = front.rest - 1; i >= 0; --i) {
      const double known = x[rows[i]];
#pragma GCC unroll 8
      for (int k = 0; k < Pivots; ++k) {
        own[k] -= at(Pivots + i, k) * known;
      }
    }
#pragma GCC unroll 8
    for (int j = Pivots - 1; j >= 0; --j) {
      x[front.first + j] = own[j];
#pragma GCC unroll 8
      for (int k = 0; k < j; ++k) {
        own[k] -= at(j, k) * own[j];
      }
    }
  }

  void down() const {
    if (if_narrow(front, [&]<int Pivots>() { down_in_place<Pivots>(); })) {
      return;
    }
    gather();
    substitute(front.panel_in(panels), gathered);
    std::copy_n(gathered, front.pivots, x + front.first);
    for (Index i = 0; i < front.rest; ++i) {
      x[rows[i]] = gathered[front.pivots + i];
    }
  }

  void up() const {
    if (if_narrow(front, [&]<int Pivots>() { up_in_place<Pivots>(); })) {
      return;
    }
    gather();
    substitute_transposed(front.panel_in(panels), gathered);
    std::copy_n(gathered, front.pivots, x + front.first);
  }

  void gather() const {
    std::copy_n(x + front.first, front.pivots, gathered);
    for (Index i = 0; i < front.rest; ++i) {
      gathered[front.pivots + i] = x[rows[i]];
    }
  }

  [[nodiscard]] double at(Index row, Index column) const {
    return panels[front.panel + column * front.height() + row];
  }

  const Front front;
  const std::int32_t* rows;
  double* panels;
  double* x;
  double* gathered;
};

}  // namespace

[[gnu::flatten]] void SupernodalFactors::solve(double* x, Index stride, bool transposed) const {
  const Fronts& fronts = plan_.fronts;
  const Index size = std::ssize(fronts.order);
  const Tensor room = Tensor::empty(DType::float64, {size + fronts.tallest});
  double* ordered = room.mutable_data<double>();
  const auto share_of = [&](const Front& front, double* panels) {
    return Substitution{front, fronts.rows.data() + front.rows, panels, ordered, ordered + size};
  };
  const Index* from = (transposed ? fronts.order : plan_.row_order).data();
  const Index* to = (transposed ? plan_.row_order : fronts.order).data();
  double* first_factor = transposed ? upper() : lower();
  double* second_factor = transposed ? lower() : upper();
  for (Index i = 0; i < size; ++i) {
    ordered[i] = x[from[i] * stride];
  }
  for (const Front& front : fronts.all) {
    share_of(front, first_factor).down();
  }
#pragma omp simd
  for (Index i = 0; i < size; ++i) {
    ordered[i] *= inverse_pivots_[i];
  }
  for (auto front = fronts.all.rbegin(); front != fronts.all.rend(); ++front) {
    share_of(*front, second_factor).up();
  }
  for (Index i = 0; i < size; ++i) {
    x[to[i] * stride] = ordered[i];
  }
}

}  // namespace pullback::sparse::detail
