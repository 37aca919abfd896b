"""The course of a fit with constraints.

SLSQP finds the rows that matter. The search goes on along their surface, where every point is
feasible, and is judged there as any other is. If it runs into another row, a new round begins.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from pullback.optim._active import Limits, Scales
from pullback.optim._constraints import Constraints, Linear
from pullback.optim._feasibility import infeasibility, least_violation
from pullback.optim._lbfgs import descend
from pullback.optim._objective import Failure, Point
from pullback.optim._outcome import Outcome
from pullback.optim._program import Program
from pullback.optim._progress import Report
from pullback.optim._reduced import ROUNDINGS, Reduced, Site
from pullback.optim._search import Search
from pullback.optim._slsqp import Sqp
from pullback.optim._unknowns import Vector
from pullback.optim._verdict import STALLED, Verdict, converge, newton_first

# Rounds in a row that gain nothing. Every second one takes its scale from the elements' sizes.
_MOST_IDLE_ROUNDS = 4

_CORNERED = (
    "Stopped where no step along the constraints descends, but no multipliers balance the gradient."
    " `f` or a constraint is kinked or noisy, or their gradients vanish or depend on each other, or"
    " there is no minimum. In place of a `max` or an `abs`, give a constraint for each case."
)


class _Obstructed(Exception):
    """Leaves a search whose basis no longer suits it."""


class Rounds:
    """A search that goes on after so many `steps`."""

    def __init__(
        self,
        objective: Program,
        constraints: Constraints,
        max_steps: int,
        report: Report,
        steps: int,
    ) -> None:
        self._objective, self._constraints = objective, constraints
        self._max_steps, self._report, self._steps = max_steps, report, steps
        point = objective.start()
        # The best feasible point, or until there is one, the latest.
        self._here, self._is_feasible = (point, constraints.at(point.x)), False
        self._wanted = np.zeros(len(point.x) + len(constraints.lower), bool)
        self._idle, self._sizes = 0, objective.unknowns.sizes(point.x)
        self._first_effect = np.abs(point.gradient * self._sizes).max(initial=0)

    def run(self, is_warm: bool) -> Outcome:
        """To its end. From a warm start, the first round tries to do without SLSQP."""
        first, least = self._here, np.inf
        outcome: Outcome | None = None
        if not len(first[0].x):
            if self._constraints.excess(first[1].values).any():
                return self._infeasible()
            return Outcome(self._objective, first[0], True, "Converged.", self._steps)
        while True:
            self._scales = Scales(self._objective, self._constraints, self._here[0])
            chart, is_warm = next(self._charts(is_warm), None), False
            if chart is None and not self._is_feasible:
                is_strained = self._objective.unknowns.is_strained(self._here[0].x)
                if self._idle or self._steps >= self._max_steps or is_strained:
                    return self._infeasible()
                self._here, self._idle = first, 1
                continue
            found = None if chart is None else self._along(chart)
            point = self._here[0]
            has_gained = point.value < least - self._rounding(point)
            least, self._idle = min(least, point.value), 0 if has_gained else self._idle + 1
            if chart is not None:
                self._wanted = chart.blockers | (self._wanted & (self._idle > 0))
                # A plateau that one basis shows may look level in another.
                stands = outcome is not None and outcome.is_plateau and not has_gained
                if not stands or (found is not None and found.ok and found.is_definite):
                    outcome = found
                if outcome is not None and (outcome.ok or not chart.obstacle):
                    break
            if self._idle >= _MOST_IDLE_ROUNDS or (found and self._steps >= self._max_steps):
                outcome = outcome or Outcome(self._objective, point, False, _CORNERED)
                is_blocked = outcome.search is not None and outcome.search.failure_nearby()
                if is_blocked and not outcome.is_plateau and self._steps < self._max_steps:
                    outcome.verdict = _CORNERED
                break
        outcome.steps = self._steps
        return outcome

    def _rounding(self, point: Point) -> float:
        terms = abs(point.value) + np.abs(point.gradient) @ np.abs(point.x)
        return float(4 * ROUNDINGS * self._constraints.epsilon * terms)

    def _infeasible(self) -> Outcome:
        point, linear = self._here
        message = infeasibility(self._constraints, linear)
        if self._steps >= self._max_steps:
            message = f"Not converged after {self._steps} steps. Raise `max_steps`. {message}"
        return Outcome(self._objective, point, False, message, self._steps, is_feasible=False)

    def _scale(self, point: Point, linear: Linear, is_final: bool) -> Vector:
        """Near the end, only the rows that are at a limit have multipliers."""
        constraints, scale = self._constraints, self._scales.by_size(point)
        if self._idle % 2:
            return scale
        rows = np.isfinite(constraints.lower) | np.isfinite(constraints.upper)
        if is_final:
            scale = self._scales.at(point, linear, np.zeros_like(rows))
            rows = (Limits(constraints, point, linear, scale).near | self._wanted)[len(scale) :]
        return self._scales.at(point, linear, rows)

    def _charts(self, is_warm: bool) -> Iterator[Reduced]:
        """Surfaces whose starts are feasible and no worse than the best point, likeliest first."""
        objective, constraints, here = self._objective, self._constraints, self._here
        if is_warm:
            yield from self._charts_at(*here)
        scale = self._scale(*here, is_final=self._is_feasible)
        driver = Sqp(objective, constraints, here, scale)
        if self._steps < self._max_steps:
            driver.run(self._step)
        yield from self._charts_at(driver.point, driver.linear)
        x = least_violation(objective, constraints, driver.linear, scale)
        nearest = objective.at(x), constraints.at(x)
        yield from self._charts_at(*nearest)
        if self._is_feasible or not constraints.excess(here[1].values).any():
            yield from self._charts_at(*here)
        if not self._is_feasible:
            self._here = nearest

    def _charts_at(self, point: Point, linear: Linear) -> Iterator[Reduced]:
        constraints = self._constraints
        scale = self._scale(point, linear, is_final=True)
        limits = Limits(constraints, point, linear, scale)
        basis, holding = limits.basis(self._wanted, is_urgent=self._idle == 2)
        ceiling = self._here[0].value if self._is_feasible else np.inf
        ceiling += self._rounding(point)
        # On all the limits that are near, or else on those that hold it, or else where it is.
        choices = {onto.tobytes(): onto for onto in (limits.near, holding, holding & False)}
        for onto in choices.values():
            x, targets = limits.snapped(onto)
            with contextlib.suppress(Failure):
                start = linear if np.array_equal(x, linear.x) else constraints.at(x)
                chart = Reduced(self._objective, constraints, basis, start, targets[basis.rows])
                if chart.start().value <= ceiling or (point is self._here[0] and not onto.any()):
                    yield chart

    def _step(self, point: Point) -> bool:
        """Counts and reports it. Returns whether another is allowed."""
        self._steps += 1
        self._report(self._steps, point.value * self._objective.unit * self._objective.unit)
        return self._steps < self._max_steps

    def _is_sloped(self, chart: Reduced, search: Search, verdict: Verdict) -> bool:
        """Whether an element only seems level, because the surface ends just beyond it."""
        point = search.point
        is_open = verdict.survey.undetermined & ~chart.unknowns.blocked(point.x, -point.gradient)
        is_open &= chart.coordinates_of(self._sizes > 0, rows=False)
        effects = np.abs(point.gradient[is_open]) * self._sizes[chart.elements_of(is_open)]
        least = 1e3 * search.slack + self._first_effect / 1e3
        return chart.obstacle and bool((effects > least).any())

    def _along(self, chart: Reduced) -> Outcome | None:
        """The end of a search on that surface, or None if it met an obstacle and moved."""

        def arrive(site: Point) -> Site:
            assert isinstance(site, Site)
            chart.anchor = site.linear
            # It may be the point that its slopes came from, or solved to a far anchor's rounding.
            is_rough = abs(site.value - site.inner.value) > self._rounding(site.inner)
            if is_rough or not np.array_equal(site.inside, site.x):
                with contextlib.suppress(Failure):
                    site = chart.evaluate(site.x)
            self._here, self._is_feasible = (site.inner, site.linear), True
            chart.anchor = site.linear
            return site

        def after_step(_step: int, _value: float) -> None:
            before = self._here[0].value
            value = arrive(search.point).inner.value
            has_gained = before - value > search.slack and self._idle < _MOST_IDLE_ROUNDS - 1
            if self._step(search.point) and chart.obstacle and has_gained:
                raise _Obstructed

        site = arrive(chart.start())
        outcome = Outcome(self._objective, site.inner, True, "Converged.")
        if len(site.x):
            search = Search(chart, self._max_steps, after_step, self._steps)
            try:
                verdict = converge(search, newton_first(descend))
            except _Obstructed:
                return None
            site = arrive(search.point)
            outcome = Outcome.of(self._objective, site.inner, search, verdict)
            if verdict.message == STALLED or (
                verdict.ok and self._is_sloped(chart, search, verdict)
            ):
                outcome.ok, outcome.verdict = False, _CORNERED
        outcome.chart = chart
        outcome.active = self._constraints.names(chart.active(site))
        return outcome
