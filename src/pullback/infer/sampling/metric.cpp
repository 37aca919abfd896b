// A metric is fitted to the gradients as well as the draws. If z is standard normal its gradient is
// -z, and the covariance C that comes nearest to that solves C cov(gradient) C = cov(x). For a
// normal posterior this is exact from a few draws, wherever they lie. The criterion is the Fisher
// divergence of Seyboldt, Carlson and Carpenter, as in nutpie.
#include "pullback/infer/sampling/metric.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "pullback/linalg/qr.h"
#include "pullback/linalg/spectral.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer::detail {
namespace {

using Draws = std::span<const Point>;
using Stretch = Metric::Stretch;

// Where the log density is nearly linear, the gradients say nothing of how far that holds. So a
// scale is at most this many times the spread of the draws.
constexpr double most_extrapolation = 10;
constexpr std::size_t least_draws_to_decorrelate = 9;
// Keeps the factors invertible when the draws do not span the space.
constexpr double ridge = 1e-9;
// What a step costs besides its stretches, in passes over the coordinates: a stretch takes one.
// The fixed part, in elements, stands for a cheap density's call.
constexpr double passes_of_a_step = 32;
constexpr double elements_of_a_call = 4000;

// The deviations from their mean of the `x` or the `gradient` of the draws, one to a row.
Array centred(Draws draws, Vector Point::* field) {
  const Tensor rows = Tensor::empty(DType::float64, {std::ssize(draws), std::ssize(draws[0].x)});
  double* next = rows.mutable_data<double>();
  for (const Point& draw : draws) {
    next = std::ranges::transform(draw.*field, draws[0].*field, next, std::minus()).out;
  }
  return Array(rows) - mean(Array(rows), Axes{0});
}

// The root mean square of each column, whose squares may be out of range.
Array spreads(const Array& rows) {
  const Array largest = max(abs(rows), Axes{0});
  return where(largest > 0, largest * sqrt(mean(square(rows / largest), Axes{0})), 0.0);
}

// The R with R^T R = rows^T rows, and a little more.
Array triangular_factor(const Array& rows) {
  return linalg::qr(concat({rows, ridge * max(abs(rows)) * eye(rows.shape(1))})).r;
}

// The eigenvectors of C, as rows. With R_g R_x^T = U S V^T, C is F^T F for F = S^(-1/2) V^T R_x.
// It differs from the identity only in the span of the draws and the gradients.
Array principal_axes(const Array& xs, const Array& gradients) {
  const Array basis = linalg::qr(matrix_transpose(concat({xs, gradients}))).q;
  const Array of_xs = triangular_factor(matmul(xs, basis));
  const Array of_gradients = triangular_factor(matmul(gradients, basis));
  const auto [u, s, vt] = linalg::svd(matmul(of_gradients, matrix_transpose(of_xs)));
  const Array singular = maximum(s, ridge * ridge * max(s));
  const Array factor = matmul(vt, of_xs) / expand_dims(sqrt(singular), -1);
  return matmul(linalg::svd(factor).vh, matrix_transpose(basis));
}

// How many of the `factors`, which begin with those furthest from 1, repay their cost. The steps of
// a trajectory go as the ratio of the longest scale that is left to the shortest.
std::size_t worth_keeping(const Vector& factors, double size) {
  std::size_t best = factors.size();
  const double step = passes_of_a_step + elements_of_a_call / size;
  // What is common among these is to be expected in the directions that the draws have not seen.
  // There it is worse, since few draws find only mixtures of the extremes.
  const double unseen = static_cast<double>(best) < size ? std::pow(factors[best / 4], 2) : 1;
  double longest = std::max(unseen, 1 / unseen);
  double shortest = 1 / longest;
  double least = (step + static_cast<double>(best)) * longest / shortest;
  for (std::size_t count = factors.size(); count-- > 0;) {
    longest = std::max(longest, factors[count]);
    shortest = std::min(shortest, factors[count]);
    if (const double cost = (step + static_cast<double>(count)) * longest / shortest;
        cost <= least) {
      least = cost;
      best = count;
    }
  }
  return best;
}

// Few draws in many dimensions show correlations by chance. So the directions come from the first
// two thirds, and their factors from the rest, where chance leaves them near 1.
std::vector<Stretch> stretches_of(Draws draws, const Array& scales) {
  const Draws first = draws.first(draws.size() * 2 / 3);
  const Draws rest = draws.subspan(first.size());
  const Array xs = centred(first, &Point::x) / scales;
  const Array gradients = centred(first, &Point::gradient) * scales;
  const double lengths = max(abs(xs)).item() * max(abs(gradients)).item();
  if (!std::isnormal(lengths * ridge * ridge) || !std::isfinite(lengths / ridge)) {
    return {};
  }
  const Array axes = principal_axes(xs, gradients);
  const Array along = spreads(matmul(centred(rest, &Point::x) / scales, matrix_transpose(axes)));
  const Array pulls =
      spreads(matmul(centred(rest, &Point::gradient) * scales, matrix_transpose(axes)));
  const Vector found =
      minimum(sqrt(along / pulls), most_extrapolation * maximum(along, 1.0)).to_vector();
  const double chance = 1 / std::sqrt(static_cast<double>(rest.size()));
  std::vector<std::pair<double, std::int64_t>> ranked;
  for (std::int64_t k = 0; k < std::ssize(found); ++k) {
    const bool is_real = std::isnormal(found[k]) && std::abs(std::log(found[k])) > chance;
    ranked.emplace_back(is_real ? found[k] : 1, k);
  }
  std::ranges::stable_sort(ranked, {},
                           [](auto& entry) { return -std::abs(std::log(entry.first)); });
  Vector factors(ranked.size());
  std::ranges::transform(ranked, factors.begin(), [](auto& entry) { return entry.first; });
  ranked.resize(worth_keeping(factors, static_cast<double>(draws[0].x.size())));
  std::vector<Stretch> stretches;
  stretches.reserve(ranked.size());
  for (const auto& [factor, k] : ranked) {
    stretches.push_back({slice(axes, 0, k, 1).to_vector(), factor});
  }
  return stretches;
}

}  // namespace

// The directions are orthogonal, so each may be stretched in turn.
void Metric::stretch(Vector& z) const {
  for (const auto& [direction, factor] : stretches_) {
    add_to(z, (factor - 1) * dot(direction, z), direction);
  }
}

void Metric::drift(Vector& x, const Vector& momentum, double time, Vector& scratch) const {
  scratch = momentum;
  stretch(scratch);
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] += time * scales_[i] * scratch[i];
  }
}

void Metric::pull(const Vector& gradient, Vector& force) const {
  force.resize(gradient.size());
  std::ranges::transform(gradient, scales_, force.begin(), std::multiplies());
  stretch(force);
}

Metric Metric::fitted(const std::vector<Point>& draws, bool decorrelates) const {
  const Array along = spreads(centred(draws, &Point::x));
  const Array pulls = spreads(centred(draws, &Point::gradient));
  const Array found = minimum(sqrt(along) / sqrt(pulls), most_extrapolation * along);
  const Array is_shown = isfinite(found) & (found > 0);
  if (!any(is_shown).item<bool>()) {
    return *this;
  }
  const Array scales = where(is_shown, found, asarray(scales_));
  decorrelates = decorrelates && scales_.size() > 1 && draws.size() >= least_draws_to_decorrelate;
  return Metric(scales.to_vector(),
                decorrelates ? stretches_of(draws, scales) : std::vector<Stretch>());
}

}  // namespace pullback::infer::detail
