// Loops within the formula of one element, for float64 numbers and Scalars.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "pullback/random/cipher.h"
#include "pullback/random/portable.h"

namespace pullback::elementwise::draws {

// 1 where the condition holds, and otherwise 0.
inline double indicator(bool condition) { return condition ? 1 : 0; }
inline Scalar indicator(Scalar condition) { return convert(condition, DType::float64); }

// Replaces the state by `Step::next(state, given)` for as long as its first element is not zero.
template <class Step, std::size_t Moving, std::size_t Fixed>
std::array<double, Moving> repeat(std::array<double, Moving> state,
                                  const std::array<double, Fixed>& given) {
  while (state[0] != 0) {
    state = Step::next(state, given);
  }
  return state;
}

template <class Step, std::size_t Moving, std::size_t Fixed>
std::array<Scalar, Moving> repeat(std::array<Scalar, Moving> state,
                                  const std::array<Scalar, Fixed>& given) {
  static const std::shared_ptr<const ScalarProgram> body = [] {
    auto program = std::make_shared<ScalarProgram>();
    const int port = program->add_port({DType::float64, Moving + Fixed});
    std::array<Scalar, Moving> before;
    std::array<Scalar, Fixed> constants;
    int element = 0;
    std::ranges::generate(before, [&] { return program->load(port, element++); });
    std::ranges::generate(constants, [&] { return program->load(port, element++); });
    const std::array<Scalar, Moving> after = Step::next(before, constants);
    for (std::size_t k = 0; k < Moving; ++k) {
      program->store(port, k, select(before[0] != 0, after[k], before[k]));
    }
    return program;
  }();
  std::vector<Scalar> all(state.begin(), state.end());
  all.insert(all.end(), given.begin(), given.end());
  std::copy_n(state[0].program->iterate(body, all).begin(), Moving, state.begin());
  return state;
}

template <class T>
struct Attempt {
  T value;
  T rejected;  // An `indicator`.
};

template <class Method>
struct Attempts {
  // Uniform on (0, 1), as `draw_fractions` is. The bits of both arguments go into the cipher.
  template <class T>
  static T fraction(T seed, T counter) {
    const auto digits = (encrypt(to_bits(seed), to_bits(counter)) >> 12) & ((1LL << 52) - 1);
    return from_bits(digits | to_bits(1.0)) - (1 - 0x1p-53);
  }

  template <class T, class Given>
  static std::array<T, 4> next(const std::array<T, 4>& state, const Given& given) {
    const auto [going, seed, counter, last] = state;
    const Attempt<T> attempt =
        Method::attempt(fraction(seed, counter), fraction<T>(seed, counter + 1), given);
    return {attempt.rejected, seed, counter + 2, attempt.value};
  }
};

// The first value that `Method::attempt(u, v, given)` does not reject, for uniform u and v that
// follow from `seed`. Nothing can interrupt the loop, so `given` must be valid wherever the
// indicator `wanted` is set.
template <class Method, class T, std::size_t Count>
T first_accepted(T wanted, T seed, const std::array<T, Count>& given) {
  const T zero = constant_like(seed, 0);
  return repeat<Attempts<Method>>(std::array{wanted, seed, zero, zero}, given)[3];
}

}  // namespace pullback::elementwise::draws
