"""Nonlinear least squares, by SciPy's trust-region reflective driver."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pullback import _core, _forks, tree
from pullback._core import Array
from pullback._derivatives import grad
from pullback._errors import ShapeError, located
from pullback._jacobians import jacfwd, jacrev
from pullback._jit import unwatched
from pullback._typing import Tree
from pullback.optim._arguments import check_call, explaining_misfits
from pullback.optim._bounds import as_real
from pullback.optim._covariance import of_residuals
from pullback.optim._fit import Fit, announced
from pullback.optim._objective import (
    NOT_FINITE,
    Compiled,
    Failure,
    Function,
    Objective,
    Point,
    along,
    guarded,
)
from pullback.optim._progress import Progress, reporting
from pullback.optim._search import Search, Stop
from pullback.optim._unknowns import Matrix, Unknowns, Vector, length
from pullback.optim._verdict import Verdict, converge

# Residuals within this many powers of two of 1 stay as they are. The driver takes sixth powers.
_UNSCALED_RANGE = 100


def _cost(residuals: Vector) -> float:
    return float(0.5 * np.dot(residuals, residuals))


def _hessian_products(f: Function) -> Function:
    def cost(whole: Array, unit: Array) -> Array:
        residuals = _core.astype(f(whole), np.float64) / unit
        return residuals @ residuals / 2

    return along(grad(cost))


class _Squares(Objective):
    """Half the sum of the squares of `f`, in a unit that keeps that in range."""

    def __init__(self, f: Callable[[Array], Array], unknowns: Unknowns) -> None:
        super().__init__(f, unknowns)
        traced = unwatched(f)
        self._f = Compiled(f, traced, lambda f: f)
        (first,) = self._f(unknowns.whole(unknowns.start))
        self._count, self.evaluations = len(first), 1
        if self._count == 0:
            raise located(ShapeError, f"{unknowns.caller}: `f` returned no residuals.")
        self.note_dtype(first.dtype)
        modes = (jacfwd, jacrev) if self._count >= len(unknowns.free) else (jacrev,)
        self._jacobian = Compiled(f, traced, *modes)
        self._second_order = Compiled(f, traced, _hessian_products)
        self._last = unknowns.start, first.astype(float)
        self.unit = _unit_for(np.abs(self._last[1]).max())

    def residuals(self, x: Vector) -> Vector:
        """The last are kept, because the driver asks for them before the rest of a point."""
        if not np.array_equal(x, self._last[0]):
            (residuals,) = self._f(self.unknowns.whole(x))
            self.evaluations += 1
            if len(residuals) != self._count:
                message = f"{self.unknowns.caller}: `f` returned {self._count} residuals and then"
                raise located(ShapeError, f"{message} {len(residuals)}. Mask them with `where`.")
            self._last = x, residuals.astype(float)
        return self._last[1] / self.unit

    def evaluate(self, x: Vector) -> Point:
        residuals = self.residuals(x)
        (jacobian,) = self._jacobian(self.unknowns.whole(x))
        jacobian = jacobian[:, self.unknowns.free].astype(float) / self.unit
        return Point(x, _cost(residuals), residuals @ jacobian, x, residuals, jacobian)

    def second_order(self, whole: Vector, directions: Matrix) -> Matrix:
        return self._second_order(whole, directions, np.array(self.unit))[0]

    def rescaled(self, point: Point) -> Point:
        # Beside an exact fit, the gradient and the cost of doubling an element must stay in range.
        slopes = np.abs(point.jacobian).max(axis=0)
        least = max(slopes.max() * 2.0**-900, np.max(slopes * 2.0**-300 * np.abs(point.x)))
        ratio = _unit_for(max(np.abs(point.residuals).max(), least)) if point.residuals.any() else 1
        if ratio == 1 or self.unit * ratio < np.finfo(float).tiny:
            return point
        self.unit *= ratio
        residuals, jacobian = point.residuals / ratio, point.jacobian / ratio
        return dataclasses.replace(
            point,
            value=_cost(residuals),
            gradient=residuals @ jacobian,
            residuals=residuals,
            jacobian=jacobian,
        )

    def scale_hint(self, point: Point) -> Vector:
        return 1 / np.hypot.reduce(point.jacobian, axis=0, initial=0)


def _unit_for(size: float) -> float:
    """A power of two to divide residuals of this size by, so that their cost stays in range."""
    exponent = int(np.frexp(size)[1]) - 1
    return 2.0**exponent if abs(exponent) > _UNSCALED_RANGE else 1.0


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

    def __init__(self, search: Search, objective: _Squares) -> None:
        self._search, self._objective, self._unknowns = search, objective, search.unknowns
        self._is_first, self._first_value = True, 0.0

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
        unit, self._is_first, self._first_value = length(point.residuals), True, point.value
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
        vanished = best.value < 2.0**-_UNSCALED_RANGE * self._first_value
        if search.exhausted or vanished or not best.gradient.any() or not np.isfinite(x).all():
            raise Stop
        if np.array_equal(x, best.x):
            return best.residuals
        with search.noting_failure(x):
            residuals = guarded(self._objective.residuals, x)
            if not np.isfinite(residuals).all():
                raise Failure(NOT_FINITE)
            if _cost(residuals) < best.value:
                # The driver takes any step that descends, and cannot go back if its Jacobian fails.
                search.step_to(self._objective.at(x))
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


def search_squares(
    residuals: Callable[[Array], Array], unknowns: Unknowns, max_steps: int, progress: Progress
) -> tuple[Search, Verdict, int]:
    """The finished search, how it ended, and how often it evaluated the residuals."""
    with reporting(unknowns.caller, progress) as report, np.errstate(all="ignore"):
        objective = _Squares(residuals, unknowns)
        search = Search(objective, max_steps, report)
        verdict = converge(search, lambda search, _: _Descent(search, objective).run())
    return search, verdict, objective.evaluations


@explaining_misfits
def least_squares(
    f: Callable[..., Tree],
    params: Tree,
    *,
    args: Sequence[Any] = (),
    bounds: Tree = None,
    max_steps: int = 2000,
    progress: Progress = None,
) -> Fit:
    """Finds a local minimum of the sum of the squares of `f(params, *args)`.

    The arguments, the errors, the warning and the step back from a failed trial point are those of
    `minimize`, except that `f` returns the residuals: an array, or a tree of them. A complex one
    counts as its two parts. The Jacobian is dense.
    """
    check_call("least_squares", f, args, max_steps)
    unknowns = Unknowns("least_squares", params, bounds)

    def residuals(whole: Array) -> Array:
        parts = tree.leaves(f(unknowns.unravel(whole), *args))
        return tree.ravel([as_real(_core.asarray(x)) for x in parts])[0]

    search, verdict, _ = search_squares(residuals, unknowns, max_steps, progress)
    with np.errstate(all="ignore"):
        covariance = of_residuals(search.point, unknowns.epsilon, verdict.survey.is_definite)
        fit = Fit(search, verdict, covariance)
    return announced("least_squares", fit)
