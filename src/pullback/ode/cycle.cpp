// The cycle is the limit of P^k(y0), so repeating P is always right, in value and derivatives. But
// a slow approach takes many periods. So from time to time Newton's method is tried on P(y) = y,
// and its answer stands if the iterate was near enough for that to be linear, and the cycle
// attracts.
//
// P(y) - y never leaves the directions that the conserved totals allow, for any y and any inputs.
// So its differences between n + 1 nearby points span them, and the projection C onto the rest is
// differentiable. The cycle is then the isolated root of
//
//     P(y) - y - C (y - y0),
//
// and is differentiated implicitly. All of this is in units of each state's own size.
#include "pullback/ode/cycle.h"

#include <limits>
#include <utility>

#include "pullback/control/branch/cond.h"
#include "pullback/control/loop/loops.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/lists.h"
#include "pullback/linalg/spectral.h"
#include "pullback/ode/period_map.h"
#include "pullback/ops/elementwise/failed.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/root/equations.h"
#include "pullback/transforms/jacobian.h"
#include "pullback/transforms/vmap.h"

namespace pullback::detail::integration {
namespace {

constexpr std::int64_t most_periods = 10'000;
// Newton's method takes a period for each state, and dense matrices.
constexpr std::int64_t most_states_for_newton = 2000;
constexpr std::int64_t samples_in_period = 8;
constexpr double followed_depth = 1e-6;  // Of a state's peak, as in a solve.
constexpr double nudge = 1e-2;           // Of its size, between the nearby points.
constexpr std::int64_t most_corrections = 20;
constexpr double least_contraction = 0.3;
// In tolerances: the noise of P, what a cycle must attract by in a period, and the most that the
// next period may differ by.
constexpr double noise = 3;
constexpr double least_attraction = 30;
constexpr double most_mismatch = 300;
// A solve holds a derivative less tightly than the state, by about this factor.
constexpr double change_allowance = 10;
// The fewest periods in which a move that is dying away must halve.
constexpr std::int64_t least_patience = 6;

Array largest(const Array& x) { return max(concat({0.0, abs(x)})); }
Array finite_part(const Array& x) { return where(isfinite(x), x, 0.0); }

// Whether an iteration that has just moved by `move`, after `last`, is within `tolerance` of its
// end. One that has turned round is no further from it than its move.
Array has_converged(const Array& move, const Array& last, const Array& tolerance) {
  const Array length = largest(move);
  const Array left = length * maximum(length / (largest(last) - length), 1.0);
  return (length <= 1e-3 * tolerance) | ((length < largest(last)) & (left <= tolerance)) |
         ((sum(move * last) < 0) & (length <= noise * tolerance));
}

struct Iterate {
  Array y;
  Array peaks;
  Array sizes;
  Array move;
  Array periods;
  Array is_still;

  static Iterate of(const Arrays& all) { return {all[0], all[1], all[2], all[3], all[4], all[5]}; }
  [[nodiscard]] Arrays flat() const { return {y, peaks, sizes, move, periods, is_still}; }
  [[nodiscard]] Array goes_on() const { return ~is_still & all(isfinite(y)); }
};

Iterate advance(const PeriodMap& map, const Iterate& last) {
  const Array samples = map.samples(last.y, samples_in_period);
  const Array y = element(samples, samples_in_period - 1);
  const Array heights = maximum(max(abs(samples), Axes{0}), abs(last.y));
  const Array peaks = maximum(last.peaks, heights);
  const Array own = maximum(heights, followed_depth * peaks) + map.atol() / map.rtol();
  // A state that has never left zero borrows a size.
  const Array sizes = where(own > 0, own, where(largest(own) > 0, largest(own), 1.0));
  const Array move = y - last.y;
  return {y,
          peaks,
          sizes,
          move,
          last.periods + 1,
          has_converged(move / sizes, last.move / sizes, map.rtol())};
}

// The differences of P(y) - y near an iterate, as columns, and the projection C.
struct Neighbourhood {
  Neighbourhood(const PeriodMap& map, const Iterate& at) {
    const Size size = at.y.shape(0);
    const Array points = at.y + nudge * at.sizes * eye(size + 1, size);
    const auto change = [&](const Arrays& y) { return Arrays{(map(y[0]) - y[0]) / at.sizes}; };
    const Array changes = vmap(change)({points})[0];
    slopes = matrix_transpose(slice(changes, 0, 0, size) - element(changes, size)) / nudge;
    const auto [u, values, vh] = linalg::svd(finite_part(stop_gradient(slopes)));
    const Array is_conserved = values <= clip(0.01 * map.rtol(), 1e-10, 10 * map.least_drift());
    const Array completion = matmul(where(is_conserved, u, 0.0), vh);
    conserves = any(is_conserved);
    projection = matmul(completion, newton::invert(slopes + completion));
  }

  Array slopes;
  Array conserves;
  Array projection;
};

Array residual(const PeriodMap& map, const Array& y, const Array& sizes, const Array& projection) {
  return (map(y) - y) / sizes - matmul(projection, (y - map.start()) / sizes);
}

// Whether a change of the cycle's start, at the same totals, dies away.
Array attracts(const PeriodMap& map, const Array& y, const Array& sizes, const Array& projection) {
  const auto scaled = [&](const Arrays& x) { return Arrays{map(y + x[0] * sizes) / sizes}; };
  const auto is_open = [&](const Arrays& power) {
    return (largest(sum(abs(power[0]), Axes{1})) >= 0.5) &
           (power[1] * least_attraction * map.rtol() < 1);
  };
  const auto squared = [](const Arrays& power) {
    return Arrays{matmul(power[0], power[0]), 2 * power[1]};
  };
  const Array first = jacfwd(scaled)({zeros_like(y)})[0] - projection;
  return largest(sum(abs(pullback::while_loop(is_open, squared, {first, ones({})})[0]), Axes{1})) <
         0.5;
}

// Returns the cycle, whether it stands, and whether it has conserved totals.
Arrays shoot(const PeriodMap& map, const Iterate& at) {
  const Neighbourhood near(map, at);
  const Array inverse = newton::invert(near.slopes - near.projection);
  // The point, the last correction's length, the count of them, and 1 for success or -1 for
  // failure.
  const auto correct = [&](const Arrays& last) {
    const Array left = residual(map, last[0], at.sizes, near.projection);
    const Array step = -matmul(inverse, left);
    const Array units = maximum(abs(last[0]) / at.sizes, 1.0);
    const Array contracts =
        (largest(step) <= least_contraction * last[1]) & (last[2] < most_corrections);
    const Array is_done = where(contracts, largest(step / units) <= 0.3 * map.rtol(),
                                largest(left / units) <= noise * map.rtol());
    return Arrays{where(contracts, last[0] + step * at.sizes, last[0]), largest(step), last[2] + 1,
                  where(is_done, 1, where(contracts, 0, -1))};
  };
  const Array far = full({}, std::numeric_limits<double>::max());
  const Arrays found = pullback::while_loop([](const Arrays& last) { return last[3] == 0; },
                                            correct, {at.y, far, 0, 0});
  // A total that is conserved only near here has not kept the value that it had at the start.
  const Array drift = largest(matmul(near.projection, (at.y - map.start()) / at.sizes));
  // Nor is one conserved that changes by the same small amount from every point.
  const Array leak = largest(matmul(near.projection, at.move / at.sizes));
  const Array keeps_totals = (drift <= map.rtol()) & (leak <= map.least_drift());
  const auto check = [&](const Arrays&) {
    return Arrays{attracts(map, found[0], at.sizes, near.projection)};
  };
  const auto refuse = [](const Arrays&) { return Arrays{false}; };
  return {found[0], pullback::cond((found[3] == 1) & keeps_totals, check, refuse)[0],
          near.conserves};
}

struct Search {
  Iterate at;
  Array cycle;
  Array is_shot;
  Array conserves;

  static Search of(const Arrays& all) { return {Iterate::of(all), all[6], all[7], all[8]}; }
  [[nodiscard]] Arrays flat() const { return joined(at.flat(), Arrays{cycle, is_shot, conserves}); }
};

Search search(const PeriodMap& map, bool may_shoot) {
  const Array& y0 = map.start();
  const Array size = y0.shape(0);
  const auto round = [&](const Arrays& all) {
    Search next = Search::of(all);
    const Array goal =
        minimum(maximum(2 * next.at.periods, floor_divide(size, 2) + 2), most_periods);
    const auto is_early = [&](const Arrays& own) {
      return Iterate::of(own).goes_on() & (Iterate::of(own).periods < goal);
    };
    const auto once = [&](const Arrays& own) { return advance(map, Iterate::of(own)).flat(); };
    next.at = Iterate::of(pullback::while_loop(is_early, once, next.at.flat()));
    if (!may_shoot) {
      return next.flat();
    }
    // After a quick approach, differentiating its periods costs less.
    const Array pays = ~next.at.is_still | (size <= 2 * next.at.periods + 16);
    const auto attempt = [&](const Arrays&) { return shoot(map.quiet(), next.at); };
    const auto skip = [&](const Arrays&) { return Arrays{next.at.y, false, false}; };
    return joined(next.at.flat(),
                  pullback::cond(pays & pullback::all(isfinite(next.at.y)), attempt, skip));
  };
  const auto goes_on = [](const Arrays& all) {
    const Search last = Search::of(all);
    return ~last.is_shot & last.at.goes_on() & (last.at.periods < most_periods);
  };
  const Search first{{y0, abs(y0), ones_like(y0), zeros_like(y0), 0, false}, y0, false, false};
  return Search::of(pullback::while_loop(goes_on, round, first.flat()));
}

Array implicitly(const PeriodMap& map, const Search& found) {
  const Size size = found.cycle.shape(0);
  const auto of_totals = [&](const Arrays&) {
    return Arrays{Neighbourhood(map.quiet(), found.at).projection};
  };
  const auto none = [&](const Arrays&) { return Arrays{zeros({size, size})}; };
  const Array projection = pullback::cond(found.conserves, of_totals, none)[0];
  Staged equations = stage("ode.steady_state", {found.cycle.type()}, [&](const Arrays& y) {
    return Arrays{residual(map, y[0], found.at.sizes, projection)};
  });
  const newton::Equations implicit(std::move(equations.graph));
  return attach_rule(implicit.implicit_rule(), equations.captures, {found.cycle})[0];
}

// The state and a change of it, in units of the sizes, a period later.
Arrays with_change(const PeriodMap& map, const Array& sizes, const Array& y, const Array& change) {
  const auto scaled = [&](const Arrays& x) { return Arrays{map(x[0] * sizes) / sizes}; };
  const auto [values, tangents] = jvp(scaled, {y}, {change});
  return {values[0], tangents[0]};
}

// How many periods it takes for a change of the state to die away, or to settle on other totals,
// and what is then left of it. A start on the cycle itself says nothing of that, and the derivative
// needs it.
Arrays forget(const PeriodMap& map, const Iterate& at) {
  const Array places = astype(arange(at.y.shape(0)), DType::float64);
  const Array change = 1 + 0.5 * sin(places * places);
  // The change, its last move, the count, and whether it is over.
  const auto once = [&](const Arrays& last) {
    const Array next = with_change(map, at.sizes, at.y / at.sizes, last[0])[1];
    const Array move = next - last[0];
    return Arrays{next, move, last[2] + 1, has_converged(move, last[1], 10 * map.rtol())};
  };
  const auto goes_on = [](const Arrays& last) {
    return ~last[3] & (last[2] < most_periods) & all(isfinite(last[0]));
  };
  const Arrays end = pullback::while_loop(goes_on, once, {change, zeros_like(change), 0, false});
  return {where(end[3], end[2], most_periods), end[0]};
}

// Moves that are within the tolerance need not add up to little: a slow process may lie under a
// fast one that is dying away. So the iteration goes on for as long as its moves keep halving.
struct Tail {
  Array y;
  Array change;
  Array drifts;  // Of each state in the last period, or of its change if that is more.
  Array record;  // The largest drift, when it last halved.
  Array waited;  // The periods since then.

  static Tail of(const Arrays& all) { return {all[0], all[1], all[2], all[3], all[4]}; }
  static Tail from(const Array& y, const Array& change) {
    return {y, change, ones_like(y), full({}, std::numeric_limits<double>::max()), 0};
  }
  [[nodiscard]] Arrays flat() const { return {y, change, drifts, record, waited}; }
  [[nodiscard]] Array has_ended(const PeriodMap& map) const {
    return all(drifts <= map.least_drift());
  }
};

Tail follow_tail(const PeriodMap& map, const Array& sizes, const Array& patience,
                 const Tail& first) {
  const auto once = [&](const Arrays& all) {
    const Tail last = Tail::of(all);
    const Arrays next = with_change(map, sizes, last.y, last.change);
    const Array drifts =
        maximum(abs(next[0] - last.y), abs(next[1] - last.change) / change_allowance);
    const Array halves = largest(drifts) < 0.5 * last.record;
    return Tail{next[0], next[1], drifts, where(halves, largest(drifts), last.record),
                where(halves, 0, last.waited + 1)}
        .flat();
  };
  const auto goes_on = [&](const Arrays& all) {
    const Tail last = Tail::of(all);
    return ~last.has_ended(map) & (last.waited < patience) & pullback::all(isfinite(last.drifts));
  };
  return Tail::of(pullback::while_loop(goes_on, once, first.flat()));
}

// A drift that the errors of the solve have made, as in a total that is not linear, goes with a
// tighter tolerance. One of the model's own stays.
Tail last_of_tail(const PeriodMap& map, const Iterate& at, const Arrays& forgotten) {
  const Array patience = floor_divide(forgotten[0], 4) + least_patience;
  const Tail loose =
      follow_tail(map, at.sizes, patience, Tail::from(at.y / at.sizes, forgotten[1]));
  const auto keep = [&](const Arrays&) { return loose.flat(); };
  const auto tighten = [&](const Arrays&) {
    return follow_tail(map.tight(), at.sizes, patience, Tail::from(loose.y, loose.change)).flat();
  };
  return Tail::of(pullback::cond(loose.has_ended(map), keep, tighten));
}

// `shown` is how many of the states are the user's own.
Array by_repeating(const PeriodMap& map, const Search& found, const Size& shown, bool raises) {
  const PeriodMap trial = map.fixed().quiet();
  const Arrays forgotten = forget(trial, found.at);
  const Array is_stable = forgotten[0] < most_periods;
  const auto follow = [&](const Arrays&) {
    return Arrays{last_of_tail(trial, found.at, forgotten).drifts};
  };
  const auto skip = [&](const Arrays&) { return Arrays{zeros_like(found.at.y)}; };
  const Array drifts = pullback::cond(is_stable, follow, skip)[0];
  const Array stays = all(drifts <= map.least_drift());
  if (raises) {
    require(is_stable, ErrorKind::solve,
            "ode.steady_state: the solution lies on a cycle, but no other approaches it, so it is "
            "not a steady state.");
    require(stays, ErrorKind::solve,
            "ode.steady_state: the solution approaches no cycle that can be found: state {} is "
            "still changing, by {} of its size in each period. It drifts, or is attracted by less "
            "than 30 `rtol` in a period.",
            {argmax(slice(drifts, 0, 0, shown)), largest(drifts)});
  }
  // Derivatives lag the state by a few periods.
  const Array is_good = is_stable & stays;
  const Array periods = where(is_good, maximum(found.at.periods, forgotten[0]) + 3, 0);
  const auto once = [&](const Array&, const Arrays& y) { return Arrays{map(y[0])}; };
  return nan_unless(is_good, pullback::fori_loop(0, periods, once, {map.start()})[0]);
}

}  // namespace

Array cycle_approached(const Posed& posed, const Array& period, bool raises) {
  const NanBoundary boundary;  // A search may meet NaN on its way.
  const PeriodMap map(posed, period);
  const Size size = map.start().shape(0);
  const bool may_shoot = size.is_fixed() && size.fixed() <= most_states_for_newton;
  const Search found = search(map.fixed(), may_shoot);
  const Array is_found = found.is_shot | found.at.is_still;
  const Array sizes = maximum(found.at.sizes, abs(found.cycle));
  const Array cycle = where(found.is_shot, found.cycle, found.at.y);
  const Array mismatch = abs(map.fixed().quiet().next()(cycle) - cycle) / sizes;
  const Array repeats = largest(mismatch) <= most_mismatch * map.rtol();
  if (raises) {
    const auto worst = [&](const Array& x) { return argmax(slice(x, 0, 0, posed.layout.size)); };
    require(is_found, ErrorKind::solve,
            "ode.steady_state: the solution approaches no cycle of this period: state {} is still "
            "changing after {} of them. It grows, oscillates at another period, or is attracted by "
            "less than 30 `rtol` in a period.",
            {worst(abs(found.at.move) / sizes), found.at.periods});
    require(repeats, ErrorKind::solve,
            "ode.steady_state: the solution approaches no cycle, since f does not repeat with this "
            "`period`: state {} ends the second one elsewhere.",
            {worst(mismatch)});
  }
  const Array is_good = is_found & repeats;
  const auto repeated = [&](const Arrays&) {
    return Arrays{by_repeating(map, found, posed.layout.size, raises)};
  };
  const auto failed = [&](const Arrays&) { return Arrays{map.start()}; };
  const auto otherwise = [&](const Arrays&) { return pullback::cond(is_good, repeated, failed); };
  const auto shot = [&](const Arrays&) { return Arrays{implicitly(map, found)}; };
  const Array state =
      (may_shoot ? pullback::cond(found.is_shot & is_good, shot, otherwise) : otherwise({}))[0];
  return raises ? boundary.checked(Arrays{state})[0] : nan_unless(is_good, state);
}

}  // namespace pullback::detail::integration
