// The results are weighted and summed, and an argument is nudged a block of elements at a time. A
// block that fails is cut up until one element is left, so a large array costs few evaluations.
// Nudges and weights follow the sizes of the arguments and results, so that units do not matter.
#include "pullback/transforms/check_grads.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <utility>

#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/finite_differences.h"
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

// `numbers` has the elements of all of `like`.
Arrays shaped_like(const Numbers& numbers, const Arrays& like) {
  Arrays all;
  auto first = numbers.begin();
  for (const Array& x : like) {
    const auto end = first + x.value().size();
    all.push_back(shaped_like(Numbers(first, end), x));
    first = end;
  }
  return all;
}

// Of the sizes that are finite and not zero.
double median_size(Numbers numbers, double otherwise) {
  std::erase_if(numbers, [](double x) { return x == 0 || !std::isfinite(x); });
  if (numbers.empty()) {
    return otherwise;
  }
  const auto middle = numbers.begin() + std::ssize(numbers) / 2;
  std::ranges::nth_element(numbers, middle, {}, [](double x) { return std::abs(x); });
  return std::abs(*middle);
}

// How far to nudge each element: by its own size. One that is small among its neighbours goes as
// far as they do, unless its slope says that it is in smaller units.
Numbers nudges(const Numbers& values, const Numbers& gradient) {
  Numbers sizes(values.size());
  std::ranges::transform(values, gradient, sizes.begin(), std::multiplies{});
  const double effect = median_size(sizes, infinity);
  const double typical = median_size(values, 1);
  for (std::size_t j = 0; j < values.size(); ++j) {
    const double raised = std::fmin(typical, effect / std::abs(gradient[j]));
    const double size = std::max(std::abs(values[j]), raised);
    sizes[j] = std::isfinite(values[j]) ? (size > 0 ? size : typical) : 0;
  }
  return sizes;
}

Numbers joined(const Arrays& arrays) {
  Numbers all;
  for (const Array& x : arrays) {
    const Numbers own = x.to_vector();
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

Numbers moved(Numbers values, const Numbers& direction, double step) {
  for (std::size_t j = 0; j < values.size(); ++j) {
    values[j] += step * direction[j];
  }
  return values;
}

Numbers times(Numbers numbers, double factor) {
  for (double& number : numbers) {
    number *= factor;
  }
  return numbers;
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

struct Finding {
  double excess = 0;  // The disagreement, in tolerances.
  Block block;
  const char* mode = "";
  double computed = 0;
  double expected = 0;
};

// First derivatives of one function, whose arguments and results all float. If it is itself a
// derivative, `noise` has the rounding of each element of its results, which may be all they hold.
class Checker {
 public:
  Checker(const Function& f, const Arrays& args, const CheckOptions& options, Numbers noise,
          std::mt19937& random)
      : f_(f),
        args_(args),
        forward_(options.forward),
        tape_(record("check_grads", f, args).tape),
        results_(joined(tape_.outputs())),
        noise_(std::move(noise)) {
    const auto is_narrow = [](const Array& x) { return x.dtype() == DType::float32; };
    const Arrays& outputs = tape_.outputs();
    const bool narrow = std::any_of(args.begin(), args.end(), is_narrow) ||
                        std::any_of(outputs.begin(), outputs.end(), is_narrow);
    epsilon_ =
        narrow ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    rtol_ = options.rtol.value_or(narrow ? 2e-3 : 1e-4);
    atol_ = options.atol.value_or(0);
    noise_.resize(results_.size());
    weights_ = Numbers(results_.size(), 1);
    // A lone result is left as it is, so that a message gives its own derivative.
    if (is_weighted()) {
      weights_ = random_weights(std::ssize(results_), random);
    }
    for (const Array& x : args) {
      random_.push_back(random_weights(x.value().size(), random));
    }
    pull_back();
    std::vector<Variation> varied = variations_of_results();
    if (is_weighted()) {
      raise_small_results(varied);
      pull_back();
    }
    for (std::size_t k = 0; k < results_.size(); ++k) {
      inherited_noise_ += std::abs(weights_[k]) * noise_[k];
      noise_[k] += varied[k].noise;
      total_noise_ += std::abs(weights_[k]) * noise_[k];
    }
  }

  [[nodiscard]] Arrays cotangents() const { return shaped_like(weights_, tape_.outputs()); }
  [[nodiscard]] Arrays directions() const { return shaped_like(all_nudges(), args_); }
  [[nodiscard]] const Numbers& noise_of_tangents() const { return noise_; }
  [[nodiscard]] Numbers noise_of_gradients() const {
    Numbers noise = all_nudges();
    for (double& each : noise) {
      each = each == 0 ? 0 : total_noise_ / std::abs(each);
    }
    return noise;
  }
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
  void pull_back() {
    gradients_ = pulled(1);
    nudges_.clear();
    for (std::size_t i = 0; i < args_.size(); ++i) {
      nudges_.push_back(nudges(args_[i].to_vector(), gradients_[i]));
      std::ranges::transform(nudges_[i], random_[i], nudges_[i].begin(), std::multiplies{});
    }
  }

  // A matrix that is refused lies beyond the edge of the domain, like one that gives NaN.
  [[nodiscard]] Numbers nudged_results(const Arrays& args) const {
    try {
      return joined(f_(args));
    } catch (const LinAlgError&) {
      ++refusals_;
      Numbers unknown(results_.size(), std::numeric_limits<double>::quiet_NaN());
      return unknown;
    }
  }

  [[nodiscard]] Numbers all_nudges() const {
    Numbers all;
    for (const Numbers& own : nudges_) {
      all.insert(all.end(), own.begin(), own.end());
    }
    return all;
  }

  [[nodiscard]] std::vector<Variation> variations_of_results() const {
    const Numbers values = joined(args_);
    const Numbers direction = all_nudges();
    const auto terms = [&](double step) {
      return nudged_results(shaped_like(moved(values, direction, step), args_));
    };
    return variations({terms, results_, epsilon_});
  }

  // Or else a result in small units would be lost beside one in large units. Within one array the
  // factor is limited, because a tiny element's slope may have only the accuracy of the others'.
  void raise_small_results(std::vector<Variation>& varied) {
    const double largest = std::ranges::max(varied, {}, &Variation::scale).scale;
    std::int64_t first = 0;
    for (const Array& y : tape_.outputs()) {
      const std::int64_t end = first + y.value().size();
      double own = 0;
      for (std::int64_t k = first; k < end; ++k) {
        own = std::max(own, varied[k].scale);
      }
      for (std::int64_t k = first; k < end && own > 0; ++k) {
        const double floor =
            std::max(std::pow(epsilon_, 0.55) * own, epsilon_ * epsilon_ * largest);
        const double noise = noise_[k] / std::cbrt(epsilon_ * epsilon_);
        const double scale = varied[k].scale > 0 ? std::max(varied[k].scale + noise, floor) : own;
        weights_[k] *= std::max(largest / 4 / scale, 1.0);
        varied[k].noise = std::max(varied[k].noise, epsilon_ * own);
      }
      first = end;
    }
  }

  // Kinks and noise fail a block here and there, so a failure must show in one element, or else in
  // most blocks. That is how a rule looks that is slightly wrong throughout a large array.
  [[nodiscard]] Finding worst_in(const Block& whole) const {
    const std::int64_t length = (whole.end - whole.first + blocks - 1) / blocks;
    Finding worst;
    std::int64_t failures = 0;
    for (std::int64_t first = whole.first; first < whole.end; first += length) {
      const Finding own =
          compare_if_allowed({whole.argument, first, std::min(first + length, whole.end)});
      worst = own.excess > worst.excess ? own : worst;
      failures += own.excess > 1 ? 1 : 0;
    }
    if (failures == 0 || length == 1) {
      return worst;
    }
    const Finding within = worst_in(worst.block);
    return within.excess <= 1 && 2 * failures > blocks ? worst : within;
  }

  // Several nudges beside a diagonal matrix are refused as half a matrix, down to steps that are
  // all noise. One nudge is not, so single elements then stand for the block.
  [[nodiscard]] Finding compare_if_allowed(const Block& block) const {
    const std::int64_t before = refusals_;
    const Finding whole = compare(block);
    if (refusals_ == before || block.end == block.first + 1) {
      return whole;
    }
    Finding worst;
    const std::int64_t gap = (block.end - block.first + blocks - 1) / blocks;
    for (std::int64_t j = block.first; j < block.end; j += gap) {
      const Finding own = compare({block.argument, j, j + 1});
      worst = own.excess > worst.excess ? own : worst;
    }
    return worst;
  }

  [[nodiscard]] Finding compare(const Block& block) const {
    const Numbers& gradient = gradients_[block.argument];
    Numbers direction(gradient.size());
    double scale = 0;
    for (std::int64_t j = block.first; j < block.end; ++j) {
      // Uphill in each element, so that errors in proportion to the gradient do not cancel.
      const double nudge = nudges_[block.argument][j];
      direction[j] = gradient[j] == 0 ? nudge : std::copysign(nudge, gradient[j]);
      scale = std::abs(direction[j]) > std::abs(scale) ? direction[j] : scale;
    }
    if (scale == 0) {
      return {};
    }
    const Line along = line(block, direction, scale);
    const double claimed = dot(gradient, direction, block.first, block.end);
    Difference expected = difference_for(along, claimed, rtol_);
    const auto excess = [&](double computed, double scatter) {
      const double tolerance = rtol_ * expected.magnitude + atol_ * std::abs(scale) +
                               4 * expected.error + 16 * (inherited_noise_ + scatter);
      const double gap = std::abs(computed - expected.slope);
      const double ratio = gap == 0 ? 0 : gap / tolerance;
      return std::isnan(ratio) ? infinity : ratio;
    };
    // `scaled(c)` is the slope from seeds c times as large. Only rounding can make it
    // disproportionate.
    const auto judge = [&](const char* mode, double computed, const auto& scaled) {
      double scatter = 0;
      for (const double factor : {0.7, 1.1, 1.3, 1.9}) {
        if (excess(computed, scatter) > 1) {
          scatter = std::max(scatter, std::abs(scaled(factor) / factor - computed));
        }
      }
      return Finding{excess(computed, scatter), block, mode, computed / scale,
                     expected.slope / scale};
    };
    const Finding reverse = judge("reverse", claimed, [&](double factor) {
      return dot(pulled(factor)[block.argument], direction, block.first, block.end);
    });
    if (reverse.excess > 1 || !forward_) {
      return reverse;
    }
    const double tangent = pushed(block, direction);
    if (excess(tangent, 0) > 1) {
      expected = difference_for(along, tangent, rtol_);
    }
    return judge("forward", tangent,
                 [&](double factor) { return pushed(block, times(direction, factor)); });
  }

  [[nodiscard]] std::vector<Numbers> pulled(double factor) const {
    const Arrays seeds = shaped_like(times(weights_, factor), tape_.outputs());
    const Cotangents cotangents = tape_.pull_back({seeds.begin(), seeds.end()});
    std::vector<Numbers> gradients;
    gradients.reserve(args_.size());
    for (std::size_t i = 0; i < args_.size(); ++i) {
      gradients.push_back(materialize(cotangents[i], args_[i]).to_vector());
    }
    return gradients;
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

  // `scale` is the largest element of `direction`.
  [[nodiscard]] Line line(const Block& block, const Numbers& direction, double scale) const {
    const Numbers values = args_[block.argument].to_vector();
    const auto weighted = [this](Numbers results) {
      std::ranges::transform(results, weights_, results.begin(), std::multiplies{});
      return results;
    };
    const auto terms = [=, this](double step) {
      Arrays args = args_;
      args[block.argument] = shaped_like(moved(values, direction, step), args[block.argument]);
      return weighted(nudged_results(args));
    };
    double jitter = 0;
    for (std::int64_t j = block.first; j < block.end; ++j) {
      const double effect = gradients_[block.argument][j] * values[j];
      jitter = std::isfinite(effect) ? std::hypot(jitter, epsilon_ * effect / 2) : jitter;
    }
    // An element that is zero but for rounding says nothing of its units, which may be about 1.
    return {terms, weighted(results_), epsilon_, jitter, std::max(1.0, 1 / std::abs(scale)) / 4};
  }

  const Function& f_;
  const Arrays& args_;
  bool forward_;
  Tape tape_;
  Numbers results_;
  Numbers noise_;
  Numbers weights_;
  double inherited_noise_ = 0;  // Of the weighted sum, without its own rounding.
  double total_noise_ = 0;
  double epsilon_ = 0;
  double rtol_ = 0;
  double atol_ = 0;
  mutable std::int64_t refusals_ = 0;
  // For each argument.
  std::vector<Numbers> random_;
  std::vector<Numbers> nudges_;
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
                     const std::string& inner, const Numbers& noise) {
  std::mt19937 random(order);
  const Checker checker(f, args, options, noise, random);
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
  const Arrays cotangents = checker.cotangents();
  const Arrays directions = checker.directions();
  const Function reverse = [&](const Arrays& x) { return vjp(f, x).back(cotangents); };
  const Function forward = [&](const Arrays& x) { return jvp(f, x, directions).tangents; };
  const std::string found = mismatch(reverse, args, options, order + 1, " over reverse" + inner,
                                     checker.noise_of_gradients());
  return found.empty() && options.forward
             ? mismatch(forward, args, options, order + 1, " over forward" + inner,
                        checker.noise_of_tangents())
             : found;
}

}  // namespace

std::string gradient_mismatch(const Function& f, const Arrays& args, const CheckOptions& options) {
  if (options.order < 1 || !(options.rtol.value_or(0) >= 0 && options.atol.value_or(0) >= 0)) {
    throw ValueError("check_grads: `order` must be positive, and no tolerance may be negative.");
  }
  if (const Parts parts(args); parts.any()) {
    CheckOptions of_parts = options;
    of_parts.names.clear();
    for (std::size_t i = 0; i < args.size(); ++i) {
      const std::string name = i < options.names.size() ? options.names[i] : text("args[", i, "]");
      of_parts.names.push_back(parts.is_complex(i) ? name + ".real" : name);
      of_parts.names.insert(of_parts.names.end(), parts.is_complex(i) ? 1 : 0, name + ".imag");
    }
    const auto on_parts = [&](const Arrays& all) { return f(parts.join(all)); };
    return gradient_mismatch(on_parts, parts.split(args), of_parts);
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
    Arrays results = split_parts(f(all));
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
  return mismatch(partial.f, partial.primals, named, 1, "", {});
}

}  // namespace detail

void check_grads(const Function& f, const Arrays& args, const CheckOptions& options) {
  if (const std::string message = detail::gradient_mismatch(f, args, options); !message.empty()) {
    throw ValueError(message);
  }
}

}  // namespace pullback
