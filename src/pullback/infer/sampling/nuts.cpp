#include "pullback/infer/sampling/nuts.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::infer::detail {
namespace {

// A trajectory whose energy has risen by this much has left the posterior. The value is Stan's.
constexpr double divergent_energy = 1000;
constexpr int most_doublings = 100;

// Whether both ends of a stretch of trajectory still move along its momenta, which sum to a + b.
bool goes_on(const Vector& a, const Vector& b, const Vector& first, const Vector& last) {
  return dot(a, first) + dot(b, first) > 0 && dot(a, last) + dot(b, last) > 0;
}

}  // namespace

void Nuts::launch(State& state, const Point& point) {
  state.point = point;
  state.momentum.resize(point.x.size());
  std::ranges::generate(state.momentum, [this] { return normal_(generator_); });
  metric_.pull(point.gradient, state.force);
  first_log_density_ = point.log_density;
  first_kinetic_ = dot(state.momentum, state.momentum) / 2;
}

double Nuts::leap(State& state, double time) {
  add_to(state.momentum, time / 2, state.force);
  metric_.drift(state.point.x, state.momentum, time, scratch_);
  if (!density_.evaluate(state.point, &transition_.failure)) {
    return -std::numeric_limits<double>::infinity();
  }
  metric_.pull(state.point.gradient, state.force);
  add_to(state.momentum, time / 2, state.force);
  const double kinetic = dot(state.momentum, state.momentum) / 2;
  return (state.point.log_density - first_log_density_) - (kinetic - first_kinetic_);
}

void Nuts::plant(Tree& tree, const State& state, double log_weight) const {
  tree.first = tree.last = tree.total = state.momentum;
  tree.draw = state.point;
  tree.energy = first_kinetic_ - first_log_density_ - log_weight;
  tree.log_weight = log_weight;
}

bool Nuts::grow(Tree& tree, State& edge, double time, std::int64_t depth) {
  if (depth > 0) {
    Tree& next = spares_[depth - 1];
    return grow(tree, edge, time, depth - 1) && grow(next, edge, time, depth - 1) &&
           join(tree, next, /*prefers_next=*/false);
  }
  const double log_weight = leap(edge, time);
  ++transition_.steps;
  transition_.energy_error = std::max(transition_.energy_error, -log_weight);
  transition_.diverged = !(log_weight > -divergent_energy);
  if (transition_.diverged) {
    return false;
  }
  transition_.acceptance += std::exp(std::min(log_weight, 0.0));
  plant(tree, edge, log_weight);
  return true;
}

// A turn can fall between the two trees, so each is also tested with the other's nearest state.
bool Nuts::join(Tree& tree, Tree& next, bool prefers_next) {
  const auto [low, high] = std::minmax(tree.log_weight, next.log_weight);
  const double log_weight = high + std::log1p(std::exp(low - high));
  const double rival = prefers_next ? tree.log_weight : log_weight;
  if (uniform_(generator_) < std::exp(next.log_weight - rival)) {
    std::swap(tree.draw, next.draw);
    tree.energy = next.energy;
  }
  tree.log_weight = log_weight;
  transition_.turned = !goes_on(tree.total, next.total, tree.first, next.last) ||
                       !goes_on(tree.total, next.first, tree.first, next.first) ||
                       !goes_on(tree.last, next.total, tree.last, next.last);
  add_to(tree.total, 1, next.total);
  std::swap(tree.last, next.last);
  return !transition_.turned;
}

Transition Nuts::move(Point& point, double step_size, std::int64_t max_depth) {
  transition_ = {};
  spares_.resize(max_depth);
  launch(forward_, point);
  backward_ = forward_;
  plant(whole_, forward_, 0);
  bool faces_forward = true;
  while (transition_.depth < max_depth) {
    if ((uniform_(generator_) < 0.5) != faces_forward) {
      faces_forward = !faces_forward;
      std::swap(whole_.first, whole_.last);
    }
    Tree& next = spares_[transition_.depth];
    if (!grow(next, faces_forward ? forward_ : backward_, faces_forward ? step_size : -step_size,
              transition_.depth)) {
      break;
    }
    ++transition_.depth;
    if (!join(whole_, next, /*prefers_next=*/true)) {
      break;
    }
  }
  std::swap(point, whole_.draw);
  transition_.energy = whole_.energy;
  transition_.acceptance /= static_cast<double>(transition_.steps);
  return std::move(transition_);
}

double Nuts::rough_step_size(const Point& point, double guess) {
  const auto is_accepted = [&](double step_size) {
    launch(forward_, point);
    return leap(forward_, step_size) > std::log(0.8);
  };
  const bool grows = is_accepted(guess);
  for (int k = 0; k < most_doublings; ++k) {
    const double next = grows ? 2 * guess : guess / 2;
    if (is_accepted(next) != grows) {
      return std::min(guess, next);
    }
    guess = next;
  }
  return guess;
}

}  // namespace pullback::infer::detail
