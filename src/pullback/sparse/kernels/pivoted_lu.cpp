#include "pullback/sparse/kernels/pivoted_lu.h"

#include <Eigen/SparseLU>
#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/sparse/kernels/balancing.h"

namespace pullback::sparse::detail {
namespace {

using Stored = Eigen::SparseMatrix<double, Eigen::ColMajor, int>;
using Vector = Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<>>;

Eigen::VectorXd powers_of_two(const std::vector<int>& exponents) {
  Eigen::VectorXd powers(std::ssize(exponents));
  std::ranges::transform(exponents, powers.data(), [](int k) { return std::ldexp(1.0, k); });
  return powers;
}

}  // namespace

struct PivotedLu::Factors {
  Stored matrix;
  Eigen::VectorXd row_scales;
  Eigen::VectorXd column_scales;
  mutable Eigen::SparseLU<Stored> lu;  // Its `transpose` changes nothing, but is not const.
  bool is_factored = false;
};

PivotedLu::PivotedLu(const Pattern& pattern)
    : pattern_(pattern), factors_(std::make_unique<Factors>()) {
  const Pattern& columns = *pattern.transposed().pattern;
  Stored& matrix = factors_->matrix;
  matrix.resize(pattern.height, pattern.width);
  matrix.resizeNonZeros(pattern.size());
  const auto narrow = [](Index number) { return static_cast<int>(number); };
  std::ranges::transform(columns.starts, matrix.outerIndexPtr(), narrow);
  std::ranges::transform(columns.columns, matrix.innerIndexPtr(), narrow);
  std::fill_n(matrix.valuePtr(), pattern.size(), 1.0);
  factors_->lu.analyzePattern(matrix);
}

PivotedLu::~PivotedLu() = default;

void PivotedLu::factor(const double* values, Index stride) {
  const Numbers& places = pattern_.transposed().entries;
  factors_->is_factored = false;
  for (Index entry = 0; entry < pattern_.size(); ++entry) {
    if (!std::isfinite(values[entry * stride])) {
      return;
    }
  }
  const Balance units = balance(pattern_, values, stride);
  for (Index row = 0; row < pattern_.height; ++row) {
    for (Index entry = pattern_.starts[row]; entry < pattern_.starts[row + 1]; ++entry) {
      factors_->matrix.valuePtr()[places[entry]] = std::ldexp(
          values[entry * stride], units.rows[row] + units.columns[pattern_.columns[entry]]);
    }
  }
  factors_->row_scales = powers_of_two(units.rows);
  factors_->column_scales = powers_of_two(units.columns);
  factors_->lu.factorize(factors_->matrix);
  factors_->is_factored = factors_->lu.info() == Eigen::Success;
}

void PivotedLu::solve(double* x, Index stride, bool transposed) const {
  const Factors& own = *factors_;
  Vector vector(x, pattern_.height, Eigen::InnerStride<>(stride));
  if (!own.is_factored) {
    vector.setConstant(std::numeric_limits<double>::quiet_NaN());
    return;
  }
  const Eigen::VectorXd given =
      vector.cwiseProduct(transposed ? own.column_scales : own.row_scales);
  Eigen::VectorXd solved;
  if (transposed) {
    solved = own.lu.transpose().solve(given);
  } else {
    solved = own.lu.solve(given);
  }
  vector = solved.cwiseProduct(transposed ? own.row_scales : own.column_scales);
}

}  // namespace pullback::sparse::detail
