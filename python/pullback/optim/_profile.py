"""Profile intervals: the values of one quantity at which the best fit is not much worse."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _core, _forks
from pullback._core import Array
from pullback._errors import FitError, InvalidTypeError, InvalidValueError, located, warn
from pullback._flat import is_numeric
from pullback._options import to_number
from pullback.optim._constraints import Constraints, Quantities
from pullback.optim._covariance import Covariance
from pullback.optim._lbfgs import descend
from pullback.optim._objective import Failure, guarded
from pullback.optim._outcome import FitWarning, Outcome
from pullback.optim._problem import Problem
from pullback.optim._profile_ends import SLIGHT, End, Station
from pullback.optim._program import Scalar
from pullback.optim._progress import silent
from pullback.optim._reduced import ROUNDINGS
from pullback.optim._unknowns import Unknowns, Vector, length

# The steps of the first stage of an inner fit.
_BRIEF = 50


@dataclasses.dataclass(frozen=True)
class Scatter:
    """Twice the rise in value, over `variance`, is F(1, `freedom`) at the true parameter."""

    variance: float = 1.0
    freedom: float = np.inf


class Profiler:
    """What a fit keeps in order to fit again: its compiled functions, and its best point."""

    def __init__(
        self,
        problem: Problem,
        outcome: Outcome,
        covariance: Callable[[], Covariance],
        max_steps: int,
        scatter: Scatter = Scatter(),
    ) -> None:
        first = problem.objective.unknowns
        self.first = first.whole(first.start)
        self.whole, self.value, self.noise = outcome.whole, outcome.point.value, outcome.noise
        self.unknowns = outcome.unknowns.starting_at(self.whole, np.zeros(len(self.whole), bool))
        objective = outcome.objective.over(self.unknowns)
        objective.errors_need_hessian = False
        self.problem = dataclasses.replace(problem, objective=objective)
        self.covariance, self.max_steps, self._scatter = covariance, max_steps, scatter
        self._ok, self._is_feasible = outcome.ok, outcome.is_feasible
        growth = np.abs(self.whole[first.free]) / first.sizes(first.start)
        is_far = bool((growth > first.epsilon**-0.5).any())
        self.is_adrift = outcome.is_plateau or (is_far and not outcome.ok)

    def interval(self, path: Any, level: float) -> tuple[float, float]:
        """See `Fit.profile`."""
        if not 0 < (level := to_number("Fit.profile", "level", level)) < 1:
            message = f"Fit.profile: `level` must be between 0 and 1, but is {level:g}."
            raise located(InvalidValueError, message)
        if not self._is_feasible:
            raise located(FitError, "Fit.profile: the fit does not meet its constraints.")
        target, scatter = _Target(self, path), self._scatter
        if scatter.variance == np.inf:
            return target.limits
        special = _forks.imported("scipy.special")
        tail, is_known = (1 - level) / 2, scatter.freedom == np.inf
        quantile = -(special.ndtri(tail) if is_known else special.stdtrit(scatter.freedom, tail))
        allowance = quantile**2 * scatter.variance / 2
        self._require_unchanged(allowance)
        if not self._ok:
            warn("Fit.profile: the fit is not `ok`, so the interval may be wrong.", FitWarning)
        reach = quantile * target.stderr
        if allowance <= 10 * self.noise and reach < np.inf:
            if is_known:
                message = "Fit.profile: rounding in `f` hides the rise that ends the interval, so"
                warn(f"{message} it comes from the standard error.", FitWarning)
            lower, upper = np.clip(target.estimate + np.array([-reach, reach]), *target.limits)
            return float(lower), float(upper)
        allowance = max(allowance, 1e4 * self.noise) if reach == np.inf else allowance
        reach = np.inf if self.is_adrift else reach
        lower, upper = (target.end(limit, reach, allowance) for limit in target.limits)
        return lower, upper

    def _require_unchanged(self, allowance: float) -> None:
        value = self.problem.objective.evaluate(self.unknowns.start).value
        if not abs(value - self.value) <= 100 * self.noise + 1e-4 * allowance:
            message = "Fit.profile: `f` or its data have changed since the fit. Fit again."
            raise located(FitError, message)


class _Target:
    """The quantity that is profiled: a coordinate, or else a function that a constraint holds."""

    def __init__(self, profiler: Profiler, path: Any) -> None:
        self._profiler, unknowns, whole = profiler, profiler.unknowns, profiler.whole
        self._held = np.zeros(len(whole), bool)
        self._aims: dict[int, Scalar] = {}
        if callable(path):
            self._name, self.limits = "the quantity", (-np.inf, np.inf)
            self._quantity = lambda x: _one_number(path(unknowns.unravel(x)))
        else:
            place = unknowns.layout.place_of("Fit.profile", path)
            self._name = unknowns.layout.names(np.array([place]))
            self.limits = unknowns.limits(place)
            self._quantity = lambda x: unknowns.elements(x)[place : place + 1]
            self._held[place] = not unknowns.is_shaped[place]
        self._function = functools.cache(
            lambda: Quantities(self._quantity, unknowns, lambda _: self._name)
        )
        if self._held.any():
            self.estimate, slopes = float(whole[self._held][0]), 1.0 * self._held
        else:
            self.estimate = float(self._function().values(whole)[0])
            slopes = np.where(unknowns.free, self._function().jacobian(whole)[0], 0.0)
        if not (np.isfinite(self.estimate) and np.isfinite(slopes).all()):
            message = "Fit.profile: the quantity or its derivative is not finite at the fit."
            raise located(InvalidValueError, message)
        self._guess = self.estimate
        with contextlib.suppress(Failure):
            at_start = guarded(lambda: float(self._quantity(_core.asarray(profiler.first))[0]))
            self._guess = at_start if np.isfinite(at_start) else self.estimate
        covariance = profiler.covariance()
        self.stderr = float(covariance.stderr_of(lambda v: slopes[None] @ v, 1, len(whole))[0])
        # What is left of terms that cancel, as where a constraint holds the quantity, is no error.
        if self.stderr <= ROUNDINGS * unknowns.epsilon * length(
            np.abs(slopes) @ np.abs(covariance.root)
        ):
            self.stderr = 0.0
        sizes = unknowns.sizes(unknowns.start)
        self._size = abs(self.estimate) or length(slopes[unknowns.free] * sizes) or 1.0
        spreads = np.nan_to_num(covariance.stderr(), posinf=0.0)
        self._far = np.full(len(whole), np.inf)
        self._far[unknowns.free] = np.maximum(sizes, spreads[unknowns.free]) / unknowns.epsilon**0.5
        if profiler.is_adrift:  # The fit itself has gone as far as it could.
            self._far[unknowns.free] = 10 * sizes
        # To first order, how the best point moves with the quantity.
        self._drift = np.zeros_like(whole)
        if 0 < self.stderr < np.inf:
            self._drift = covariance.root @ (slopes @ covariance.root / self.stderr) / self.stderr

    def end(self, limit: float, reach: float, allowance: float) -> float:
        """That of the interval, toward `limit`."""
        profiler = self._profiler
        origin = Station(self.estimate, 0.0, profiler.unknowns, profiler.whole)
        refit = lambda value, known, limit: self._refit(value, known, limit, allowance)
        noise, epsilon = profiler.noise / allowance, profiler.unknowns.epsilon
        end = End(refit, self._wall, origin, limit, reach, self._size, self._guess, noise, epsilon)
        if np.isnan(found := end.find()):
            side = "upper" if limit > self.estimate else "lower"
            message = f"Fit.profile: the {side} end for {self._name} is NaN. It lies beyond"
            warn(f"{message} {end.reached:.6g}, where the fits fail: {end.cause}", FitWarning)
        return found

    def _refit(self, value: float, known: list[Station], limit: float, allowance: float) -> Station:
        """From the line through the last two `known` fits, or else from the last."""
        profiler, last = self._profiler, known[-1]
        if value == limit and not self._held.any():
            # A constraint is degenerate at its own extreme, so that is only approached.
            return Station(value, np.nan, last.unknowns, last.whole)
        drift = self._drift * (len(known) == 1)
        if len(known) > 1 and last.unknowns.has_chart_of(known[-2].unknowns):
            drift = (last.whole - known[-2].whole) / (last.value - known[-2].value)
        starts = [last.whole + drift * (value - last.value)] * int(drift.any()) + [last.whole]
        best = Station(value, np.nan, last.unknowns, last.whole)
        charts = [(last.unknowns, start) for start in starts]
        if last.is_plateau:  # What has lost its effect there cannot regain it.
            charts.append((profiler.unknowns, profiler.whole))
        for chart, start in charts:
            try:
                station = self._solve(value, chart, start, allowance, np.isfinite(limit))
            except Failure as failure:
                if not best.cause:
                    best.cause, best.is_undefined = str(failure), True
                continue
            if np.isnan(best.share) or station.share < best.share:
                best = station
            if station.is_minimum or station.share < 1 or station.is_infeasible:
                break
        return best

    def _station(self, value: float, outcome: Outcome, allowance: float) -> Station:
        profiler = self._profiler
        station = Station(value, np.nan, outcome.unknowns, outcome.whole, outcome.verdict)
        station.has_run_away = bool((np.abs(outcome.whole) > self._far).any())
        if not outcome.is_feasible:
            station.is_infeasible = True
            return station
        rise = outcome.value_in(profiler.problem.objective.unit) - profiler.value
        is_settled = outcome.ok or outcome.is_plateau
        # Where terms cancel, rounding makes dips.
        least = (0.1 if station.has_run_away else SLIGHT) * allowance
        if rise < -max(least, 100 * profiler.noise):
            raise self._lower_minimum(outcome)
        # Any point that is low enough shows that the value is within the interval.
        if is_settled or rise < allowance:
            station.share, station.is_rough = rise / allowance, not is_settled
            station.is_plateau = outcome.is_plateau
        return station

    def _solve(
        self, value: float, chart: Unknowns, start: Vector, allowance: float, is_limited: bool
    ) -> Station:
        """In stages, until it ends or is so low that the rest cannot matter.

        Without a limit ahead, it matters whether the profile is level.
        """
        problem, steps = self._profiler.problem, _BRIEF
        while True:
            unknowns = chart.starting_at(np.where(self._held, value, start), self._held)
            outcome = self._within(problem.over(unknowns), value, value).solve(steps, silent)
            station = self._station(value, outcome, allowance)
            is_low = station.share < (0.5 if is_limited or station.has_run_away else SLIGHT)
            most = 2 * _BRIEF if station.has_run_away else max(self._profiler.max_steps, 2000) / 2
            if outcome.steps < steps or outcome.ok or is_low or steps >= most:
                return station
            problem = dataclasses.replace(problem, objective=outcome.objective)
            chart, start, steps = outcome.unknowns, outcome.whole, 2 * steps

    def _within(self, problem: Problem, lower: float, upper: float) -> Problem:
        """With these limits on the quantity, unless it is held. Raises Failure at a bad start."""
        if not problem.objective.unknowns.held.any():
            limits, others = np.array([[lower], [upper]]), problem.constraints
            own = Constraints([self._function()], limits[0], limits[1], problem.objective.unknowns)
            problem = dataclasses.replace(
                problem, constraints=others.joined(own) if others else own
            )
        if cause := problem.failure_at_start():
            raise Failure(cause)
        return problem

    def _wall(self, last: Station, value: float) -> float | None:
        """See `End`. It is a fit of the quantity alone, which may not pass `value`."""
        sign = 1 if value > last.value else -1
        unknowns = last.unknowns.starting_at(last.whole, np.zeros_like(self._held))
        if sign not in self._aims:
            aim = lambda x: -sign * self._quantity(x)[0]
            self._aims[sign] = Scalar(aim, self._profiler.unknowns, is_constrained=True)
            self._aims[sign].errors_need_hessian = False
        problem = Problem(
            self._aims[sign].over(unknowns), descend, self._profiler.problem.constraints
        )
        try:
            outcome = self._within(problem, *sorted([-sign * np.inf, value])).solve(2000, silent)
        except Failure:
            return None
        wall = -sign * outcome.point.value
        is_short = sign * (value - wall) > ROUNDINGS * unknowns.epsilon * abs(value)
        return wall if outcome.is_feasible and is_short and outcome.steps < 2000 else None

    def _lower_minimum(self, outcome: Outcome) -> FitError:
        unit, params = (
            self._profiler.problem.objective.unit,
            outcome.unknowns.unravel(outcome.whole),
        )
        message = (
            f"Fit.profile: there is a lower minimum. The value is {outcome.value_in(1.0):.8g},"
            f" where the fit has {self._profiler.value * unit * unit:.8g}, at {params!r:.300}. Fit"
            " again from there: it is this error's `params`."
        )
        error = located(FitError, message)
        vars(error)["params"] = params
        return error


def _one_number(result: Any) -> Array:
    x = _core.asarray(result) if is_numeric(result) else None
    if x is None or x.size != 1 or x.dtype.kind != "f":
        message = f"Fit.profile: the function must return one real number, not {result!r:.60}."
        raise located(InvalidTypeError, message)
    return x.reshape(1)
