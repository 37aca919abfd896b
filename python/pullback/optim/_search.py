"""What `minimize` and `least_squares` share: trial points, and the verdict."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _tree
from pullback._errors import (
    InvalidValueError,
    RootError,
    SolveError,
    TraceError,
    located,
)
from pullback._jit import jit
from pullback.optim._progress import Report
from pullback.optim._unknowns import Matrix, Unknowns, Vector

# What a trial point may raise by being a bad point. Any other error is the program's.
_FAILURES = (np.linalg.LinAlgError, SolveError, RootError, FloatingPointError, OverflowError)


class Stop(Exception):
    """Leaves a driver from inside one of its callbacks."""


class Compiled:
    """Calls the first of some equivalent functions that works: compiled, or else eagerly."""

    def __init__(self, *functions: Callable[[Any], Any]) -> None:
        self._choices = [mode for f in functions for mode in (jit(f), f)]

    def __call__(self, x: Vector) -> list[Any]:
        while True:
            try:
                results = _tree.flatten(self._choices[0](x))[0]
                return [np.array(result, dtype=np.float64) for result in results]
            except TraceError:
                if len(self._choices) == 1:
                    raise
                del self._choices[0]


class Search(abc.ABC):
    """The best point so far, and how it was reached.

    Attributes:
        value, gradient: Of the objective at `x`, divided by `unit` squared.
    """

    x: Vector
    value: float
    gradient: Vector

    def __init__(self, unknowns: Unknowns, max_steps: int, report: Report) -> None:
        self.unknowns = unknowns
        self.steps, self.unit = 0, 1.0
        self._max_steps, self._report = max_steps, report
        self._failure: tuple[Vector, str] | None = None  # The nearest, and its cause.

    @abc.abstractmethod
    def value_at(self, x: Vector) -> list[Any]:
        """The value, and then anything that comes with it."""

    @abc.abstractmethod
    def gradient_at(self, x: Vector) -> list[Any]:
        """The gradient, alone in a list."""

    @abc.abstractmethod
    def move_to(self, x: Vector) -> None:
        """Makes `x` the best point."""

    @abc.abstractmethod
    def descend(self) -> bool:
        """Goes as far downhill as it can. Returns whether a Newton step would be negligible."""

    @abc.abstractmethod
    def doubtful_directions(self, part: NDArray[np.bool_]) -> Matrix:
        """Rows along which these elements, in units of their sizes, are likeliest to descend."""

    def run(self) -> tuple[bool, str]:
        """Descends until nothing nearby is lower. Returns `ok` and `message`."""
        while True:
            ok, message = self._verdict(self.descend())
            if not ok or (lower := self._lower_nearby()) is None:
                return ok, message
            if self.exhausted:
                return self._verdict(False)
            self.move_to(lower)
            self.count_step()

    def begin(self, caller: str, value: float, gradient: Vector) -> None:
        """Takes the objective at the start, from which there is no step back."""
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            part = "derivative" if np.isfinite(value) else "value"
            message = f"{caller}: the {part} of `f` is not finite at the start."
            raise located(InvalidValueError, f"{message} `debug_nans` finds the operation.")
        self.x, self.value, self.gradient = self.unknowns.start, value, gradient
        self._first_value, self._first_gradient = value, gradient

    def attempt(self, f: Callable[[Vector], list[Any]], x: Vector) -> list[Any] | None:
        """`f(x)`, or None if it fails or is not finite."""
        try:
            results = f(x)
        except _FAILURES as error:
            self._note_failure(x, str(error))
            return None
        if all(np.isfinite(result).all() for result in results):
            return results
        self._note_failure(x, "its value or its derivative is not finite.")
        return None

    def _note_failure(self, x: Vector, cause: str) -> None:
        if self._failure is None or self._distance(x) < self._distance(self._failure[0]):
            self._failure = x, cause

    def _distance(self, x: Vector) -> float:
        return float(np.max(np.abs(x - self.x) / self.unknowns.sizes(self.x)))

    @property
    def exhausted(self) -> bool:
        """Whether no step is left."""
        return self.steps >= self._max_steps

    @property
    def objective(self) -> float:
        """The value in the user's units."""
        return float(self.value * self.unit * self.unit)

    def multiply_unit(self, ratio: float) -> None:
        """For a search that has just divided its value by `ratio` squared."""
        self.unit *= ratio
        self._first_value = self._first_value / ratio / ratio
        self._first_gradient = self._first_gradient / ratio / ratio

    def count_step(self) -> None:
        """Reports the step that was just taken."""
        self.steps += 1
        self._report(self.steps, self.objective)

    def movable(self) -> NDArray[np.bool_]:
        """Which elements the gradient does not press against a bound, or all but against it."""
        unknowns, tolerance = self.unknowns, self.unknowns.epsilon**0.5
        room = np.where(self.gradient > 0, self.x - unknowns.lower, unknowns.upper - self.x)
        near = room <= tolerance * unknowns.sizes(self.x)
        gain = np.abs(self.gradient) * np.where(near, room, 0)
        return ~near | ((gain > tolerance * abs(self.value)) & (room > tolerance * np.abs(self.x)))

    def is_negligible(self, step: Vector) -> bool:
        """Whether this step of the movable elements would change the value or the point little."""
        movable, epsilon = self.movable(), self.unknowns.epsilon
        tolerance = epsilon**0.4  # 5e-7: the driver goes further, unless f is as noisy as a solve.
        gain = -self.gradient[movable] @ step / 2
        reach = np.maximum(tolerance * np.abs(self.x), epsilon * self.unknowns.sizes(self.x))
        return bool(gain <= tolerance * abs(self.value) or np.all(np.abs(step) <= reach[movable]))

    def _lower_nearby(self) -> Vector | None:
        """Derivatives cannot tell an inflection, as of x ** 3 at 0, from a minimum. Values can."""
        part = self.movable() | (self.gradient == 0)
        if not part.any():
            return None
        rows = self.doubtful_directions(part)
        directions = np.zeros((len(rows) + 1, len(self.x)))
        directions[:, part] = [*rows, rows.sum(axis=0)]
        for direction in np.concatenate([directions, -directions]):
            if direction.any() and (x := self._lower_along(direction)) is not None:
                return x
        return None

    def _lower_along(self, direction: Vector) -> Vector | None:
        """Steps grow until the value rises. A fall counts if the slope agrees, unlike noise."""
        unknowns = self.unknowns
        stride = direction / np.abs(direction).max() * unknowns.sizes(self.x)
        rounding = 16 * unknowns.epsilon * abs(self.value)
        least_fall = max(rounding, unknowns.epsilon * abs(self._first_value))
        for length in np.geomspace(unknowns.epsilon ** (1 / 3), 0.25, 6):
            x = np.clip(self.x + length * stride, unknowns.lower, unknowns.upper)
            trial = self.attempt(self.value_at, x)
            if trial is None or trial[0] > self.value + rounding:
                return None
            if trial[0] < self.value - least_fall:
                slopes = self.attempt(self.gradient_at, x)
                if slopes is not None and slopes[0] @ (x - self.x) < 0:
                    return x
        return None

    def _verdict(self, stationary: bool) -> tuple[bool, str]:
        """`ok` and `message`. A driver's own would take a blocked step for convergence."""
        if stationary:
            return True, "Converged."
        if self.exhausted:
            return False, f"Not converged after {self.steps} steps. Raise `max_steps`, or go on."
        sizes, epsilon = self.unknowns.sizes(self.x), self.unknowns.epsilon
        if self._failure is not None and self._distance(self._failure[0]) <= epsilon**0.25:
            return False, f"Stopped where `f` fails just downhill: {self._failure[1]} Set `bounds`."
        # The quadratic model does not describe a degenerate minimum, or a noisy one.
        slope = np.abs(self.gradient * sizes)[self.movable()].max(initial=0)
        first_slope = np.abs(self._first_gradient * self.unknowns.sizes(self.unknowns.start)).max()
        if slope <= epsilon**0.33 * max(first_slope, abs(self.value)):
            return True, "Converged, as far as the accuracy of `f` allows."
        return False, (
            "Stopped where the gradient is not zero but no step descends: "
            "`f` is kinked, noisy or unbounded, or a custom derivative is wrong."
        )
