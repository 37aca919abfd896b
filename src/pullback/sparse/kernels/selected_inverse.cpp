// A front [A, B^T; B, C] is eliminated by P = A^-1 and M = B P, which leaves C - M B^T. Going back
// down the tree, the inverse Z on the front follows from that on its square (Takahashi, 1973):
//
//     Z21 = -Z22 M,    Z11 = P - M^T Z21.
//
// Each block is held with its derivative along each subset of the directions. A subset is the bits
// of a number, and the product rule sums over the ways to part it in two.
#include "pullback/sparse/kernels/selected_inverse.h"

#include <algorithm>

#include "pullback/core/host.h"
#include "pullback/sparse/kernels/panels.h"

namespace pullback::sparse::detail {
namespace {

// Calls `visit(part, the rest)` for each part of a subset, the whole first and the empty one last.
template <class Visit>
void for_each_parting(unsigned subset, const Visit& visit) {
  for (unsigned part = subset;; part = (part - 1) & subset) {
    visit(part, subset ^ part);
    if (part == 0) {
      return;
    }
  }
}

void clear(const Block& x) {
  for (Index j = 0; j < x.columns; ++j) {
    std::fill_n(&x(0, j), x.rows, 0.0);
  }
}

void copy(const Block& from, const Block& to) {
  for (Index j = 0; j < from.columns; ++j) {
    std::copy_n(&from(0, j), from.rows, &to(0, j));
  }
}

void symmetrise(const Block& x) {
  for (Index j = 0; j < x.columns; ++j) {
    for (Index i = 0; i < j; ++i) {
      x(i, j) = x(j, i) = x(i, j) / 2 + x(j, i) / 2;
    }
  }
}

Block top_of(const Block& panel) { return panel.some_rows(0, panel.columns); }
Block bottom_of(const Block& panel) {
  return panel.some_rows(panel.columns, panel.rows - panel.columns);
}

class Inversion {
 public:
  Inversion(const SupernodalFactors& factors, std::span<const double* const> directions)
      : factors_(factors),
        fronts_(factors.plan().fronts),
        subsets_(1U << directions.size()),
        panels_(Tensor::zeros(DType::float64, {subsets_, fronts_.panel_size})),
        rooms_(Tensor::empty(DType::float64, {subsets_, fronts_.room_size})) {
    Index largest = 0;
    for (const Front& front : fronts_.all) {
      largest = std::max(largest, front.pivots * front.height());
    }
    spare_ = Tensor::empty(DType::float64, {subsets_ + 1, largest});
    const SupernodalPlan& plan = factors.plan();
    for (std::size_t k = 0; k < directions.size(); ++k) {
      for (Index entry = 0; entry < std::ssize(plan.slots); ++entry) {
        panels(1U << k)[plan.slots[entry] % fronts_.panel_size] += directions[k][entry] / 2;
      }
      for (const Index entry : plan.diagonal) {
        panels(1U << k)[plan.slots[entry]] = directions[k][entry];
      }
    }
  }

  void run(double* result) {
    for (const Front& front : fronts_.all) {
      pullback::detail::host::poll_interrupt();
      start_from_factors(front);
      differentiate_elimination(front);
    }
    for (auto front = fronts_.all.rbegin(); front != fronts_.all.rend(); ++front) {
      pullback::detail::host::poll_interrupt();
      invert(*front);
    }
    for (const Index slot : factors_.plan().slots) {
      *result++ = panels(subsets_ - 1)[slot % fronts_.panel_size];
    }
  }

 private:
  static double* row_of(const Tensor& x, unsigned row) {
    return x.mutable_data<double>() + row * x.dim(1);
  }
  [[nodiscard]] double* panels(unsigned subset) const { return row_of(panels_, subset); }
  [[nodiscard]] double* room(unsigned subset) const { return row_of(rooms_, subset); }
  [[nodiscard]] Block panel(const Front& front, unsigned subset) const {
    return front.panel_in(panels(subset));
  }
  [[nodiscard]] Block spare(const Front& front, unsigned which) const {
    return {row_of(spare_, which), front.height(), front.pivots, 1, front.height()};
  }

  // With W = L11^-1, the first panel becomes P = W^T D^-1 W over M = L21 W.
  void start_from_factors(const Front& front) {
    const Block factor = front.panel_in(factors_.lower());
    const Index size = front.pivots;
    const Block inverse = top_of(spare(front, 0));
    const Block scaled = top_of(spare(front, 1));
    clear(inverse);
    for (Index j = 0; j < size; ++j) {
      inverse(j, j) = 1;
      substitute(factor.block(j, j, size - j, size - j), &inverse(j, j));
    }
    for (Index i = 0; i < size; ++i) {
      const double inverse_pivot = 1 / factor(i, i);
      for (Index j = 0; j < size; ++j) {
        scaled(j, i) = inverse(i, j) * inverse_pivot;
      }
    }
    add_product(1, scaled, inverse, top_of(panel(front, 0)));
    add_product(1, bottom_of(factor), inverse, bottom_of(panel(front, 0)));
  }

  // The other panels go from derivatives of A over B to those of P over M, by A P = I and M A = B.
  void differentiate_elimination(const Front& front) {
    const Block rest = spare(front, subsets_);
    const Block first = panel(front, 0);
    for (unsigned subset = 1; subset < subsets_; ++subset) {
      const Block given = spare(front, subset);
      const Block own = panel(front, subset);
      const Block square = front.square_in(room(subset));
      copy(own, given);
      for (Index j = 0; j < front.pivots; ++j) {
        for (Index i = 0; i < j; ++i) {
          given(i, j) = given(j, i);
        }
      }
      if (front.is_leaf) {
        clear(square);
      }
      clear(top_of(rest));
      copy(bottom_of(given), bottom_of(rest));
      for_each_parting(subset, [&](unsigned part, unsigned other) {
        if (part != 0) {
          add_product(-1, panel(front, other), top_of(spare(front, part)), rest);
          add_product(-1, bottom_of(panel(front, other)),
                      bottom_of(spare(front, part)).transposed(), square);
        }
      });
      add_product(-1, bottom_of(rest), bottom_of(first).transposed(), square);
      clear(own);
      add_product(1, rest, top_of(first), own);
      // Its error is some E P, which a product with A undoes. One triangle alone would lose that
      // form, and second derivatives of the determinant would lose twice the digits.
      symmetrise(top_of(own));
      if (front.parent >= 0) {
        fronts_.add_to_parent(front, panels(subset), nullptr, room(subset));
      }
    }
  }

  // Every panel becomes Z11 over Z21.
  void invert(const Front& front) {
    for (unsigned subset = 0; subset < subsets_ && front.parent >= 0; ++subset) {
      fronts_.take_from_parent(front, panels(subset), room(subset));
      const Block own = panel(front, subset);
      copy(bottom_of(own), bottom_of(spare(front, subset)));
      clear(bottom_of(own));
      for_each_parting(subset, [&](unsigned part, unsigned other) {
        add_product(-1, front.square_in(room(part)), bottom_of(spare(front, other)),
                    bottom_of(own));
      });
      for_each_parting(subset, [&](unsigned part, unsigned other) {
        add_product(-1, bottom_of(spare(front, part)).transposed(), bottom_of(panel(front, other)),
                    top_of(own));
      });
    }
  }

  const SupernodalFactors& factors_;
  const Fronts& fronts_;
  const unsigned subsets_;
  Tensor panels_;
  Tensor rooms_;
  Tensor spare_;
};

}  // namespace

void selected_inverse(const SupernodalFactors& factors, std::span<const double* const> directions,
                      double* result) {
  Inversion(factors, directions).run(result);
}

}  // namespace pullback::sparse::detail
