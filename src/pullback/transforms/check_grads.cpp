// The results are weighted and summed, and an argument is nudged a block of elements at a time. A
// block that fails is cut up until one element is left, so a large array costs few evaluations.
#include "pullback/transforms/check_grads.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/transforms/record.h"

namespace pullback {
namespace detail {
namespace {

using Numbers = std::vector<double>;

constexpr std::int64_t blocks = 16;
constexpr double infinity = std::numeric_limits<double>::infinity();

// Of either sign, and never small. The same on every platform.
Numbers random_weights(std::int64_t count, std::mt19937& random) {
  Numbers weights(count);
  for (double& weight : weights) {
    const double centred = std::ldexp(static_cast<double>(random()), -31) - 1;
    weight = centred + std::copysign(0.5, centred);
  }
  return weights;
}

Array shaped_like(const Numbers& numbers, const Array& like) {
  return astype(asarray(numbers, fixed_dims(like.shape())), like.dtype());
}

Arrays random_like(const Arrays& arrays, std::mt19937& random) {
  Arrays all;
  for (const Array& x : arrays) {
    all.push_back(shaped_like(random_weights(x.value().size(), random), x));
  }
  return all;
}

Numbers joined(const Arrays& arrays) {
  Numbers all;
  for (const Array& x : arrays) {
    const Numbers own = x.to_vector();
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

double dot(const Numbers& a, const Numbers& b, std::int64_t first, std::int64_t end) {
  return std::inner_product(a.begin() + first, a.begin() + end, b.begin() + first, 0.0);
}

// The elements [first, end) of one argument.
struct Block {
  std::size_t argument = 0;
  std::int64_t first = 0;
  std::int64_t end = 0;
};

struct Difference {
  double slope = std::numeric_limits<double>::quiet_NaN();
  double magnitude = 0;  // Of the terms of the slope.
  double error = infinity;
};

struct Finding {
  double excess = 0;  // The disagreement, in tolerances.
  Block block;
  const char* mode = "";
  double computed = 0;
  double expected = 0;
};

// First derivatives of one function, whose arguments and results all float.
class Checker {
 public:
  Checker(const Function& f, const Arrays& args, const CheckOptions& options, std::mt19937& random)
      : f_(f), args_(args), forward_(options.forward), tape_(record("check_grads", f, args)) {
    const auto is_narrow = [](const Array& x) { return x.dtype() == DType::float32; };
    const Arrays& outputs = tape_.outputs();
    const bool narrow = std::any_of(args.begin(), args.end(), is_narrow) ||
                        std::any_of(outputs.begin(), outputs.end(), is_narrow);
    epsilon_ =
        narrow ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    rtol_ = options.rtol.value_or(narrow ? 2e-3 : 1e-4);
    atol_ = options.atol.value_or(narrow ? 1e-5 : 1e-8);
    // A lone result is left as it is, so that a message gives its own derivative.
    const bool is_lone = outputs.size() == 1 && outputs[0].value().size() == 1;
    cotangents_ = is_lone ? Arrays{ones_like(outputs[0])} : random_like(outputs, random);
    weights_ = joined(cotangents_);
    directions_ = random_like(args, random);
    const Cotangents pulled = tape_.pull_back({cotangents_.begin(), cotangents_.end()});
    for (std::size_t i = 0; i < args.size(); ++i) {
      gradients_.push_back(materialize(pulled[i], args[i]).to_vector());
    }
  }

  [[nodiscard]] const Arrays& cotangents() const { return cotangents_; }
  [[nodiscard]] const Arrays& directions() const { return directions_; }
  [[nodiscard]] bool is_weighted() const { return weights_.size() > 1; }

  [[nodiscard]] Finding worst() const {
    Finding worst;
    for (std::size_t i = 0; i < args_.size(); ++i) {
      const Finding own = worst_in({i, 0, args_[i].value().size()});
      worst = own.excess > worst.excess ? own : worst;
    }
    return worst;
  }

 private:
  // Kinks and noise fail a block here and there, so a failure must show in one element, or else in
  // most blocks. That is how a rule looks that is slightly wrong throughout a large array.
  [[nodiscard]] Finding worst_in(const Block& whole) const {
    const std::int64_t length = (whole.end - whole.first + blocks - 1) / blocks;
    Finding worst;
    std::int64_t failures = 0;
    for (std::int64_t first = whole.first; first < whole.end; first += length) {
      const Finding own = compare({whole.argument, first, std::min(first + length, whole.end)});
      worst = own.excess > worst.excess ? own : worst;
      failures += own.excess > 1 ? 1 : 0;
    }
    if (failures == 0 || length == 1) {
      return worst;
    }
    const Finding within = worst_in(worst.block);
    return within.excess <= 1 && 2 * failures > blocks ? worst : within;
  }

  [[nodiscard]] Finding compare(const Block& block) const {
    const Array& x = args_[block.argument];
    const Numbers values = x.to_vector();
    const Numbers random = directions_[block.argument].to_vector();
    Numbers direction(values.size());
    const Numbers& gradient = gradients_[block.argument];
    double scale = 0;
    for (std::int64_t j = block.first; j < block.end; ++j) {
      // Uphill in each element, so that errors in proportion to the gradient do not cancel.
      const double weight = gradient[j] == 0 ? random[j] : std::copysign(random[j], gradient[j]);
      direction[j] = std::isfinite(values[j]) ? weight * std::max(std::abs(values[j]), 1.0) : 0;
      scale = std::abs(direction[j]) > std::abs(scale) ? direction[j] : scale;
    }
    if (scale == 0) {
      return {};
    }
    const Difference expected = differentiate(block, values, direction);
    const auto judge = [&](const char* mode, double computed) {
      const double tolerance =
          rtol_ * expected.magnitude + atol_ * std::abs(scale) + 4 * expected.error;
      const double gap = std::abs(computed - expected.slope);
      const double excess = gap == 0 ? 0 : gap / tolerance;
      return Finding{std::isnan(excess) ? infinity : excess, block, mode, computed / scale,
                     expected.slope / scale};
    };
    const Finding reverse = judge("reverse", dot(gradient, direction, block.first, block.end));
    return reverse.excess > 1 || !forward_ ? reverse : judge("forward", pushed(block, direction));
  }

  [[nodiscard]] double pushed(const Block& block, const Numbers& direction) const {
    Arrays tangents(args_.size());
    tangents[block.argument] = shaped_like(direction, args_[block.argument]);
    Arrays slopes = tape_.push_forward(tangents);
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      slopes[k] = materialize(slopes[k], tape_.outputs()[k]);
    }
    return dot(joined(slopes), weights_, 0, std::ssize(weights_));
  }

  // The step shrinks until it is clear of kinks, curvature and the edge of the domain, or until
  // rounding takes over.
  [[nodiscard]] Difference differentiate(const Block& block, const Numbers& values,
                                         const Numbers& direction) const {
    constexpr int most_tries = 12;
    const auto at = [&](double step) {
      Numbers moved = values;
      for (std::int64_t j = block.first; j < block.end; ++j) {
        moved[j] += step * direction[j];
      }
      Arrays args = args_;
      args[block.argument] = shaped_like(moved, args[block.argument]);
      return joined(f_(args));
    };
    Difference best;
    for (int tries = 0; tries < most_tries; ++tries) {
      const double h = std::cbrt(epsilon_) * std::pow(8, -tries);
      const Numbers samples[] = {at(-2 * h), at(-h), at(h), at(2 * h)};
      Difference own{0, 0, 0};
      double rounding = 0;
      for (std::size_t k = 0; k < weights_.size(); ++k) {
        const double near = weights_[k] * (samples[2][k] - samples[1][k]) / (2 * h);
        const double far = weights_[k] * (samples[3][k] - samples[0][k]) / (4 * h);
        own.slope += near + (near - far) / 3;
        own.magnitude += std::abs(near);
        own.error += std::abs(near - far);
        rounding += epsilon_ * std::abs(samples[1][k]) / h;
      }
      own.error += rounding;
      best = own.error < best.error ? own : best;
      if (best.error <= rtol_ * best.magnitude / 4 || 8 * rounding >= best.error) {
        break;
      }
    }
    return best;
  }

  const Function& f_;
  const Arrays& args_;
  bool forward_;
  Tape tape_;
  double epsilon_ = 0;
  double rtol_ = 0;
  double atol_ = 0;
  Arrays cotangents_;
  Numbers weights_;  // The cotangents' elements.
  Arrays directions_;
  std::vector<Numbers> gradients_;
};

std::string element_name(const std::string& argument, const Array& x, std::int64_t place) {
  const Dims dims = fixed_dims(x.shape());
  std::string index;
  for (auto dim = dims.rbegin(); dim != dims.rend(); place /= *dim++) {
    index = text(place % *dim, index.empty() ? "" : ", ", index);
  }
  return dims.empty() ? argument : text(argument, "[", index, "]");
}

std::string block_name(const std::string& argument, const Array& x, const Block& block) {
  const std::string first = element_name(argument, x, block.first);
  return block.end == block.first + 1
             ? first
             : text("a direction over ", first, " to ", element_name(argument, x, block.end - 1));
}

// `inner` says how `f` came from the user's function.
std::string mismatch(const Function& f, const Arrays& args, const CheckOptions& options, int order,
                     const std::string& inner) {
  std::mt19937 random(order);
  const Checker checker(f, args, options, random);
  if (const Finding worst = checker.worst(); worst.excess > 1) {
    const std::size_t i = worst.block.argument;
    return text("check_grads: the derivative of order ", order, " in ",
                block_name(options.names[i], args[i], worst.block), " is ", worst.computed, " by ",
                worst.mode, inner, " mode, but ", worst.expected, " by finite differences",
                checker.is_weighted() || order > 1 ? " (of a weighted sum of the results)." : ".");
  }
  if (order == options.order) {
    return {};
  }
  const Function reverse = [&](const Arrays& x) { return vjp(f, x).back(checker.cotangents()); };
  const Function forward = [&](const Arrays& x) {
    return jvp(f, x, checker.directions()).tangents;
  };
  const std::string found = mismatch(reverse, args, options, order + 1, " over reverse" + inner);
  return found.empty() && options.forward
             ? mismatch(forward, args, options, order + 1, " over forward" + inner)
             : found;
}

}  // namespace

std::string gradient_mismatch(const Function& f, const Arrays& args, const CheckOptions& options) {
  if (options.order < 1 || !(options.rtol.value_or(0) >= 0 && options.atol.value_or(0) >= 0)) {
    throw ValueError("check_grads: `order` must be positive, and no tolerance may be negative.");
  }
  std::vector<int> argnums;
  CheckOptions named = options;
  named.names.clear();
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (is_floating(args[i].dtype())) {
      argnums.push_back(static_cast<int>(i));
      named.names.push_back(i < options.names.size() ? options.names[i] : text("args[", i, "]"));
    }
  }
  const Function of_floats = [&](const Arrays& all) {
    Arrays results = f(all);
    std::erase_if(results, [](const Array& y) { return !is_floating(y.dtype()); });
    if (results.empty()) {
      throw ValueError("check_grads: no result is floating, so there is nothing to check.");
    }
    return results;
  };
  if (argnums.empty()) {
    throw ValueError("check_grads: no argument is floating, so there is nothing to check.");
  }
  const Partial partial = with_others_fixed("check_grads", of_floats, args, argnums);
  return mismatch(partial.f, partial.primals, named, 1, "");
}

}  // namespace detail

void check_grads(const Function& f, const Arrays& args, const CheckOptions& options) {
  if (const std::string message = detail::gradient_mismatch(f, args, options); !message.empty()) {
    throw ValueError(message);
  }
}

}  // namespace pullback
