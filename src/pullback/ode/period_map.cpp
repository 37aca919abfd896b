#include "pullback/ode/period_map.h"

#include <limits>

#include "pullback/ode/operations.h"
#include "pullback/ode/system/call.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::detail::integration {
namespace {

// Of the period. Times that are this close are one, as 3 * 0.1 and 0.3 are.
constexpr double same_time = 1e-9;

// The times that lie in the first period, with infinity for the others.
Array within_period(const Array& times, const Array& t0, const Array& period) {
  const Array phases = stop_gradient((times - t0) / period);
  const Array is_inside = (phases >= -same_time) & (phases < 1 - same_time);
  const Array gaps = expand_dims(phases, 1) - phases;
  const Array is_repeat = any(is_inside & (abs(gaps - floor(gaps + 0.5)) <= same_time), Axes{1});
  require(all(is_repeat | ~isfinite(phases)), ErrorKind::value,
          "ode.steady_state: an event is due outside the period from t0 = {} to {}, and repeats "
          "none inside it. Give the times of one period.",
          {stop_gradient(t0), stop_gradient(t0 + period)});
  const Array early = stop_gradient(maximum(t0 - times, 0.0));
  return where(is_inside | isnan(times), times + early, std::numeric_limits<double>::infinity());
}

}  // namespace

PeriodMap::PeriodMap(const Posed& posed, const Array& period)
    : model_(posed.traced.model), inputs_(posed.inputs), period_(astype(period, DType::float64)) {
  if (period.rank() != 0) {
    throw ShapeError("ode.steady_state: `period` must be a scalar, but has shape ", period.shape(),
                     ".");
  }
  require((period_ > 0) & isfinite(period_), ErrorKind::value,
          "ode.steady_state: `period` must be positive and finite, but is {}.",
          {stop_gradient(period_)});
  for (int source = first_schedule; source < model_->first_parameter; ++source) {
    Array& times = inputs_[settings + source];
    times = within_period(times, inputs_[settings + start_time], period_);
  }
}

PeriodMap PeriodMap::fixed() const {
  PeriodMap map = *this;
  for (Array& input : map.inputs_) {
    input = is_floating(input.dtype()) ? stop_gradient(input) : input;
  }
  map.period_ = stop_gradient(period_);
  return map;
}

PeriodMap PeriodMap::quiet() const {
  PeriodMap map = *this;
  const Array& given = inputs_[controls];
  map.inputs_[controls] = where(arange(given.shape(0)) == +raises_errors, 0.0, given);
  return map;
}

PeriodMap PeriodMap::tight() const {
  PeriodMap map = *this;
  const Array& given = inputs_[controls];
  const Array tightest = minimum(rtol(), model_->dtype == DType::float32 ? 5e-7 : 1e-12);
  map.inputs_[controls] = where(arange(given.shape(0)) == +relative_tolerance, tightest, given);
  map.inputs_[absolute_tolerance] = atol() * (tightest / rtol());
  return map;
}

PeriodMap PeriodMap::next() const {
  PeriodMap map = *this;
  for (int source = start_time; source < model_->first_parameter; ++source) {
    map.inputs_[settings + source] = inputs_[settings + source] + period_;
  }
  return map;
}

Array PeriodMap::samples(const Array& y, std::int64_t count) const {
  Arrays inputs = inputs_;
  const Array parts = astype(arange(count) + 1, DType::float64) / count;
  inputs[settings + start_state] = y;
  inputs[settings + output_times] = inputs[settings + start_time] + parts * period_;
  return apply_solve(model_, std::move(inputs))[0];
}

Array PeriodMap::operator()(const Array& y) const { return element(samples(y, 1), 0); }

const Array& PeriodMap::start() const { return inputs_[settings + start_state]; }
Array PeriodMap::rtol() const { return element(inputs_[controls], +relative_tolerance); }
const Array& PeriodMap::atol() const { return inputs_[absolute_tolerance]; }
double PeriodMap::least_drift() const { return model_->dtype == DType::float32 ? 5e-6 : 1e-10; }

}  // namespace pullback::detail::integration
