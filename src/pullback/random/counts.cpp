// Poisson and binomial draws: by a search from 0 for a mean below 10, and otherwise by Hörmann's
// transformed rejection, whose hats (PTRS and BTRS) are used here without their squeezes.
#include "pullback/ops/special/wide_rule.h"
#include "pullback/random/kernels.h"
#include "pullback/random/rejection.h"

namespace pullback {
namespace elementwise::draws {
namespace {

using random::detail::largest_count;

constexpr double large_mean = 10;
// With its published height, the Poisson hat is below the mass by up to 0.6%, at a mean of 14.05.
constexpr double headroom = 1.01;

// Takes the mass of each count from the fraction, where mass(k + 1) = mass(k) (top - fall k) /
// (k + 1). If rounding leaves some over, it stops at the last count that has any mass to speak of.
struct Search {
  template <class T>
  static std::array<T, 4> next(const std::array<T, 4>& state, const std::array<T, 2>& given) {
    const auto [going, k, mass, left] = state;
    const auto [top, fall] = given;
    const T following = mass * ((top - fall * k) / (k + 1));
    const auto moves = following > 0x1p-64;
    return {indicator(moves & (left - mass > following)), select(moves, k + 1, k), following,
            left - mass};
  }

  template <class T>
  static T count(T fraction, T log_mass_of_zero, T top, T fall) {
    const T mass = portable_exp(log_mass_of_zero);
    const std::array start{indicator(fraction > mass), constant_like(mass, 0), mass, fraction};
    return repeat<Search>(start, std::array{top, fall})[1];
  }
};

// What Stirling's formula misses of lgamma(x), for a whole x >= 1.
template <class T>
T stirling_rest(T x) {
  constexpr double first[] = {0.08106146679532726,  0.0413406959554093,   0.02767792568499834,
                              0.020790672103765093, 0.016644691189821193, 0.013876128823070748,
                              0.01189670994589177};
  const T inverse = 1 / x;
  T rest = inverse * series<T>(fits::lgamma_tail.coefficients, inverse * inverse);
  for (int k = 0; k < std::ssize(first); ++k) {
    rest = select(x == k + 1, first[k], rest);
  }
  return rest;
}

// The Poisson mass of k at the mean k + gap is exp(this) sqrt((k + 1) / (2 pi)) / mean. Its terms
// do not cancel, where those of k log(mean) - mean - lgamma(k + 1) leave no digit at a mean of
// 1e15.
template <class T>
T mass_exponent(T k, T gap) {
  const T x = k + 1;
  return x * log1p_minus<T>((gap - 1) / x) - stirling_rest(x);
}

template <class T>
struct Proposal {
  T count;
  T slope;  // Of the transformation, which is the reciprocal of the hat.
};

// The whole part of the mean is added last, so that a large one rounds nothing.
template <class T>
Proposal<T> propose(T u, T mean, double shift, T a, T b) {
  const T centred = u - 0.5;
  const T inverse = 1 / (0.5 - abs(centred));
  const T whole = floor(mean);
  return {whole + floor((2 * a * inverse + b) * centred + (mean - whole + shift)),
          a * inverse * inverse + b};
}

struct PoissonDraw : wide::Rule {
  static constexpr auto name = "poisson_draw";
  static constexpr std::size_t arity = 2;

  template <class T>
  static Attempt<T> attempt(T u, T v, const std::array<T, 4>& given) {
    const auto [mean, a, b, height] = given;
    const auto [k, slope] = propose(u, mean, 0.43, a, b);
    const T level = portable_log<T>(v * height / (slope * sqrt(k + 1)));
    return {k, indicator((k < 0) | (level > mass_exponent<T>(k, mean - k)))};
  }

  template <class T>
  static T by_rejection(T fraction, T mean) {
    constexpr double root_two_pi = 2.5066282746310007;
    const T b = 0.931 + 2.53 * sqrt(mean);
    const T height = headroom * (1.1239 + 1.1328 / (b - 3.4)) * (root_two_pi * mean);
    return first_accepted<PoissonDraw>(indicator(mean >= large_mean), fraction,
                                       std::array{mean, 0.02483 * b - 0.059, b, height});
  }

  template <class T>
  static T value(T fraction, T given) {
    const T mean = select((given >= 0) & (given <= largest_count), given, 0);
    const auto is_large = mean >= large_mean;
    const T small = select(is_large, 0, mean);
    return wide::branch(
        is_large, [&] { return by_rejection<T>(fraction, mean); },
        [&] { return Search::count<T>(fraction, -small, small, constant_like(mean, 0)); });
  }

  static Factors partial(const Arrays& /*inputs*/, const Array& /*y*/, std::size_t /*index*/) {
    return {};
  }
};

// Its mass is in proportion to the Poisson masses of the successes and the failures.
struct BinomialDraw : PoissonDraw {
  static constexpr auto name = "binomial_draw";
  static constexpr std::size_t arity = 3;

  template <class T>
  static T exponent(T k, T n, T mean) {
    return mass_exponent<T>(k, mean - k) + mass_exponent<T>(n - k, k - mean);
  }

  template <class T>
  static T factor(T k, T n) {
    return sqrt((k + 1) * (n - k + 1));
  }

  template <class T>
  static Attempt<T> attempt(T u, T v, const std::array<T, 6>& given) {
    const auto [n, mean, a, b, height, at_mode] = given;
    const auto [k, slope] = propose(u, mean, 0.5, a, b);
    const T level = portable_log<T>(v * height / (slope * factor(k, n)));
    return {k, indicator((k < 0) | (k > n) | (level > exponent(k, n, mean) - at_mode))};
  }

  template <class T>
  static T by_rejection(T fraction, T n, T p) {
    const T mean = n * p;
    const T deviation = sqrt(mean * (1 - p));
    const T b = 1.15 + 2.53 * deviation;
    const T a = 0.0248 * b + 0.01 * p - 0.0873;
    const T mode = floor(mean + p);
    const T height = headroom * (2.83 + 5.1 / b) * deviation * factor(mode, n);
    return first_accepted<BinomialDraw>(indicator(mean >= large_mean), fraction,
                                        std::array{n, mean, a, b, height, exponent(mode, n, mean)});
  }

  template <class T>
  static T by_search(T fraction, T n, T p) {
    const T odds = p / (1 - p);
    return Search::count<T>(fraction, n * (log1p_minus<T>(-p) - p), odds * n, odds);
  }

  // It counts the rarer outcome.
  template <class T>
  static T value(T fraction, T trials, T chance) {
    const T n = select((trials >= 0) & (trials <= largest_count), floor(trials), 0);
    const T rarer = select(chance > 0.5, 1 - chance, chance);
    const T p = select(rarer >= 0, rarer, 0);
    const auto is_large = n * p >= large_mean;
    const T k = wide::branch(
        is_large, [&] { return by_rejection(fraction, n, p); },
        [&] { return by_search<T>(fraction, select(is_large, 0, n), p); });
    return select(chance > 0.5, n - k, k);
  }
};

template <class Rule>
class CountOp final : public wide::WideOp<Rule> {
 public:
  using wide::WideOp<Rule>::WideOp;
  [[nodiscard]] Smoothness smoothness() const override { return Smoothness::jumping; }
};

template <class Rule>
Array count(std::initializer_list<Array> operands) {
  return wide::apply<Rule, CountOp<Rule>>(operands);
}

}  // namespace
}  // namespace elementwise::draws

Array random::detail::poisson_draw(const Array& fractions, const Array& mean) {
  return elementwise::draws::count<elementwise::draws::PoissonDraw>({fractions, mean});
}

Array random::detail::binomial_draw(const Array& fractions, const Array& n, const Array& p) {
  return elementwise::draws::count<elementwise::draws::BinomialDraw>({fractions, n, p});
}

}  // namespace pullback
