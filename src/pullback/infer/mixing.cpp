#include "pullback/infer/mixing.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "pullback/core/fft.h"
#include "pullback/core/host.h"
#include "pullback/core/thread_pool.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer {
namespace {

using pullback::detail::Transform;
using pullback::detail::transform_along;
using Numbers = std::vector<double>;
// Values in rising order, each with its place among the draws.
using Sorted = std::vector<std::pair<double, std::int64_t>>;

constexpr std::int64_t least_draws = 4;
// Most chains forget within this many lags, which cost as much as the transforms that give all.
constexpr std::int64_t direct_lags = 32;

// One number for each draw of the halves of the chains, which stand end to end.
class Halves {
 public:
  Halves(Numbers values, std::int64_t length)
      : centred_(std::move(values)), length_(length), count_(std::ssize(centred_) / length) {
    Numbers means;
    for (auto half = centred_.begin(); half != centred_.end(); half += length) {
      const double mean = means.emplace_back(std::reduce(half, half + length) / size(length));
      std::for_each(half, half + length, [mean](double& x) { x -= mean; });
    }
    const double overall = std::reduce(means.begin(), means.end()) / size(count_);
    total_ = covariance(0);
    within_ = total_ * size(length) / size(length - 1);
    for (const double mean : means) {
      total_ += (mean - overall) * (mean - overall) / size(count_ - 1);
    }
  }

  [[nodiscard]] double rhat() const { return total_ == 0 ? 1 : std::sqrt(total_ / within_); }

  // Geyer's initial monotone sequence: the sums of pairs of autocorrelations are positive and fall.
  [[nodiscard]] double ess() {
    const double draws = size(count_ * length_);
    if (total_ == 0) {
      return draws;
    }
    const auto correlation = [this](std::int64_t lag) {
      return lag == 0 ? 1 : 1 - (within_ - covariance(lag)) / total_;
    };
    double time = -1;
    double least = std::numeric_limits<double>::infinity();
    for (std::int64_t lag = 0; lag + 1 < length_; lag += 2) {
      const double even = correlation(lag);
      least = std::min(least, even + correlation(lag + 1));
      if (least <= 0) {
        time += std::max(even, 0.0);
        break;
      }
      time += 2 * least;
    }
    return draws / std::max(time, 1 / std::log10(draws));
  }

 private:
  static double size(std::int64_t count) { return static_cast<double>(count); }

  // The mean over the halves of the biased autocovariance.
  double covariance(std::int64_t lag) {
    double products = 0;
    if (lag >= direct_lags) {
      products = all_products().data<double>()[lag];
    }
    for (auto half = centred_.begin(); lag < direct_lags && half != centred_.end();
         half += length_) {
      products += std::transform_reduce(half + lag, half + length_, half, 0.0);
    }
    return products / size(count_ * length_);
  }

  // The inverse transform of the power spectrum, padded so that no lag wraps.
  const Tensor& all_products() {
    if (products_.defined()) {
      return products_;
    }
    const std::int64_t period = 2 * pullback::detail::fast_length(length_);
    const std::int64_t waves = period / 2 + 1;
    const Tensor padded = Tensor::zeros(DType::float64, {count_, period});
    for (std::int64_t half = 0; half < count_; ++half) {
      std::copy_n(&centred_[half * length_], length_,
                  padded.mutable_data<double>() + half * period);
    }
    const Tensor spectra = Tensor::empty(DType::float64, {count_, waves, 2});
    transform_along({.kind = Transform::Kind::from_real}, padded, spectra, 1);
    const Tensor power = Tensor::zeros(DType::float64, {waves, 2});
    for (std::int64_t i = 0; i < spectra.size(); ++i) {
      const double part = spectra.data<double>()[i];
      power.mutable_data<double>()[2 * (i / 2 % waves)] += part * part;
    }
    products_ = Tensor::empty(DType::float64, {period});
    transform_along(Transform{Transform::Kind::to_real, pullback::detail::Scaling::period}, power,
                    products_, 0);
    return products_;
  }

  Numbers centred_;
  std::int64_t length_;
  std::int64_t count_;
  double within_ = 0;
  double total_ = 0;  // The variance of all the draws, if the halves were long.
  Tensor products_;
};

// Blom's normal scores of the ranks 1, 1.5, 2, ..., count. Ties share their mean rank.
Numbers normal_scores(std::int64_t count) {
  const Array ranks = 1 + 0.5 * astype(arange(2 * count - 1), DType::float64);
  return ndtri((ranks - 0.375) / (static_cast<double>(count) + 0.25)).to_vector();
}

Numbers scored(const Sorted& sorted, const Numbers& scores) {
  Numbers values(sorted.size());
  for (std::size_t first = 0, end = 0; first < sorted.size(); first = end) {
    do {
      ++end;
    } while (end < sorted.size() && sorted[end].first == sorted[first].first);
    for (std::size_t i = first; i < end; ++i) {
      values[sorted[i].second] = scores[first + end - 1];
    }
  }
  return values;
}

// The distances from the median. There is an even count.
Sorted folded(Sorted sorted) {
  const auto middle = sorted.begin() + std::ssize(sorted) / 2;
  const double median = std::midpoint(middle[-1].first, middle->first);
  for (auto& [value, place] : sorted) {
    value = value == median ? 0 : std::abs(value - median);
  }
  std::reverse(sorted.begin(), middle);
  std::ranges::inplace_merge(sorted, middle, {}, &Sorted::value_type::first);
  return sorted;
}

// Whether each draw is at most the quantile.
Numbers below(const Sorted& sorted, double share) {
  const auto last = static_cast<std::size_t>(share * static_cast<double>(sorted.size() - 1));
  Numbers flags(sorted.size());
  for (const auto& [value, place] : sorted) {
    flags[place] = value <= sorted[last].first ? 1 : 0;
  }
  return flags;
}

struct Figures {
  double rhat = std::numeric_limits<double>::quiet_NaN();
  double ess = rhat;
  double ess_tail = rhat;
};

// The middle draw of a chain of odd length is left out.
Figures figures_of(const Tensor& draws, std::int64_t element, const Numbers& scores) {
  const std::int64_t length = draws.dim(1) / 2;
  Sorted sorted;
  sorted.reserve(2 * draws.dim(0) * length);
  for (std::int64_t chain = 0; chain < draws.dim(0); ++chain) {
    const double* own = draws.data<double>() + chain * draws.stride(0) + element * draws.stride(2);
    for (const std::int64_t first : {std::int64_t{0}, draws.dim(1) - length}) {
      for (std::int64_t draw = first; draw < first + length; ++draw) {
        sorted.emplace_back(own[draw * draws.stride(1)], sorted.size());
      }
    }
  }
  if (std::ranges::any_of(sorted, [](const auto& entry) { return std::isnan(entry.first); })) {
    return {};
  }
  std::ranges::sort(sorted, {}, &Sorted::value_type::first);
  if (sorted.front().first == sorted.back().first) {
    const auto count = static_cast<double>(draws.dim(0) * draws.dim(1));
    return {1, count, count};
  }
  Halves bulk(scored(sorted, scores), length);
  const auto tail = [&](double share) { return Halves(below(sorted, share), length).ess(); };
  return {std::max(bulk.rhat(), Halves(scored(folded(sorted), scores), length).rhat()), bulk.ess(),
          std::min(tail(0.05), tail(0.95))};
}

}  // namespace

Mixing mixing(const Array& draws) {
  if (draws.rank() < 2 || draws.shape(0) == 0) {
    throw ShapeError(
        "mixing: `draws` must have the axes (chain, draw) first, and a chain, but has "
        "shape ",
        draws.shape(), ".");
  }
  const Tensor given = astype(draws, DType::float64).value("mixing").dense("mixing");
  const Dims dims(given.dims().begin() + 2, given.dims().end());
  const Tensor columns = given.reshaped({given.dim(0), given.dim(1), element_count(dims)});
  const bool is_long_enough = given.dim(1) >= least_draws;
  const std::int64_t count = given.dim(0) * (given.dim(1) / 2 * 2);
  const Numbers scores = is_long_enough ? normal_scores(count) : Numbers();
  const Tensor rhat = Tensor::empty(DType::float64, dims);
  const Tensor ess = Tensor::empty(DType::float64, dims);
  const Tensor ess_tail = Tensor::empty(DType::float64, dims);
  const pullback::detail::host::Unlocked unlocked;
  pullback::detail::parallel_for(rhat.size(), [&](std::int64_t element) {
    pullback::detail::host::poll_interrupt();
    const Figures figures = is_long_enough ? figures_of(columns, element, scores) : Figures();
    rhat.mutable_data<double>()[element] = figures.rhat;
    ess.mutable_data<double>()[element] = figures.ess;
    ess_tail.mutable_data<double>()[element] = figures.ess_tail;
  });
  return {Array(rhat), Array(ess), Array(ess_tail)};
}

}  // namespace pullback::infer
