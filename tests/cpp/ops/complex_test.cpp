#include <gtest/gtest.h>

#include <complex>

#include "pullback/pullback.h"

namespace pullback {
namespace {

using Complex = std::complex<double>;

TEST(Complex, AgreesWithTheStandardLibrary) {
  const Complex z(-0.7, 1.3);
  const Function f = [](const Arrays& x) { return Arrays{sqrt(x[0]) * exp(x[0]) / (2 - x[0])}; };
  const Complex expected = std::sqrt(z) * std::exp(z) / (2.0 - z);
  EXPECT_LT(std::abs(f({z})[0].item<Complex>() - expected), 1e-15);
  EXPECT_LT(std::abs(jit(f)({z})[0].item<Complex>() - expected), 1e-15);
}

TEST(Complex, TheGradientPointsUphill) {
  const Function slope = grad([](const Arrays& x) { return square(abs(x[0])); });
  EXPECT_EQ(slope({Complex(3, 4)})[0].item<Complex>(), Complex(6, 8));
}

TEST(Complex, IsTheStateOfASolve) {
  const auto turn = [](const Array&, const Arrays& y, const Arrays&) {
    return Arrays{Complex(0, 1) * y[0]};
  };
  const Array end = ode::solve(turn, {Complex(1, 0)}, asarray({0, 2})).y_end[0];
  EXPECT_LT(std::abs(end.item<Complex>() - std::polar(1.0, 2.0)), 1e-5);
}

TEST(Complex, KeepsItsImaginaryPart) {
  const Array z = Complex(1, 2);
  EXPECT_THROW(static_cast<void>(z.item()), TypeError);
  EXPECT_THROW(astype(z, DType::float64), TypeError);
  EXPECT_THROW(grad([](const Arrays& x) { return x[0]; })({z}), TypeError);
}

}  // namespace
}  // namespace pullback
