// The C++ face of `linalg`, on the system's BLAS. Its numbers are tested in depth from Python.
#include "pullback/linalg/linalg.h"

#include <gmock/gmock.h>

#include <numbers>

#include "pullback/core/blas.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/shape/create.h"
#include "pullback/runtime/jit.h"

namespace pullback::linalg {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

double distance(const Array& a, const Array& b) { return max(abs(a - b)).item(); }

// Its eigenvalues are 2 - 2 cos(k pi / (n + 1)), and its determinant is n + 1.
Array second_differences(int n, DType dtype) {
  return 2 * eye(n, dtype) - eye(n, n, 1, dtype) - eye(n, n, -1, dtype);
}

TEST(Linalg, BandedToeplitzAndPackedSolvesAgreeWithTheDenseOne) {
  const Array b = linspace(1, 2, 20);
  const Array expected = solve(second_differences(20, DType::float64), b);
  const Array ab = broadcast_to(asarray({-1, 2, -1}, Dims{3, 1}), {3, 20});
  const Array column = unslice(asarray({2, -1}), 0, 0, 20);
  EXPECT_LT(distance(solve_banded({1, 1}, ab, b), expected), 1e-11);
  EXPECT_LT(distance(solveh_banded(slice(ab, 0, 0, 2), b), expected), 1e-11);
  EXPECT_LT(distance(solve_toeplitz(column, column, b), expected), 1e-11);
  EXPECT_LT(distance(lu_solve(lu_factor(toeplitz(column)), b), expected), 1e-11);
}

TEST(Linalg, ComplexFactorsGiveBackTheMatrix) {
  for (const int n : {3, 40}) {
    const Array turn = 0.1 * (eye(n, n, 1) - eye(n, n, -1));
    const Array a = make_complex(second_differences(n, DType::float64) + eye(n), turn);
    const Array l = cholesky(a);
    const auto [q, r] = qr(a);
    EXPECT_LT(distance(matmul(l, conj(matrix_transpose(l))), a), 1e-14);
    EXPECT_LT(distance(matmul(q, r), a), 1e-13);
    EXPECT_LT(distance(lu_solve(lu_factor(a), a), eye(n)), 1e-14);
    EXPECT_LT(distance(log(det(a)), 2 * sum(log(diagonal(l)))), 1e-12);
  }
}

TEST(Linalg, TheSchurFormServesEquationsAndFunctions) {
  const Array one = eye(5);
  const Array a = second_differences(5, DType::float64) + eye(5, 5, 2);
  const Array x = solve_continuous_lyapunov(a, one);
  EXPECT_LT(distance(matmul(a, x) + matmul(x, matrix_transpose(a)), one), 1e-12);
  EXPECT_LT(distance(expm(logm(a)), a), 1e-12);
  EXPECT_LT(distance(sum(eigvals(a)), 10), 1e-12);
  EXPECT_LT(distance(solve_continuous_are(0 * one, one, 4 * one, one), 2 * one), 1e-12);
  const TridiagonalOptions lowest{.eigvals_only = true, .select = IndexRange{0, 0}};
  EXPECT_NEAR(eigh_tridiagonal(2 * ones({5}), -ones({4}), lowest).eigenvalues.item(),
              2 - std::numbers::sqrt3, 1e-14);
}

TEST(Linalg, OneTraceGivesTheCholeskyGradientAtEverySize) {
  const auto log_determinant = [](const Arrays& args) {
    const Array& x = args[1];
    const Array a = args[0] * eye(x.shape(0)) + expand_dims(x, 1) * x;
    return 2 * sum(log(diagonal(cholesky(a))));
  };
  const Function gradient = jit(grad(log_determinant), {ShapeSpec{}, ShapeSpec{"n"}});
  for (const int n : {0, 1, 16, 17, 150}) {  // The determinant is s^(n - 1) (s + n).
    EXPECT_NEAR(gradient({2.0, ones({n})})[0].item(), (n - 1) / 2.0 + 1.0 / (2 + n), 1e-11);
  }
}

TEST(Linalg, EveryRoutineOfTheLibraryIsReachedInBothPrecisions) {
  constexpr int n = 70;
  for (const DType dtype : {DType::float32, DType::float64}) {
    const double tolerance = dtype == DType::float32 ? 1e-2 : 1e-10;
    const Array a = second_differences(n, dtype);
    const Array b = ones({n}, dtype);
    const Array l = cholesky(a);
    EXPECT_LT(distance(matmul(l, solve_triangular(l, b, {.lower = true})), b), tolerance);
    EXPECT_LT(distance(matmul(a, cho_solve(l, true, b)), b), tolerance);
    EXPECT_LT(distance(matmul(a, solve(a, b)), b), tolerance);
    EXPECT_NEAR(det(a).item(), n + 1, n * tolerance);
    const Array values = 2 - 2 * cos((arange(n) + 1) * (std::numbers::pi / (n + 1)));
    EXPECT_LT(distance(eigh(a).eigenvalues, values), tolerance);
    EXPECT_LT(distance(slice(svd(a).s, 0, n - 1, n, -1), values), tolerance);
    const auto [q, r] = qr(a);
    EXPECT_LT(distance(matmul(q, r), a), tolerance);
    EXPECT_LT(distance(expm(a), funmh(a, [](const Array& w) { return exp(w); })), tolerance);
  }
}

TEST(Linalg, DerivativesAtRepeatedValuesAreRightOrRaise) {
  const auto corner = [](const Array& x) { return sum(x * eye(2, 2, 1)); };
  const Function of_polar = grad([&](const Arrays& a) { return corner(polar(a[0]).u); });
  EXPECT_THAT(of_polar({eye(2)})[0].to_vector(), Pointwise(DoubleNear(1e-15), {0., .5, -.5, 0.}));
  const Function of_vectors = grad([](const Arrays& a) { return sum(eigh(a[0]).eigenvectors); });
  EXPECT_THAT([&] { of_vectors({eye(2)}); }, ThrowsMessage<LinAlgError>(HasSubstr("funmh")));
}

TEST(Linalg, AFailureNamesItsMemberAndPivot) {
  const Array a = asarray({1, 0, 0, 1, 1, 2, 2, 1}, Dims{2, 2, 2});
  const auto message = HasSubstr("member 1 of the batch is not positive definite: pivot 1");
  EXPECT_THAT([&] { cholesky(a); }, ThrowsMessage<LinAlgError>(message));
  EXPECT_THAT(cholesky_ex(a).ok.to_vector(), testing::ElementsAre(1, 0));
}

TEST(Blas, ScopesOfOneThreadNestAndRestoreTheSetting) {
  const pullback::detail::host::Blas& library = pullback::detail::host::blas();
  ASSERT_NE(library.set_threads, nullptr);
  const int before = library.get_threads();
  library.set_threads(2);
  {
    const pullback::detail::blas::OneThread outer;
    cholesky(eye(40));
    EXPECT_EQ(library.get_threads(), 1);
  }
  EXPECT_EQ(library.get_threads(), 2);
  library.set_threads(before);
}

TEST(Blas, RefusesWhatTheLibraryCannotDo) {
  namespace blas = pullback::detail::blas;
  const auto too_large = [] { blas::call<"gemm", double>(std::int64_t{1} << 31); };
  EXPECT_THAT(too_large, ThrowsMessage<ValueError>(HasSubstr("32-bit")));
  EXPECT_THAT([] { blas::find('d', "none"); }, ThrowsMessage<HostError>(HasSubstr("dnone")));
}

}  // namespace
}  // namespace pullback::linalg
