// The C++ library's own Fourier transforms, against the sums that define them.
#include "pullback/ops/fft/fft.h"

#include <gtest/gtest.h>

#include <numbers>

#include "pullback/pullback.h"
#include "pullback/signal/signal.h"
#include "samples.h"

namespace pullback {
namespace {

using testing::close;
using testing::sample;

// 29, 58 and 101 take Bluestein's chirp.
constexpr std::int64_t lengths[] = {1, 2, 3, 8, 15, 29, 46, 58, 101};

Arrays parts(const Array& z) { return {real(z), imag(z)}; }

// pi (k + b) (j + a) / half, in row k and column j.
Array angles(std::int64_t n, double a, double b, double half) {
  return outer(arange(n) + b, arange(n) + a) * (std::numbers::pi / half);
}

TEST(Fft, IsItsDefinitionAtAnyLength) {
  for (const std::int64_t n : lengths) {
    const Array x = sample({n, 2});
    const Array z = make_complex(x, sample({n, 2}, DType::float64, 2));
    const Array phases = angles(n, 0, 0, static_cast<double>(n) / 2);
    const Array matrix = make_complex(cos(phases), -sin(phases));
    const Array half = slice(matmul(matrix, x), 0, 0, n / 2 + 1);
    EXPECT_TRUE(close(parts(fft::fft(z, n, 0)), parts(matmul(matrix, z)), 1e-11)) << n;
    EXPECT_TRUE(close(parts(fft::ifft(matmul(matrix, z), n, 0)), parts(z), 1e-11)) << n;
    EXPECT_TRUE(close(parts(fft::rfft(x, n, 0)), parts(half), 1e-11)) << n;
    EXPECT_TRUE(close({fft::irfft(half, n, 0)}, {x}, 1e-11)) << n;
  }
}

TEST(Fft, CosineAndSineTransformsAreTheirDefinitions) {
  for (const std::int64_t n : {2, 5, 30, 58}) {
    const auto size = static_cast<double>(n);
    const Array x = sample({n});
    const Array first = 2.0 - astype(arange(n) == 0, DType::float64);
    const Array last = flip(first);
    const Arrays cosines{matmul(cos(angles(n, 0, 0, size - 1)), x * first * last / 2),
                         matmul(cos(angles(n, 0.5, 0, size)), x * 2),
                         matmul(cos(angles(n, 0, 0.5, size)), x * first),
                         matmul(cos(angles(n, 0.5, 0.5, size)), x * 2)};
    const Arrays sines{matmul(sin(angles(n, 1, 1, size + 1)), x * 2),
                       matmul(sin(angles(n, 0.5, 1, size)), x * 2),
                       matmul(sin(angles(n, 1, 0.5, size)), x * last),
                       matmul(sin(angles(n, 0.5, 0.5, size)), x * 2)};
    for (int type = 1; type <= 4; ++type) {
      EXPECT_TRUE(close(
          {fft::dct(x, n, 0, {type}), fft::dst(x, n, 0, {type}),
           fft::idct(cosines[type - 1], n, 0, {type}), fft::idst(sines[type - 1], n, 0, {type})},
          {cosines[type - 1], sines[type - 1], x, x}, 1e-11))
          << n << " of type " << type;
    }
  }
}

TEST(Fft, KeepsFloat32AndEnergy) {
  const Array x = sample({300, 257}, DType::float32);
  const Array spectrum = fft::fft2(x, {}, {0, 1}, fft::Norm::ortho);
  EXPECT_EQ(spectrum.dtype(), DType::complex64);
  EXPECT_TRUE(close({sum(square(abs(spectrum)))}, {sum(square(x))}, 1e-5));
}

TEST(Fft, LongConvolutionsAreTheirSums) {
  const Array a = sample({20000}) / 3;
  const Array v = exp(arange(3000) / -20.0);
  const Array direct = signal::convolve(a, v, Overlap::full, signal::Method::direct);
  EXPECT_TRUE(close({convolve(a, v) / direct}, {ones_like(direct)}, 1e-11));
}

}  // namespace
}  // namespace pullback
