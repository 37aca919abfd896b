// Loops and branches on series, which are C++'s own for numbers, and `iterate` for Scalars. There a
// body is a program of its own, so it must take all its Scalars from its arguments.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "pullback/ops/special/jet.h"

namespace pullback::elementwise::wide {

// Lays series out in the state of an `iterate`, and finds them there again.
template <class J>
class JetSlots {
 public:
  // All the terms of a series that changes. Of any other, only those that are not known.
  JetSlots(const J& x, bool changes, std::vector<Scalar>& state) : given_(x) {
    for (int t = 0; t < x.size(); ++t) {
      const bool is_kept = changes || (x.has(t) && !x[t].program->literal_value(x[t]));
      slots_.push_back(is_kept ? static_cast<int>(state.size()) : -1);
      if (is_kept) {
        state.push_back(x[t]);
      }
    }
  }

  [[nodiscard]] J load(ScalarProgram& body) const {
    J x = given_;
    for (int t = 0; t < x.size(); ++t) {
      if (slots_[t] >= 0) {
        x.set(t, body.load(0, slots_[t]));
      } else if (given_.has(t)) {
        x.set(t, body.literal(DType::float64, *given_[t].program->literal_value(given_[t])));
      }
    }
    return x;
  }

  void store(ScalarProgram& body, Scalar going, const J& x) const {
    for (int t = 0; t < x.size(); ++t) {
      body.store(0, slots_[t], select(going, x[t], body.load(0, slots_[t])));
    }
  }

  [[nodiscard]] J receive(const std::vector<Scalar>& state) const {
    J x = given_;
    for (int t = 0; t < x.size(); ++t) {
      x.set(t, state[slots_[t]]);
    }
    return x;
  }

 private:
  J given_;
  std::vector<int> slots_;
};

// Calls `going = step(state, given, n)` for n = 1, 2, ... while `going`, and `limit` times at most.
// Returns the first series of the final state.
template <class J, std::size_t S, std::size_t G>
J repeat(Mask<J> going, int limit, std::array<J, S> state, const std::array<J, G>& given,
         const auto& step) {
  if constexpr (std::is_same_v<Mask<J>, bool>) {
    for (int n = 1; going && n <= limit; ++n) {
      going = step(state, given, static_cast<double>(n));
    }
    return state[0];
  } else {
    // The first number is n, or 0 in a lane that has finished.
    std::vector<Scalar> numbers{convert(going, DType::float64)};
    std::vector<JetSlots<J>> slots;
    slots.reserve(S + G);
    for (std::size_t k = 0; k < S + G; ++k) {
      slots.emplace_back(k < S ? state[k] : given[k - S], k < S, numbers);
    }
    const auto body = std::make_shared<ScalarProgram>();
    body->add_port({DType::float64, static_cast<std::int32_t>(numbers.size())});
    std::array<J, G> inner;
    for (std::size_t k = 0; k < S + G; ++k) {
      (k < S ? state[k] : inner[k - S]) = slots[k].load(*body);
    }
    const Scalar n = body->load(0, 0);
    const Scalar goes_on = step(state, inner, n);
    for (std::size_t k = 0; k < S; ++k) {
      slots[k].store(*body, n != 0, state[k]);
    }
    body->store(0, 0, select((n != 0) & (n < limit) & goes_on, n + 1, 0));
    return slots[0].receive(going.program->iterate(body, numbers));
  }
}

// f(given) where `condition` holds, and `otherwise` elsewhere. Lanes pay for f only if one needs
// it.
template <class J, std::size_t G>
J where_needed(Mask<J> condition, const std::array<J, G>& given, const auto& f,
               const J& otherwise) {
  return repeat(condition, 1, std::array{otherwise}, given, [&](auto& state, auto& own, auto n) {
    state[0] = f(own);
    return n < 0;
  });
}

// Whether a sum is still changed by its latest term, in its value or in any derivative.
template <class J>
Mask<J> still_counts(const J& term, const J& sum) {
  constexpr double negligible = 3e-17;
  Mask<J> counts = abs(term[0]) > negligible * abs(sum[0]);
  for (int t = 1; t < term.size(); ++t) {
    counts = counts | (abs(term[t]) > negligible * abs(sum[t]));
  }
  return counts;
}

}  // namespace pullback::elementwise::wide
