"""Nonlinear least squares, by SciPy's trust-region reflective driver."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _forks, tree
from pullback._core import Array
from pullback._errors import ShapeError, located
from pullback._jacobians import jacfwd, jacrev
from pullback._typing import Tree
from pullback.optim._arguments import check_call, explaining_misfits
from pullback.optim._curvature import Covariance, Curvature
from pullback.optim._fit import Fit
from pullback.optim._progress import Progress, Report, reporting
from pullback.optim._search import Compiled, Search, Stop
from pullback.optim._unknowns import Matrix, Unknowns, Vector

# Residuals within this many powers of two of 1 stay as they are. The driver takes sixth powers.
_UNSCALED_RANGE = 100


def _cost(residuals: Vector) -> float:
    return float(0.5 * np.dot(residuals, residuals))


def _unit_of(residuals: Vector, jacobian: Matrix) -> float:
    """A power of two to divide both by, so that the cost and its gradient stay in range."""
    size = max(np.abs(residuals).max(), np.abs(jacobian).max() * 2.0**-900)
    exponent = int(np.frexp(size)[1]) - 1
    return 2.0**exponent if abs(exponent) > _UNSCALED_RANGE else 1.0


class _TrustRegionSearch(Search):
    def __init__(
        self, f: Callable[[Array], Array], unknowns: Unknowns, max_steps: int, report: Report
    ) -> None:
        super().__init__(unknowns, max_steps, report)
        self._f = Compiled(f)
        (self.residuals,) = self._f(unknowns.whole(unknowns.start))
        if len(self.residuals) == 0:
            raise located(ShapeError, "least_squares: `f` returned no residuals.")
        tall = len(self.residuals) >= len(unknowns.free)
        self._derivative = Compiled(jacfwd(f), jacrev(f)) if tall else Compiled(jacrev(f))
        (self.jacobian,) = self._jacobian_at(unknowns.start)
        self.unit = _unit_of(self.residuals, self.jacobian)
        self._take(unknowns.start, self.residuals / self.unit, self.jacobian / self.unit)
        self.begin("least_squares", self.value, self.gradient)
        self._rank_tolerance = unknowns.epsilon ** (2 / 3)

    def value_at(self, x: Vector) -> list[Any]:
        (residuals,) = self._f(self.unknowns.whole(x))
        if residuals.shape != self.residuals.shape:
            message = f"least_squares: `f` returned {len(self.residuals)} residuals and then"
            raise located(ShapeError, f"{message} {len(residuals)}. Mask them with `where`.")
        residuals /= self.unit
        return [_cost(residuals), residuals]

    def gradient_at(self, x: Vector) -> list[Any]:
        return [self.value_at(x)[1] @ self._jacobian_at(x)[0]]

    def move_to(self, x: Vector) -> None:
        self._take(x, self.value_at(x)[1], self._jacobian_at(x)[0])

    def descend(self) -> bool:
        while True:
            before = self.steps
            self._descend_nearby()
            if not self._is_stationary():
                self._descend_boldly()
            stationary = self._is_stationary() and not self._take_fine_step()
            if stationary or self.steps == before:
                return stationary

    def doubtful_directions(self, part: NDArray[np.bool_]) -> Matrix:
        return self._curvature(part).flattest(self.unknowns.sizes(self.x)[part])

    def covariance(self) -> Covariance:
        """The residuals' variance times (J^T J)^-1."""
        curvature = self._curvature(slice(None))
        freedom = len(self.residuals) - curvature.rank
        if freedom == 0:
            return Covariance(curvature.scale, np.full((len(self.x),) * 2, np.inf))
        return curvature.inverse(2 * self.value / freedom)

    def _take(self, x: Vector, residuals: Vector, jacobian: Matrix) -> None:
        self.x, self.residuals, self.jacobian = x, residuals, jacobian
        self.value, self.gradient = _cost(residuals), residuals @ jacobian

    def _curvature(self, part: Any) -> Curvature:
        return Curvature.of_jacobian(self.jacobian[:, part], self._rank_tolerance)

    def _descend_nearby(self) -> None:
        """Runs the driver from the best point until it stalls."""
        sizes, own = self.unknowns.sizes(self.x), np.maximum(np.abs(self.x), self._reach())
        sizes = np.where((own > 0) & (own < sizes * 2.0**-_UNSCALED_RANGE), own, sizes)
        # Powers of two change no digit. They make the driver's test of a step's length relative.
        scale = np.exp2(np.round(np.log2(sizes)))
        self._drive(scale, np.zeros_like(scale))

    def _descend_boldly(self) -> None:
        """The same with a wide first step. The driver's is as long as its start, which may be 0."""
        scale = np.maximum(self._reach(), self.unknowns.sizes(self.x))
        self._drive(scale, self.x - scale)

    def _reach(self) -> Vector:
        """How far each element would have to move to account for the residuals."""
        slopes = np.hypot.reduce(self.jacobian, axis=0, initial=0)
        return np.linalg.norm(self.residuals) / np.where(slopes > 0, slopes, np.inf)

    def _take_fine_step(self) -> bool:
        """A step that is negligible beside the start still counts if it gains all that it should.

        The solution is then far smaller than the start. At a degenerate minimum, where such steps
        would never end, one gains 15/16 or less.
        """
        movable, x = self.movable(), self.x.copy()
        if not movable.any() or self.exhausted:
            return False
        x[movable] += self._curvature(movable).newton_step(self.gradient[movable])
        gain = self.gradient @ (self.x - x) / 2
        if not gain > self.unknowns.epsilon**0.4 * self.value:
            return False
        x = np.clip(x, self.unknowns.lower, self.unknowns.upper)
        trial, before = self.attempt(self.value_at, x), self.steps
        if trial is not None and trial[0] < self.value - 0.99 * gain:
            self._trial(x)
            self._renew_unit()
        return self.steps > before

    def _drive(self, scale: Vector, origin: Vector) -> None:
        least_squares = _forks.imported("scipy.optimize").least_squares

        lower, upper = self.unknowns.lower, self.unknowns.upper
        start, low, high = ((x - origin) / scale for x in (self.x, lower, upper))
        if not np.all(low < high):
            return
        point = lambda z: np.clip(origin + z * scale, lower, upper)
        with contextlib.suppress(Stop):
            least_squares(
                lambda z: self._trial(point(z)),
                start,
                lambda z: self._slopes(point(z)) * scale,
                bounds=(low, high),
                x_scale="jac",
                ftol=4 * self.unknowns.epsilon,
                xtol=4 * self.unknowns.epsilon,
                gtol=None,
                max_nfev=np.iinfo(np.int32).max,
            )
        self._renew_unit()

    def _renew_unit(self) -> None:
        ratio = _unit_of(self.residuals, self.jacobian)
        self._take(self.x, self.residuals / ratio, self.jacobian / ratio)
        self.multiply_unit(ratio)

    def _is_stationary(self) -> bool:
        """Whether a Gauss-Newton step would be negligible."""
        movable = self.movable()
        if not movable.any():
            return True
        return self.is_negligible(self._curvature(movable).newton_step(self.gradient[movable]))

    def _jacobian_at(self, x: Vector) -> list[Any]:
        return [self._derivative(self.unknowns.whole(x))[0][:, self.unknowns.free] / self.unit]

    def _trial(self, x: Vector) -> Vector:
        """The residuals, or NaN, from which the driver steps back."""
        if self.exhausted or not self.gradient.any() or not np.isfinite(x).all():
            raise Stop
        if np.array_equal(x, self.x):
            return self.residuals.copy()
        failed = np.full_like(self.residuals, np.nan)
        if (trial := self.attempt(self.value_at, x)) is None:
            return failed
        cost, residuals = trial
        if cost < self.value:
            # The driver takes any step that descends, and cannot go back if its Jacobian fails.
            if (slopes := self.attempt(self._jacobian_at, x)) is None:
                return failed
            self._take(x, residuals, slopes[0])
            self.count_step()
        return residuals.copy()

    def _slopes(self, x: Vector) -> Matrix:
        if np.array_equal(x, self.x):
            return self.jacobian
        # The driver has moved its start off a bound, or rounding has.
        if (slopes := self.attempt(self._jacobian_at, x)) is None:
            raise Stop
        return slopes[0]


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

    The arguments, the errors and the step back from a failed trial point are those of `minimize`,
    except that `f` returns the residuals: an array, or a tree of them. The Jacobian is dense.
    """
    check_call("least_squares", f, args, max_steps)
    unknowns = Unknowns("least_squares", params, bounds)

    def residuals(whole: Array) -> Array:
        return tree.ravel(f(unknowns.unravel(whole), *args))[0]

    with reporting("least_squares", progress) as report, np.errstate(all="ignore"):
        search = _TrustRegionSearch(residuals, unknowns, max_steps, report)
        return Fit(search, search.run(), search.covariance())
