#include "pullback/sparse/kernels/supernodal.h"

#include <algorithm>
#include <cmath>

#include "pullback/core/host.h"
#include "pullback/sparse/kernels/panels.h"

namespace pullback::sparse::detail {

SupernodalPlan::SupernodalPlan(const Pattern& pattern, const Numbers& rows,
                               const Pattern& symmetric, const EliminationTree& tree)
    : fronts(symmetric, tree), slots(pattern.size()) {
  for (Index i = 0; i < pattern.height; ++i) {
    const Index row = row_order.emplace_back(rows[fronts.order[i]]);
    diagonal.push_back(pattern.find(row, fronts.order[i]));
    for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
      const Index j = fronts.places[pattern.columns[entry]];
      slots[entry] = i >= j ? fronts.slot(i, j) : fronts.panel_size + fronts.slot(j, i);
    }
  }
}

SupernodalFactors::SupernodalFactors(const SupernodalPlan& plan, bool is_symmetric)
    : plan_(plan),
      is_symmetric_(is_symmetric),
      panels_(Tensor::empty(DType::float64, {is_symmetric ? 1 : 2, plan.fronts.panel_size})),
      inverse_pivots_(plan.row_order.size()) {}

template <class Eliminate>
Index SupernodalFactors::for_each_front(const Eliminate& eliminate_front) {
  constexpr Index work_between_polls = 1 << 16;
  const Fronts& fronts = plan_.fronts;
  const Tensor squares = Tensor::empty(DType::float64, {fronts.room_size});
  double* room = squares.mutable_data<double>();
  Index work = 0;
  for (const Front& front : fronts.all) {
    work += front.height() * front.height();
    if (work > work_between_polls) {
      pullback::detail::host::poll_interrupt();
      work = 0;
    }
    if (front.is_leaf) {
      std::fill_n(room + front.square, front.rest * front.rest, 0.0);
    }
    const Block panel = front.panel_in(lower());
    if (const Index failed = eliminate_front(front, panel, front.square_in(room)); failed >= 0) {
      return front.first + failed;
    }
    for (Index j = 0; j < front.pivots; ++j) {
      inverse_pivots_[front.first + j] = 1 / panel(j, j);
    }
    if (front.parent >= 0) {
      fronts.add_to_parent(front, lower(), is_symmetric_ ? nullptr : upper(), room);
    }
  }
  return -1;
}

double SupernodalFactors::factor(const double* values, Index stride) {
  const Fronts& fronts = plan_.fronts;
  double* panels = lower();
  std::fill_n(panels, panels_.size(), 0.0);
  for (Index entry = 0; entry < std::ssize(plan_.slots); ++entry) {
    panels[plan_.slots[entry]] = values[entry * stride];
  }
  std::vector<double> grown(fronts.order.size());
  std::vector<double> own(fronts.tallest);
  double total = 0;
  for_each_front([&](const Front& front, const Block& panel, const Block& square) {
    eliminate(panel, front.panel_in(upper()), square, own.data());
    for (Index j = 0, i = front.first; j < front.pivots; ++j, ++i) {
      total += (grown[i] + own[j]) / std::abs(values[plan_.diagonal[i] * stride]);
    }
    for (Index i = 0; i < front.rest; ++i) {
      grown[fronts.rows[front.rows + i]] += own[front.pivots + i];
    }
    return Index{-1};
  });
  return total;
}

Index SupernodalFactors::factor_symmetric(const double* values) {
  double* panels = lower();
  std::fill_n(panels, panels_.size(), 0.0);
  for (Index entry = 0; entry < std::ssize(plan_.slots); ++entry) {
    if (plan_.slots[entry] < plan_.fronts.panel_size) {
      panels[plan_.slots[entry]] = values[entry];
    }
  }
  const Index failed = for_each_front([](const Front&, const Block& panel, const Block& square) {
    return eliminate_symmetric(panel, square);
  });
  return failed < 0 ? -1 : plan_.fronts.order[failed];
}

}  // namespace pullback::sparse::detail
