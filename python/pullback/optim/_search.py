"""The state of a search: its best point, its steps, and which differences in value are real.

Nothing here is absolute. Values are compared with the objective's own noise, or with a reference
that has the objective's units.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from pullback.optim._objective import Failure, Objective, Point
from pullback.optim._progress import Report
from pullback.optim._unknowns import Vector, generic


class Stop(Exception):
    """Leaves a driver from inside one of its callbacks."""


class Search:
    """The best point so far, and how it was reached.

    Attributes:
        first_step: How many of the `steps` earlier searches of the same fit had taken.
        noise: A difference in value that rounding can explain.
        reference: The size of the objective's variations, as far as that is known.
        rounding: What rounding the parameters can add to the value.
        scale: The last Hessian's, from which the next one starts.
    """

    def __init__(
        self, objective: Objective, max_steps: int, report: Report, steps: int = 0
    ) -> None:
        self.objective, self.unknowns = objective, objective.unknowns
        self.point = objective.start()
        self.steps = self.first_step = steps
        self.reference, self.rounding = 0.0, 0.0
        self.scale: Vector | None = None
        self._max_steps, self._report = max_steps, report
        self._first_value, self._more_noise = self.point.value, 0.0
        self._has_moved = False
        self._failure: tuple[Vector, str] | None = None  # The nearest, and its cause.

    @property
    def exhausted(self) -> bool:
        """Whether no step is left."""
        return self.steps >= self._max_steps

    @property
    def value(self) -> float:
        """The best value, in the user's units."""
        return float(self.point.value * self.objective.unit * self.objective.unit)

    @property
    def fall(self) -> float:
        """How far the value has fallen since the start."""
        return max(self._first_value - self.point.value, 0.0)

    @property
    def noise(self) -> float:
        """See the class."""
        rounding = 8 * self.objective.epsilon * abs(self.point.value)
        return max(rounding, self._more_noise, float(np.finfo(float).tiny))

    @property
    def is_noisy(self) -> bool:
        """Whether the value is known to be far less accurate than its rounding."""
        level = max(abs(self.point.value), self.reference)
        return self.noise > self.objective.epsilon**0.75 * level

    @property
    def negligible(self) -> float:
        """A change that means nothing. 5e-7 of the reference is about the error of a solve."""
        return float(self.unknowns.epsilon**0.4 * self.reference)

    @property
    def tolerance(self) -> float:
        """A gain that may be left, if no step can get it."""
        return max(self.noise, self.rounding, self.negligible)

    @property
    def slack(self) -> float:
        """How far the values may disagree with the derivatives, as those of a solve do."""
        return float(max(self.tolerance, self.unknowns.epsilon**0.3 * self.reference))

    def calibrate(self, rounding: float, signal: float) -> None:
        """Sets the scales at a new point. `signal` is the cost of doubling the surest parameter."""
        # The value may be mostly an offset, the fall that of a far start, and the signal that of a
        # far origin. So each only limits the others. An exact fit has a value of 0.
        fall = self.fall
        level = max(abs(self.point.value), min(self.unknowns.epsilon**0.4 * signal, fall))
        self.reference = min(level, max(fall, signal))
        start, epsilon = self.unknowns.start, self.unknowns.epsilon
        self._has_moved = not np.allclose(self.point.x, start, rtol=epsilon**0.25, atol=0)
        self.rounding = self.capped(rounding)

    def capped(self, allowance: float) -> float:
        """No more than a small part of a real fall, whatever a spike or a far origin suggests."""
        return min(allowance, self.fall / 1e4) if self._has_moved else allowance

    def measure_noise(self) -> None:
        """At the best point, since cancellation makes a value noisier than it seems."""
        self._more_noise = max(self._more_noise, self.scatter_at(self.point))

    def scatter_at(self, point: Point) -> float:
        """The noise in the values a few roundings from `point`."""
        shift = 16 * self.unknowns.epsilon * point.x
        trials = (self.trial(point.x + shift * generic(len(shift), seed)) for seed in range(4))
        return max((_scatter(point, near) for near in trials if near is not None), default=0.0)

    def note_scatter(self, near: Point) -> None:
        """Takes for noise what the slopes do not explain of the value at a point close by."""
        self._more_noise = max(self._more_noise, _scatter(self.point, near))

    def trial(self, x: Vector) -> Point | None:
        """The objective at the nearest point within the bounds, or None if it fails there."""
        x = self.unknowns.feasible(x)
        if np.array_equal(x, self.point.x):
            return self.point
        with self.noting_failure(x):
            return self.objective.at(x)
        return None

    @contextlib.contextmanager
    def noting_failure(self, x: Vector) -> Iterator[None]:
        """Within it, a Failure is put down to `x`, and goes no further."""
        try:
            yield
        except Failure as failure:
            if self._failure is None or not self._distance(x) > self._distance(self._failure[0]):
                self._failure = x, str(failure)

    def change(self, start: Point, end: Point) -> float:
        """The change in value. Where noise hides it, as beside a large offset, slopes tell it."""
        seen, implied = end.value - start.value, _by_slopes(start, end)
        return implied if max(abs(seen), abs(implied)) <= self.noise else seen

    def step_to(self, point: Point) -> None:
        """Makes `point` the best, and reports the step."""
        self.point = point
        self.steps += 1
        self._report(self.steps, self.value)

    def rescale(self) -> bool:
        """Lets the objective choose its unit anew. Returns whether it took another."""
        before = self.objective.unit
        self.point = self.objective.rescaled(self.point)
        ratio = self.objective.unit / before
        self._first_value = self._first_value / ratio / ratio
        self._more_noise = self._more_noise / ratio / ratio
        return ratio != 1

    def look_inside(self) -> bool:
        """Whether a kink on a bound had reversed a slope. It is then taken from just inside."""
        here, blocked = self.point, self.unknowns.blocked
        near = self.trial(self.unknowns.just_inside(here.x))
        if near is not None:
            is_held, was_held = (blocked(here.x, -each.gradient) for each in (near, here))
            if (was_held & ~is_held & (near.gradient != 0)).any():
                self.point = here.with_slopes_of(near)
        return self.point is not here

    def forget_noise(self) -> None:
        """For a search that is about to leave the place where the noise was measured."""
        self._more_noise = 0.0

    def failure_nearby(self) -> str | None:
        """The cause of a failure right beside the best point."""
        if self._failure and self._distance(self._failure[0]) <= self.unknowns.epsilon**0.25:
            return self._failure[1]
        return None

    def _distance(self, x: Vector) -> float:
        return float(np.max(np.abs(x - self.point.x) / self.unknowns.sizes(self.point.x)))


def _by_slopes(start: Point, end: Point) -> float:
    return float((start.gradient + end.gradient) @ (end.x - start.x) / 2)


def _scatter(point: Point, near: Point) -> float:
    implied = _by_slopes(point, near)
    return 4 * (abs(near.value - point.value - implied) - abs(implied) / 1000)
