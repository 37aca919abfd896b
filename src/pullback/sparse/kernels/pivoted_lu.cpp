#include "pullback/sparse/kernels/pivoted_lu.h"

#include <Eigen/SparseLU>
#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::sparse::detail {
namespace {

using Stored = Eigen::SparseMatrix<double, Eigen::ColMajor, int>;
using Vector = Eigen::Map<Eigen::VectorXd, 0, Eigen::InnerStride<>>;

// Pivots are chosen by size, so rows and columns are first brought to like sizes (Ruiz, 2001). A
// round halves the exponent of their spread, and powers of two change no digit.
constexpr int balancing_rounds = 8;

}  // namespace

struct PivotedLu::Factors {
  void balance() {
    row_scales.setOnes(matrix.rows());
    column_scales.setOnes(matrix.cols());
    const auto correction = [](double largest) {
      return std::isnormal(largest) ? std::ldexp(1.0, -std::ilogb(largest) / 2) : 1;
    };
    const auto for_each_entry = [this](const auto& visit) {
      for (int column = 0; column < matrix.cols(); ++column) {
        for (Stored::InnerIterator entry(matrix, column); entry; ++entry) {
          visit(entry.valueRef(), entry.row(), column);
        }
      }
    };
    for (int round = 0; round < balancing_rounds; ++round) {
      Eigen::VectorXd rows = Eigen::VectorXd::Zero(matrix.rows());
      Eigen::VectorXd columns = rows;
      for_each_entry([&](double value, Index row, Index column) {
        rows[row] = std::max(rows[row], std::abs(value));
        columns[column] = std::max(columns[column], std::abs(value));
      });
      rows = rows.unaryExpr(correction);
      columns = columns.unaryExpr(correction);
      if (rows.isOnes(0) && columns.isOnes(0)) {
        return;
      }
      for_each_entry([&](double& value, Index row, Index column) {
        value = value * rows[row] * columns[column];
      });
      row_scales.array() *= rows.array();
      column_scales.array() *= columns.array();
    }
  }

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
    factors_->matrix.valuePtr()[places[entry]] = values[entry * stride];
  }
  factors_->balance();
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
