"""SciPy's trust-region reflective method, as the driver of a search on a sum of squares."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from pullback import _forks
from pullback.optim._hessian import Hessian
from pullback.optim._objective import NOT_FINITE, Failure, Function, guarded
from pullback.optim._search import Search, Stop
from pullback.optim._squares import UNSCALED_RANGE, SumOfSquares, cost
from pullback.optim._unknowns import Matrix, Unknowns, Vector, length

# The driver crawls if some steps gain less than this share. Its model then lacks the curvature of
# residuals that stay large, which at the edge of a shape is all there is.
_CRAWL_GAIN = 0.01
# How many: at first, and once Newton's method has had its turn.
_FIRST_PATIENCE, _LATER_PATIENCE = 25, 3


@contextlib.contextmanager
def _ending_quietly() -> Iterator[Callable[[Function], Function]]:
    """Ends at Stop, or if the driver's own algebra breaks down, as its SVD can.

    It yields a wrapper for the driver's callbacks, whose errors are the user's and go on.
    """
    raised: list[ValueError] = []

    def ours(callback: Function) -> Function:
        def call(z: Vector) -> Any:
            try:
                return callback(z)
            except ValueError as error:
                raised.append(error)
                raise

        return call

    try:
        yield ours
    except (Stop, ValueError):  # LinAlgError is a ValueError.
        if raised:
            raised.clear()
            raise


class _Descent:
    """Runs of the driver from the best point."""

    def __init__(self, search: Search, objective: SumOfSquares, patience: int | None) -> None:
        self._search, self._objective, self._unknowns = search, objective, search.unknowns
        self._patience, self._is_first, self._values = patience, True, list[float]()

    def run(self) -> None:
        """Until Newton's method would do better."""
        search, steps = self._search, self._search.steps
        search.rescale()
        point = search.point
        # How far each element would have to move to account for the residuals.
        reach = length(point.residuals) * self._objective.scale_hint(point)
        reach = np.where((reach > 0) & (reach < np.inf), reach, self._unknowns.sizes(point.x))
        if np.max(np.abs(point.x) / reach) > self._unknowns.epsilon**0.25:
            # Powers of two change no digit. They make the driver's test of a step relative.
            scale = np.exp2(np.round(np.log2(np.where(point.x == 0, reach, np.abs(point.x)))))
            self._drive(scale, np.zeros_like(scale))
        if search.steps == steps:
            # The driver's first step is as long as its start, which may be next to nothing.
            scale = np.maximum(reach, np.abs(point.x))
            self._drive(scale, point.x - scale)

    def _drive(self, scale: Vector, origin: Vector) -> None:
        least_squares = _forks.imported("scipy.optimize").least_squares
        unknowns, point = self._unknowns, self._search.point
        start, low, high = ((x - origin) / scale for x in (point.x, unknowns.lower, unknowns.upper))
        if not (np.all(low < high) and point.gradient.any()):
            return
        at = lambda z: (
            point.x if np.array_equal(z, start) else unknowns.feasible(origin + z * scale)
        )
        unit, self._is_first, self._values = length(point.residuals), True, [point.value]
        with _ending_quietly() as ours:
            least_squares(
                ours(lambda z: self._trial(at(z)) / unit),
                start,
                ours(lambda z: self._slopes(at(z)) * scale / unit),
                bounds=(low, high),
                x_scale="jac",
                ftol=unknowns.epsilon**0.75,
                xtol=4 * unknowns.epsilon,
                gtol=None,
                max_nfev=np.iinfo(np.int32).max,
            )

    def _trial(self, x: Vector) -> Vector:
        """The residuals, or NaN, from which the driver steps back."""
        search, best = self._search, self._search.point
        is_first, self._is_first = self._is_first, False
        vanished = best.value < 2.0**-UNSCALED_RANGE * self._values[0]
        if search.exhausted or vanished or not best.gradient.any() or not np.isfinite(x).all():
            raise Stop
        earlier = self._values[: -self._patience] if self._patience else []
        if earlier and best.value > (1 - _CRAWL_GAIN) * earlier[-1]:
            raise Stop
        if np.array_equal(x, best.x):
            return best.residuals
        with search.noting_failure(x):
            residuals = guarded(self._objective.residuals, x)
            if not np.isfinite(residuals).all():
                raise Failure(NOT_FINITE)
            if cost(residuals) < best.value:
                # The driver takes any step that descends, and cannot go back if its Jacobian fails.
                search.step_to(self._objective.at(x))
                self._values.append(search.point.value)
            elif not is_first and self._promise(x) < self._unknowns.epsilon**0.5 * best.value:
                raise Stop  # What is left to gain is lost in the noise.
            return residuals
        if is_first:
            raise Stop  # The driver has moved its start off a bound, and cannot step back.
        return np.full_like(best.residuals, np.nan)

    def _promise(self, x: Vector) -> float:
        best = self._search.point
        return abs(float(best.gradient @ (x - best.x)))

    def _slopes(self, x: Vector) -> Matrix:
        if (point := self._search.trial(x)) is None:
            raise Stop
        return point.jacobian


def descend_squares(search: Search, hessian: Hessian | None) -> None:
    """Runs the driver, which takes its scale from the Jacobian."""
    assert isinstance(search.objective, SumOfSquares)
    patience = _FIRST_PATIENCE if hessian is None else _LATER_PATIENCE
    # Without a shape, slow progress is more often along a ridge, which the driver follows best.
    is_shaped = isinstance(search.unknowns, Unknowns) and search.unknowns.is_shaped.any()
    _Descent(search, search.objective, patience if is_shaped else None).run()
