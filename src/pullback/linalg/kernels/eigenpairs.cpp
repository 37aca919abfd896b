#include "pullback/linalg/kernels/eigenpairs.h"

#include <algorithm>
#include <numeric>

namespace pullback::linalg::detail::dense {
namespace {

// Back substitution in (t - t[place, place]) x = x, over the first `rows` of a column. A row that
// is `left_out` gets zero. Returns the largest residual of those.
template <class LeftOut>
double substitute(const Dense& t, Index place, Index rows, Complex* x, const LeftOut& left_out) {
  double residual = 0;
  for (Index i = rows - 1; i >= 0; --i) {
    if (left_out(i)) {
      residual = std::max(residual, std::abs(x[i]));
      x[i] = 0;
    } else if (x[i] != 0.0) {
      x[i] /= t(i, i) - t(place, place);
      add_multiple(-x[i], &t(0, i), x, i);
    }
  }
  return residual;
}

// The eigenvector of `t` whose last element that is not zero is a 1 at `place`.
template <class LeftOut>
double find_vector(const Dense& t, Index place, Complex* x, const LeftOut& left_out) {
  std::fill_n(x, t.rows(), 0);
  x[place] = 1;
  add_multiple(-1, &t(0, place), x, place);
  return substitute(t, place, place, x, left_out);
}

// Removes from the column `z` its part along `direction`.
void project_out(const Dense& direction, Complex* z) {
  Complex overlap = 0;
  double squares = 0;
  for (Index i = 0; i < direction.rows(); ++i) {
    const Complex d = direction(i, 0);
    overlap += std::conj(d) * z[i];
    squares += d.real() * d.real() + d.imag() * d.imag();
  }
  add_multiple(-overlap / squares, direction.data(), z, direction.rows());
}

// z = pinv(t - w) z, for the simple eigenvalue w at `place`. `flipped` is the adjoint's triangle.
// Back substitution alone adds a multiple of the eigenvector, which beside a close value is large
// enough for its rounding to matter. One step of refinement removes that.
void apply_pseudoinverse(const Dense& t, const Dense& flipped, Index place, Complex* z) {
  const Index n = t.rows();
  const auto none = [](Index /*row*/) { return false; };
  const Dense right(n, 1);
  const Dense left(n, 1);
  find_vector(t, place, right.data(), none);
  find_vector(flipped, n - 1 - place, left.data(), none);
  std::ranges::reverse(left.elements());
  const auto solve = [&](Complex* x) {
    project_out(left, x);
    substitute(t, place, n, x, [&](Index i) { return i == place; });
    project_out(right, x);
  };
  std::vector<Complex> residual(z, z + n);
  solve(z);
  constexpr double harmless_condition = 16;
  if (norm(right) * norm(left) > harmless_condition) {
    for (Index k = 0; k < n; ++k) {
      add_multiple(-z[k], &t(0, k), residual.data(), k);
      residual[k] -= (t(k, k) - t(place, place)) * z[k];
    }
    solve(residual.data());
    add_multiple(1, residual.data(), z, n);
  }
}

// The eigenvectors of the triangle, and which of its values are repeated or defective.
class Analysis {
 public:
  Analysis(const Schur& form, double rounding)
      : t_(form.t),
        flipped_(form.adjoint().t),
        n_(form.size()),
        rounding_(rounding),
        size_(norm(t_)),
        right_(n_, n_),
        left_(n_, n_),
        values_(n_) {
    for (Index p = 0; p < n_; ++p) {
      values_[p].cluster = p;
    }
    for (Index p = 0; p < n_; ++p) {
      find_vectors(p);
    }
    join_repeated();
    for (Index p = 0; p < n_; ++p) {
      judge(p);
    }
    spread_defects();
    make_dual();
  }

  void write(Index p, Index column, const Eigenpairs& out) const {
    const Value& value = values_[p];
    const bool is_simple = !value.is_defective && value.gap > resolution() * value.condition;
    const double vector_order =
        is_simple ? lost_order_at(value.gap / size_, rounding_, value.condition) : 1;
    out.places(0, column) = vector_order > 1 ? double(p) : -1;
    out.clusters(0, column) = double(value.cluster);
    out.lost_orders(0, column) = value.is_defective ? 1 : vector_order + 1;
    if (!value.is_defective) {
      copy(right_.column(p), out.right.some_columns(column, 1));
      copy(left_.column(p), out.left.some_columns(column, 1));
    }
  }

 private:
  struct Value {
    Index cluster = 0;
    // How far it moves for each unit that the matrix does.
    double condition = 1;
    // To the nearest other.
    double gap = small::infinity;
    bool is_defective = false;
  };

  // As for a symmetric matrix.
  [[nodiscard]] double resolution() const { return 16 * rounding_ * size_; }
  [[nodiscard]] double distance(Index p, Index q) const { return std::abs(t_(p, p) - t_(q, q)); }
  // Rounding splits a Jordan block into values whose condition is about rounding^(-1/2), or more.
  [[nodiscard]] bool is_ill_conditioned(Index p) const {
    return !(values_[p].condition < std::pow(rounding_, -0.25));
  }

  // Returns how far the right vector is from being one, if it leaves the rest of its cluster out.
  double find_vectors(Index p) {
    const auto is_fellow = [&](Index i) { return values_[i].cluster == values_[p].cluster; };
    const double residual = find_vector(t_, p, &right_(0, p), is_fellow);
    Complex* y = &left_(0, p);
    find_vector(flipped_, n_ - 1 - p, y, [&](Index i) { return is_fellow(n_ - 1 - i); });
    std::reverse(y, y + n_);
    values_[p].condition = norm(right_.column(p)) * norm(left_.column(p));
    return residual;
  }

  // Values that are only small beside the matrix stay apart, if they have vectors of their own.
  void join_repeated() {
    for (Index p = 0; p < n_; ++p) {
      for (Index q = 0; q < p; ++q) {
        const double gap = distance(p, q);
        values_[p].gap = std::min(values_[p].gap, gap);
        values_[q].gap = std::min(values_[q].gap, gap);
        if (gap <= 16 * double_epsilon * size_ && values_[p].cluster != values_[q].cluster &&
            (gap <= std::sqrt(double_epsilon) * std::abs(t_(p, p)) || is_ill_conditioned(p) ||
             is_ill_conditioned(q))) {
          const Index absorbed = values_[p].cluster;
          for (Value& value : values_) {
            value.cluster = value.cluster == absorbed ? values_[q].cluster : value.cluster;
          }
        }
      }
    }
  }

  void judge(Index p) {
    Value& value = values_[p];
    if (std::ranges::count(values_, value.cluster, &Value::cluster) == 1) {
      value.is_defective = is_ill_conditioned(p) && !(value.gap > resolution() * value.condition);
    } else {
      const double residual = find_vectors(p);
      value.is_defective = !(residual <= resolution() * value.condition);
    }
    value.is_defective = value.is_defective || !(value.condition < std::pow(rounding_, -0.75));
  }

  // A value among the pieces of a defective one is another copy of it.
  void spread_defects() {
    const std::vector<Value> before = values_;
    for (Index p = 0; p < n_; ++p) {
      for (Index q = 0; before[p].is_defective && q < n_; ++q) {
        const double reach = std::fmin(2 * before[p].gap, resolution() * before[p].condition);
        if (before[q].cluster == before[p].cluster || distance(p, q) <= reach) {
          values_[q].is_defective = true;
        }
      }
    }
  }

  // The left and right vectors of close values each have their own rounding, over the gap. They
  // must be dual to each other for the sum of their products to be the projector on those values.
  void make_dual() {
    for (Index p = 0; p < n_; ++p) {
      for (Index q = 0; q < p && !values_[p].is_defective; ++q) {
        if (!values_[q].is_defective && distance(p, q) <= 1e-3 * size_) {
          Complex overlap = 0;
          for (Index i = q; i <= p; ++i) {
            overlap += std::conj(left_(i, q)) * right_(i, p);
          }
          add_multiple(-overlap, &right_(0, q), &right_(0, p), q + 1);
        }
      }
    }
  }

  const Dense& t_;
  Dense flipped_;
  Index n_;
  double rounding_;
  double size_;
  Dense right_;
  Dense left_;
  std::vector<Value> values_;
};

}  // namespace

void find_eigenpairs(const Schur& form, const Dense& values, double rounding,
                     const Eigenpairs& out) {
  const Analysis analysis(form, rounding);
  std::vector<Index> unmatched(form.size());
  std::iota(unmatched.begin(), unmatched.end(), 0);
  for (Index j = 0; j < form.size(); ++j) {
    const auto nearest = std::ranges::min_element(unmatched, {}, [&](Index p) {
      const Complex difference = form.t(p, p) - values(0, j);
      return std::abs(difference.real()) + std::abs(difference.imag());
    });
    analysis.write(*nearest, j, out);
    unmatched.erase(nearest);
  }
  const Dense right = product(form.basis, out.right);
  const Dense left = product(form.dual, out.left);
  for (Index j = 0; j < form.size(); ++j) {
    const double length = norm(right.column(j));
    for (Index i = 0; length > 0 && i < form.size(); ++i) {
      out.right(i, j) = right(i, j) / length;
      out.left(i, j) = left(i, j) * length;
    }
  }
}

Dense solve_shifted(const Schur& form, const Dense& places, const Dense& r) {
  const Index n = form.size();
  const Dense x = adjoint_product(form.dual, r);
  const Dense flipped = form.adjoint().t;
  for (Index j = 0; j < x.columns(); ++j) {
    const double place = places(0, j).real();
    if (place >= 0 && largest_part(x.column(j)) != 0) {
      apply_pseudoinverse(form.t, flipped, Index(place), &x(0, j));
    } else {
      std::fill_n(&x(0, j), n, 0);
    }
  }
  return product(form.basis, x);
}

double lost_order_at(double gap, double rounding, double condition) {
  const double spare = 0.75 * std::log(rounding) + std::log(condition);
  return gap < condition ? std::max(1.0, spare / std::log(gap / condition)) : small::infinity;
}

}  // namespace pullback::linalg::detail::dense
