// Factors the matrix on standard input with Eigen, for sparse_scaling.py. The input is the size and
// then a line of row, column and value for each entry. The output is the least processor time of a
// numeric factorisation, the number of entries in L, and the log determinant.

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cstdio>
#include <ctime>
#include <limits>
#include <vector>

int main() {
  int size = 0;
  if (std::scanf("%d", &size) != 1) {
    return 1;
  }
  std::vector<Eigen::Triplet<double>> entries;
  int row = 0;
  int column = 0;
  double value = 0;
  while (std::scanf("%d %d %lf", &row, &column, &value) == 3) {
    entries.emplace_back(row, column, value);
  }
  Eigen::SparseMatrix<double> matrix(size, size);
  matrix.setFromTriplets(entries.begin(), entries.end());

  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> factors;
  factors.analyzePattern(matrix);
  double least = std::numeric_limits<double>::infinity();
  for (double total = 0; total < 2;) {
    const std::clock_t start = std::clock();
    factors.factorize(matrix);
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    least = std::min(least, seconds);
    total += seconds;
  }
  if (factors.info() != Eigen::Success) {
    return 1;
  }
  const long fill = factors.matrixL().nestedExpression().nonZeros() + size;
  std::printf("%g %ld %.17g\n", least, fill, factors.vectorD().array().log().sum());
}
