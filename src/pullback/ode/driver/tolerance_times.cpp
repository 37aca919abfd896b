// The m-th derivative in the time of an output or a jump applies f to y that many times, which
// multiplies the error of y by the m-th power of the fastest rate. So the map of each is tried on a
// state that is off by its tolerance too. If that shows, the member is solved again more tightly.
#include <algorithm>
#include <cmath>

#include "pullback/ode/driver/tolerance.h"
#include "pullback/ode/problem/scattered.h"

namespace pullback::detail::integration {
namespace {

// In tolerances. The trial is a worst case, which the errors of a real solve seldom reach.
constexpr double harmless_error = 300;
constexpr double wanted_error = 100;
constexpr double most_error = 1e-2;

}  // namespace

void Tolerance::try_moving_time(JumpRunner& map, int lane, const double* y, double elapsed) {
  const int order = group_.system.derivative.order;
  const Index last_block = group_.system.derivative.blocks() - 1;
  map.forward(y);
  const Rows results = group_.new_state();
  results.copy_from(map.state.data());
  const double time = map.time.at(last_block, lane);
  double delay = 0;
  for (int level = 0; level < order; ++level) {
    delay = std::max(delay, std::abs(map.time.at(1 << level, lane)) / elapsed);
  }
  if (!std::isnormal(delay)) {
    return;
  }

  const Rows erred = group_.new_state();
  for (Index row = 0; row < erred.count(); ++row) {
    const double value = y[row * group_.width + lane];
    const double allowed = floors_.at(row, lane) + relatives_.at(row, lane) * std::abs(value);
    erred.at(row, lane) = value + scattered(row) * std::min(allowed, 0.5 * std::abs(value));
  }
  map.forward(erred.data());

  double& worst = magnified_.values[lane];
  const auto compare = [&](double result, double other, double usual) {
    worst = std::fmax(worst, std::abs(other - result) / std::max(std::abs(result), usual));
  };
  compare(time, map.time.at(last_block, lane), elapsed * std::pow(delay, order));
  for (Index i = 0, row = last_block * size_; i < size_; ++i, ++row) {
    double move = delay;
    for (int level = 0; level < order; ++level) {
      move = std::max(move, std::abs(results.at((size_ << level) + i, lane)) / size(i, lane));
    }
    compare(results.at(row, lane), map.state.at(row, lane),
            std::max(peaks_.at(row, lane), size(i, lane) * std::pow(move, order)));
  }
}

bool Tolerance::review_times(int lane) {
  double& tightening = lessons_.tightenings.values[lane];
  const double given = rtols_[lane] / tightening;
  const double error = magnified_[lane];
  if (error <= harmless_error * given) {
    return true;
  }
  const double wanted = std::max(rtols_[lane] * wanted_error * given / error, tightest_rtol());
  if (2 * wanted < rtols_[lane]) {
    tightening = wanted / given;
    repeats |= only(lane);
    return true;
  }
  return error <= most_error;
}

}  // namespace pullback::detail::integration
