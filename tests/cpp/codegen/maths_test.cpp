// The maths functions against the C library's `long double` ones.
#include <gtest/gtest.h>

#include <numbers>
#include <random>

#include "codegen/run_program.h"

namespace pullback::testing {
namespace {

struct MathsFunction {
  Primitive primitive;
  long double (*unary)(long double) = nullptr;
  long double (*binary)(long double, long double) = nullptr;

  [[nodiscard]] Formula formula() const {
    return [*this](Scalar x, Scalar y) {
      return x.program->emit(primitive, x, binary != nullptr ? y : Scalar{});
    };
  }
};

// Special values, and random ones of every size, near 1, and near multiples of pi / 2.
template <class T>
std::pair<std::vector<T>, std::vector<T>> arguments() {
  auto [x, y] = special_pairs<T>();
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  const double widest = std::numeric_limits<T>::max_exponent;
  const auto draw = [&](int kind) {
    const double sizes[] = {between(0, 1),
                            between(0, 4),
                            between(0, 0.75 * widest),
                            std::exp2(between(-30, 32)),
                            std::exp2(between(-widest - 20, widest)),
                            1 + between(-1, 1) * std::exp2(between(-24, 0)),
                            std::rint(std::exp2(between(0, 32))) * std::numbers::pi / 2};
    return static_cast<T>(std::copysign(sizes[kind % 7], between(-1, 2)));
  };
  for (int i = 0; i < 20000; ++i) {
    x.push_back(draw(i));
    y.push_back(draw(i / 7));
  }
  return {x, y};
}

template <class T>
double ulp_error(T value, long double exact) {
  const auto rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(value) || exact == 0) {
    return identical(value, rounded) ? 0 : HUGE_VAL;
  }
  const int exponent = std::max(std::ilogb(exact), std::numeric_limits<T>::min_exponent - 1);
  return std::ldexp(std::abs(value - exact), std::numeric_limits<T>::digits - 1 - exponent);
}

template <class T>
void expect_accurate_at_every_lane_count(const MathsFunction& function) {
  static const auto samples = arguments<T>();
  const auto& [x, y] = samples;
  const double allowed = function.primitive == Primitive::fmod ? 0 : 4;
  const std::vector<T> values = run_formula<T>(function.formula(), x, y, {.lanes = 1});
  double worst = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const long double exact = function.unary ? function.unary(x[i]) : function.binary(x[i], y[i]);
    worst = std::max(worst, ulp_error(values[i], exact));
    ASSERT_LE(worst, allowed) << std::hexfloat << x[i] << ", " << y[i] << " gave " << values[i];
  }
  ::testing::Test::RecordProperty(std::string(to_text(dtype_of<T>())), std::to_string(worst));
  for (const int lanes : lane_counts) {
    const std::vector<T> others = run_formula<T>(function.formula(), x, y, {lanes});
    EXPECT_TRUE(std::ranges::equal(values, others, identical<T>)) << lanes << " lanes";
  }
}

class Maths : public ::testing::TestWithParam<MathsFunction> {};

TEST_P(Maths, IsWithinFourUlpWhateverTheLanes) {
  expect_accurate_at_every_lane_count<float>(GetParam());
  expect_accurate_at_every_lane_count<double>(GetParam());
}

const std::vector<MathsFunction> functions{{Primitive::exp, expl},
                                           {Primitive::expm1, expm1l},
                                           {Primitive::log, logl},
                                           {Primitive::log1p, log1pl},
                                           {Primitive::log2, log2l},
                                           {Primitive::log10, log10l},
                                           {Primitive::sin, sinl},
                                           {Primitive::cos, cosl},
                                           {Primitive::tan, tanl},
                                           {Primitive::asin, asinl},
                                           {Primitive::acos, acosl},
                                           {Primitive::atan, atanl},
                                           {Primitive::sinh, sinhl},
                                           {Primitive::cosh, coshl},
                                           {Primitive::tanh, tanhl},
                                           {Primitive::asinh, asinhl},
                                           {Primitive::acosh, acoshl},
                                           {Primitive::atanh, atanhl},
                                           {Primitive::pow, nullptr, powl},
                                           {Primitive::atan2, nullptr, atan2l},
                                           {Primitive::hypot, nullptr, hypotl},
                                           {Primitive::fmod, nullptr, fmodl}};

INSTANTIATE_TEST_SUITE_P(Each, Maths, ::testing::ValuesIn(functions), [](const auto& test) {
  return std::string(to_text(test.param.primitive));
});

TEST(Power, WithALiteralExponentIsWithinFourUlp) {
  const std::vector<double> x = arguments<double>().first;
  for (const double n : {0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.0, -2.0, 3.0, 4.0, 5.0, HUGE_VAL}) {
    const auto values = run_formula<double>([n](Scalar a, Scalar) { return pow(a, n); }, x, x, {4});
    for (std::size_t i = 0; i < x.size(); ++i) {
      ASSERT_LE(ulp_error(values[i], powl(x[i], n)), 4) << x[i] << " to the " << n;
    }
  }
}

TEST(Power, AndItsLogarithmAreExactForIntegers) {
  std::vector<double> bases;
  std::vector<double> exponents;
  std::vector<double> powers;
  for (int base = 2; base < 100; ++base) {
    std::int64_t power = 1;
    for (int exponent = 0; power < std::int64_t{1} << 53; ++exponent, power *= base) {
      bases.push_back(base);
      exponents.push_back(exponent);
      powers.push_back(power);
    }
  }
  const auto raise = [](Scalar a, Scalar b) { return pow(a, b); };
  EXPECT_EQ(run_formula<double>(raise, bases, exponents, {4}), powers);
  const std::vector<double> tens{1, 10, 1e3, 1e15, 1e22, 1e-5, 1e300};
  EXPECT_EQ(run_formula<double>([](Scalar a, Scalar) { return log10(a); }, tens, tens, {4}),
            (std::vector<double>{0, 1, 3, 15, 22, -5, 300}));
}

}  // namespace
}  // namespace pullback::testing
