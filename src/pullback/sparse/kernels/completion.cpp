#include "pullback/sparse/kernels/completion.h"

#include <Eigen/LU>

namespace pullback::sparse::detail {

void complete(pullback::detail::Matrix<double> a, pullback::detail::Matrix<double> e,
              double accuracy) {
  const Eigen::Index size = a.rows;
  const auto or_one = [](double largest) { return largest > 0 ? largest : 1; };
  Eigen::MatrixXd scaled = Eigen::MatrixXd::NullaryExpr(
      size, size, [&](Eigen::Index row, Eigen::Index column) { return a(row, column); });
  const Eigen::VectorXd rows = scaled.cwiseAbs().rowwise().maxCoeff().unaryExpr(or_one);
  scaled.array().colwise() /= rows.array();
  const Eigen::RowVectorXd columns = scaled.cwiseAbs().colwise().maxCoeff().unaryExpr(or_one);
  scaled.array().rowwise() /= columns.array();
  Eigen::FullPivLU<Eigen::MatrixXd> lu(scaled);
  lu.setThreshold(accuracy * static_cast<double>(size));
  const Eigen::PermutationMatrix<Eigen::Dynamic> row_order = lu.permutationP().inverse();
  for (Eigen::Index k = lu.rank(); k < size; ++k) {
    const Eigen::Index row = row_order.indices()[k];
    const Eigen::Index column = lu.permutationQ().indices()[k];
    e(row, column) = rows[row] * columns[column];
  }
}

}  // namespace pullback::sparse::detail
