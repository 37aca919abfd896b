// The floors of each step. `tolerance_noise.cpp` keeps them above rounding errors, and the other
// files of that name check the guesses behind them.
#include "pullback/ode/driver/tolerance.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "pullback/ode/driver/constraint_noise.h"
#include "pullback/ode/lanes/packs.h"

namespace pullback::detail::integration {
namespace {

constexpr double tiny = 1e-300;
constexpr double infinity = std::numeric_limits<double>::infinity();

// Rounding errors in y reach the probe, which may be nothing else. This many of them are allowed.
constexpr double probe_roundings = 30;
// An error counts as owed to a floor from this many relative tolerances on.
constexpr double owing_ratio = 20;
// A smooth f leaves a defect of many times the error estimate. It may be no more than a few
// tolerances, since next to a singular point the defect is the true error.
constexpr double usual_defect = 30;
constexpr double most_defect = 5;
// A probe that has fallen far takes many more steps than this to rise again.
constexpr Index steps_between_falls = 16;
// The probe is a relative change of the inputs, so atol applies to it as to y. While the whole
// probe is smaller than y, its floors shrink with it, to as little as this.
constexpr double lowest_probe_floor = 1e-9;

}  // namespace

Lessons::Lessons(const Call& call, int width) {
  if (call.has_atol) {
    return;
  }
  most_borrowed = Rows(call.system().rows, width);
  troughs = Rows(call.system().problem.size, width);
  std::fill_n(most_borrowed.data(), most_borrowed.size(), infinity);
}

Tolerance::Tolerance(Group& group, Stepper& stepper, Lessons& lessons)
    : errors(group.new_state()),
      group_(group),
      stepper_(stepper),
      lessons_(lessons),
      size_(group.size),
      epsilon_(group.call.model.dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                        : std::numeric_limits<double>::epsilon()),
      floors_(group.new_state()),
      relatives_(group.new_state()),
      peaks_(group.new_state()),
      limits_(group.new_state()) {
  std::fill_n(limits_.data(), limits_.size(), infinity);
  if (!group.call.has_atol) {
    depths_ = Rows(size_, group.width);
    for (Rows* rows : {&worst_, &owed_, &lulls_, &fastest_, &noise_rates_, &noise_, &trial_,
                       &slopes_[0], &slopes_[1]}) {
      *rows = group.new_state();
    }
  }
  if (group.call.model.has_constraints()) {
    last_sizes_ = Rows(size_, group.width);
    constraint_noise_ =
        group.call.has_atol ? nullptr : std::make_unique<ConstraintNoise>(group, stepper, epsilon_);
  }
}

Tolerance::~Tolerance() = default;

void Tolerance::begin(int lane, double given_rtol) {
  const double* atol = group_.call.given[absolute_tolerance].of(group_.members[lane]);
  const double tightening = lessons_.tightenings[lane];
  const double rtol = rtols_.values[lane] = tightening * given_rtol;
  double largest = 0;
  for (Index row = 0; row < peaks_.count(); ++row) {
    const double share = row < size_ ? 1 : probe_allowance * lowest_probe_floor;
    const double y = std::abs(stepper_.state()[row * group_.width + lane]);
    peaks_.at(row, lane) = y;
    relatives_.at(row, lane) = row < size_ ? rtol : probe_rtol(lane);
    floors_.at(row, lane) = std::max(share * tightening * atol[row % size_], tiny);
    if (row < size_) {
      largest = std::max(largest, y);
    }
  }
  for (Index i = 0; i < depths_.count(); ++i) {
    depths_.at(i, lane) =
        lessons_.troughs.at(i, lane) > 0 ? 0 : std::max(followed_depth * rtol, 4 * epsilon_);
  }
  largest_.values[lane] = largest;
}

void Tolerance::guess_size(int lane, const Rows& slope, double duration) {
  double change = 0;
  for (Index i = 0; i < size_; ++i) {
    change = std::max(change, std::abs(slope.at(i, lane)) * duration);
  }
  if (largest_[lane] == 0) {
    largest_.values[lane] = change > 0 ? change : 1;
  }
  watch_probe(lane);
}

template <class T>
T Tolerance::own_floor(LanePack<T> pack, Index row, Index state) const {
  const T peak = pack.load(peaks_.row(state));
  const T floor =
      row == state ? pack.load(depths_.row(row)) * peak : probe_roundings * epsilon_ * peak;
  const T ratio = magnitude(pack.load(stepper_.steps())) / pack.load(noise_step_);
  const T share = pack.load(noise_rates_.row(row)) > 0 ? ratio : smaller(pack.all(1), ratio);
  return larger(larger(pack.all(tiny), floor), share * pack.load(noise_.row(row)));
}

void Tolerance::prepare() {
  if (group_.call.has_atol) {
    return;
  }
  const int width = group_.width;
  for_each_pack(width, [&]<class T>(LanePack<T> pack) {
    const T lent = followed_depth * pack.load(largest_);
    for (Index first = 0; first < peaks_.count(); first += size_) {
      for (Index i = 0, row = first; i < size_; ++i, ++row) {
        const T peak = pack.load(peaks_.row(row));
        const T most = smaller(lent * pack.load(relatives_.row(row)),
                               pack.load(lessons_.most_borrowed.row(row)));
        const auto rises =
            (magnitude(pack.load(stepper_.scheme().proposal() + row * width)) > peak) | (peak == 0);
        // An error no larger than one already made does no new harm.
        const T worst = pack.load(worst_.row(row));
        const T borrowed = (rises | (peak < garbage_ratio * worst)) ? most : smaller(most, worst);
        pack.store(floors_.row(row), larger(own_floor(pack, row, i), borrowed));
      }
    }
  });
  if (const Mask noisy = lessons_.noisy & group_.occupied; noisy != 0) {
    constraint_noise_->estimate(noisy, largest_);
    for (Index at = 0; at < floors_.size(); ++at) {
      floors_.data()[at] = std::max(floors_.data()[at], constraint_noise_->floors.data()[at]);
    }
  }
}

void Tolerance::square_ratios(const Rows& errors, const Rows& squares) const {
  const bool is_noisy = lessons_.noisy != 0;
  if (is_noisy) {
    subtract_constraint_noise(errors, squares);
  }
  const Rows& counted = is_noisy ? squares : errors;
  integration::square_ratios(squares.data(), counted.data(),
                             {floors_.data(), relatives_.data(), peaks_.data(), stepper_.state(),
                              stepper_.scheme().proposal(), size_ * group_.width},
                             errors.size());
}

double Tolerance::norm_of_own(const Rows& defects, int lane) const {
  double norm = 0;
  for (Index row = 0; row < errors.count(); ++row) {
    const Index at = row * group_.width + lane;
    const double floor = group_.call.has_atol ? floors_.at(row, lane)
                                              : own_floor(LanePack<double>{lane}, row, row % size_);
    const double size =
        std::max({std::abs(stepper_.state()[at]), std::abs(stepper_.scheme().proposal()[at]),
                  row < size_ ? 0 : peaks_.at(row, lane)});
    const double own = floor + constraint_floor(row, lane) + relatives_.at(row, lane) * size;
    const double most = most_defect * (own + floors_.at(row, lane));
    const double allowed = own + std::min(usual_defect * std::abs(errors.at(row, lane)), most);
    norm = std::max(norm, std::abs(defects.at(row, lane)) / allowed);
  }
  return norm;
}

void Tolerance::note_errors(Mask lanes) {
  if (last_sizes_.count() > 0) {
    note_dae_step(lanes);
  }
  const int width = group_.width;
  for_each_pack(group_.call.has_atol ? 0 : width, [&]<class T>(LanePack<T> pack) {
    const auto is_chosen = pack.is_in(lanes);
    const T pace = 1 / pack.load(stepper_.steps());
    for (Index row = 0; row < peaks_.count(); ++row) {
      const T error = smaller(pack.load(floors_.row(row)), magnitude(pack.load(errors.row(row))));
      const T before = pack.load(stepper_.state() + row * width);
      const T after = pack.load(stepper_.scheme().proposal() + row * width);
      const T size = larger(magnitude(before), magnitude(after));
      const T slope = is_chosen ? magnitude((after - before) * pace) : T{};
      pack.store(fastest_.row(row), larger(pack.load(fastest_.row(row)), slope));
      const T rate = pack.load(noise_rates_.row(row));
      if (row < size_) {  // The noise of a state in a trough falls with it.
        const T noise = pack.load(noise_.row(row));
        const auto falls = is_chosen & (pack.load(depths_.row(row)) == 0) & (rate == 0);
        pack.store(noise_.row(row), falls ? 0.1 * noise : noise);
      }
      pack.store(noise_rates_.row(row), slope > noise_ratio * rate ? T{} : rate);
      const auto is_owed =
          is_chosen & (error > owing_ratio * pack.load(relatives_.row(row)) * size) &
          (error > pack.load(noise_.row(row))) & (pack.load(noise_rates_.row(row)) == 0);
      for (const Rows* record : {&worst_, &owed_}) {
        pack.store(record->row(row), larger(pack.load(record->row(row)), is_owed ? error : T{}));
      }
    }
  });
}

void Tolerance::follow(Mask lanes, const PerLane& t) {
  const int width = group_.width;
  const bool is_own = !group_.call.has_atol;
  Mask risen = 0;
  for_each_pack(is_own ? width : 0, [&]<class T>(LanePack<T> pack) {
    const auto is_chosen = pack.is_in(lanes);
    const T rtol = pack.load(rtols_);
    T largest = pack.load(largest_);
    for (Index row = 0; row < peaks_.count(); ++row) {
      const T size = magnitude(pack.load(stepper_.state() + row * width));
      const T peak = pack.load(peaks_.row(row));
      const T lulls = pack.load(lulls_.row(row));
      pack.store(lulls_.row(row), (is_chosen & (size <= peak) & (peak > 0)) ? lulls + 1 : lulls);
      if (row < size_) {
        const T owed = pack.load(owed_.row(row));
        risen |= pack.where((owed > 0) & (rtol * size >= owed));
        largest = is_chosen ? larger(largest, size) : largest;
      }
    }
    pack.store(largest_, largest);
  });
  if (integration::raise_peaks(peaks_.data(), stepper_.state(), limits_.data(), peaks_.size())) {
    for_each_pack(width, [&](auto pack) {
      for (Index row = size_; row < peaks_.count(); ++row) {
        const auto size = magnitude(pack.load(stepper_.state() + row * width));
        outgrown |=
            ~pack.where(size + 0 * size <= pack.load(limits_.row(row))) & pack.all_lanes() & lanes;
      }
    });
  }
  for (const int lane : lanes_of(peaks_.count() > size_ ? lanes : 0)) {
    if (++steps_[lane] % steps_between_falls == 0) {
      note_fall(lane);
    }
  }
  for (const int lane : lanes_of(risen & lanes)) {
    check_risen(lane, t[lane]);
  }
  for (const int lane : lanes_of(is_own && stepper_.scheme().is_stiff() ? lanes : 0)) {
    check_hidden_growth(lane);
  }
}

void Tolerance::raise_peaks(int lane) {
  for (Index row = 0; row < peaks_.count(); ++row) {
    if (const double size = std::abs(stepper_.state()[row * group_.width + lane]);
        std::isfinite(size)) {
      peaks_.at(row, lane) = std::max(peaks_.at(row, lane), size);
    }
  }
}

void Tolerance::follow_action(int lane, const Rows& before) {
  for (Index row = 0; row < size_; ++row) {
    const double size = std::abs(stepper_.state()[row * group_.width + lane]);
    largest_.values[lane] = std::max(largest_[lane], size);
    // What a dose adds owes nothing to the errors of what was there.
    if (!group_.call.has_atol && size > 2 * std::abs(before.at(row, lane))) {
      owed_.at(row, lane) = 0;
    }
  }
}

double Tolerance::least_size(Index i, int lane) const {
  const double peak = peaks_.at(i, lane);
  const double floor = group_.call.has_atol ? floors_.at(i, lane) : depths_.at(i, lane) * peak;
  return std::max(std::min(peak, floor / rtols_[lane]), constraint_floor(i, lane) / rtols_[lane]);
}

double Tolerance::size(Index i, int lane) const {
  const double peak = peaks_.at(i, lane);
  const double size = peak + floors_.at(i, lane) / rtols_[lane];
  if (peak > 0 || (group_.call.has_atol && floors_.at(i, lane) > tiny)) {
    return size;
  }
  return largest_[lane] > 0 ? largest_[lane] : 1;
}

double Tolerance::present_size(const double* y, Index i, int lane) const {
  const double own = std::max(std::abs(y[i * group_.width + lane]), least_size(i, lane));
  return own > 0 ? own : size(i, lane);
}

double Tolerance::size_of(const double* rows, Index first, int lane) const {
  double largest = 0;
  for (Index i = 0; i < size_; ++i) {
    largest = std::max(largest, std::abs(rows[(first + i) * group_.width + lane]) / size(i, lane));
  }
  return largest;
}

double Tolerance::probe_size(int lane) const {
  double largest = 0;
  for (Index first = size_; first < peaks_.count(); first *= 2) {
    largest = std::max(largest, size_of(peaks_.data(), first, lane));
  }
  return largest;
}

void Tolerance::watch_probe(int lane) {
  const double size = watched_probes_.values[lane] = probe_size(lane);
  for (Index row = size_; row < limits_.count(); ++row) {
    const bool is_first_order = std::has_single_bit(static_cast<unsigned>(row / size_));
    limits_.at(row, lane) =
        is_first_order ? std::fmin(outgrown_ratio * size * this->size(row % size_, lane), infinity)
                       : infinity;
  }
  const double fraction = std::clamp(outgrown_ratio * size, lowest_probe_floor, 1.0);
  for (Index row = size_; row < floors_.count() && group_.call.has_atol; ++row) {
    floors_.at(row, lane) =
        std::max({probe_allowance * fraction * floors_.at(row % size_, lane),
                  probe_roundings * epsilon_ * peaks_.at(row % size_, lane), tiny});
  }
}

void Tolerance::scale_probe(int lane, double factor) {
  for (Index first = size_; first < peaks_.count(); first += size_) {
    const double own = std::pow(factor, std::popcount(static_cast<unsigned>(first / size_)));
    for (Index row = first; row < first + size_; ++row) {
      stepper_.state()[row * group_.width + lane] *= own;
      peaks_.at(row, lane) *= own;
      if (!group_.call.has_atol) {
        worst_.at(row, lane) *= own;
        noise_.at(row, lane) *= own;
        noise_rates_.at(row, lane) *= own;
        fastest_.at(row, lane) *= own;
      }
    }
  }
  if (constraint_noise_ != nullptr) {
    constraint_noise_->forget_probe(lane);
  }
  watch_probe(lane);
  stepper_.restart(lane);
}

}  // namespace pullback::detail::integration
