"""Profile intervals: the values of one quantity at which the best fit is not much worse."""

import dataclasses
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
from pullback.optim._objective import Failure
from pullback.optim._outcome import FitWarning, Outcome
from pullback.optim._problem import Problem
from pullback.optim._profile_ends import End, Station
from pullback.optim._progress import silent
from pullback.optim._unknowns import Unknowns, Vector, length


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
        self.whole, self.value, self.noise = outcome.whole, outcome.point.value, outcome.noise
        self.unknowns = outcome.unknowns.starting_at(self.whole, np.zeros(len(self.whole), bool))
        objective = outcome.objective.over(self.unknowns)
        objective.errors_need_hessian = False
        self.problem = dataclasses.replace(problem, objective=objective)
        self.covariance, self.max_steps, self._scatter = covariance, max_steps, scatter
        self._ok, self._is_feasible = outcome.ok, outcome.is_feasible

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
        self._held, self._function = np.zeros(len(whole), bool), None
        if callable(path):
            self._name, self.limits = "the quantity", (-np.inf, np.inf)
            self._function = self._compiled(lambda x: _one_number(path(unknowns.unravel(x))))
        else:
            place = unknowns.layout.place_of("Fit.profile", path)
            self._name = unknowns.layout.names(np.array([place]))
            self.limits = unknowns.limits(place)
            if unknowns.is_shaped[place]:
                self._function = self._compiled(lambda x: unknowns.elements(x)[place : place + 1])
            else:
                self._held[place] = True
        if self._function is None:
            self.estimate, slopes = float(whole[self._held][0]), 1.0 * self._held
        else:
            self.estimate = float(self._function.values(whole)[0])
            slopes = np.where(unknowns.free, self._function.jacobian(whole)[0], 0.0)
        if not (np.isfinite(self.estimate) and np.isfinite(slopes).all()):
            message = "Fit.profile: the quantity or its derivative is not finite at the fit."
            raise located(InvalidValueError, message)
        covariance = profiler.covariance()
        self.stderr = float(covariance.stderr_of(lambda v: slopes[None] @ v, 1, len(whole))[0])
        sizes = unknowns.sizes(unknowns.start)
        self._size = abs(self.estimate) or length(slopes[unknowns.free] * sizes) or 1.0
        # To first order, how the best point moves with the quantity.
        self._drift = np.zeros_like(whole)
        if 0 < self.stderr < np.inf:
            self._drift = covariance.root @ (slopes @ covariance.root / self.stderr) / self.stderr

    def end(self, limit: float, reach: float, allowance: float) -> float:
        """That of the interval, toward `limit`."""
        profiler = self._profiler
        origin = Station(self.estimate, 0.0, profiler.unknowns, profiler.whole)
        refit = lambda value, known: self._refit(value, known, allowance)
        noise, epsilon = profiler.noise / allowance, profiler.unknowns.epsilon
        end = End(refit, origin, limit, reach, self._size, noise, epsilon)
        if np.isnan(found := end.find()):
            side = "upper" if limit > self.estimate else "lower"
            message = f"Fit.profile: the {side} end for {self._name} is NaN. It lies beyond"
            warn(f"{message} {end.reached:.6g}, where the fits fail: {end.cause}", FitWarning)
        return found

    def _compiled(self, f: Callable[[Array], Array]) -> Quantities:
        return Quantities(f, self._profiler.unknowns, lambda _: self._name)

    def _refit(self, value: float, known: list[Station], allowance: float) -> Station:
        """From the line through the last two `known` fits, or else from the last."""
        profiler, last = self._profiler, known[-1]
        drift = self._drift * (len(known) == 1)
        if len(known) > 1 and last.unknowns.has_chart_of(known[-2].unknowns):
            drift = (last.whole - known[-2].whole) / (last.value - known[-2].value)
        starts = [last.whole + drift * (value - last.value)] * int(drift.any()) + [last.whole]
        best = Station(value, np.nan, last.unknowns, last.whole)
        for start in starts:
            try:
                outcome = self._solve(value, last.unknowns, start)
            except Failure as failure:
                best.cause = best.cause or str(failure)
                continue
            rise = outcome.value_in(profiler.problem.objective.unit) - profiler.value
            if not outcome.is_feasible:
                best.is_infeasible = True
                break
            if rise < -max(1e-3 * allowance, 100 * profiler.noise):
                raise self._lower_minimum(outcome)
            # Any point that is low enough shows that the value is within the interval.
            if outcome.ok or outcome.is_plateau or rise < allowance:
                if not rise / allowance >= best.share:
                    best = Station(value, rise / allowance, outcome.unknowns, outcome.whole)
                    best.is_plateau = outcome.is_plateau
                if outcome.ok or rise < allowance:
                    break
            best.cause = outcome.verdict
        return best

    def _solve(self, value: float, chart: Unknowns, start: Vector) -> Outcome:
        problem = self._profiler.problem.over(
            chart.starting_at(np.where(self._held, value, start), self._held)
        )
        unknowns, constraints = problem.objective.unknowns, problem.constraints
        if self._function is not None:
            held = Constraints([self._function], np.array([value]), np.array([value]), unknowns)
            constraints = held if constraints is None else constraints.joined(held)
        problem = dataclasses.replace(problem, constraints=constraints)
        if cause := problem.failure_at_start():
            raise Failure(cause)
        return problem.solve(max(self._profiler.max_steps, 2000), silent)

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
