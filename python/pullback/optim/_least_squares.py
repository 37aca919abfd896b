"""Nonlinear least squares, by SciPy's trust-region reflective driver."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pullback import tree
from pullback._core import Array
from pullback._errors import ShapeError, located
from pullback._jacobians import jacfwd, jacrev
from pullback._typing import Tree
from pullback.optim._curvature import Curvature
from pullback.optim._fit import Fit
from pullback.optim._search import Compiled, Progress, Report, Search, Stop, check_call, reporting
from pullback.optim._unknowns import Matrix, Unknowns, Vector


def _cost(residuals: Vector) -> float:
    return float(0.5 * np.dot(residuals, residuals))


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
        self.begin("least_squares", _cost(self.residuals), self.residuals @ self.jacobian)
        self._rank_tolerance = unknowns.epsilon ** (2 / 3)

    def descend(self) -> None:
        """Runs the driver from the best point until it stalls."""
        # Powers of two change no digit. They make the driver's test of a step's length relative.
        scale = np.exp2(np.round(np.log2(self.unknowns.sizes(self.x))))
        self._drive(scale, np.zeros_like(scale))

    def descend_boldly(self) -> None:
        """The same with a wide first step. The driver's is as long as its start, which may be 0."""
        slopes = np.linalg.norm(self.jacobian, axis=0)
        reach = np.linalg.norm(self.residuals) / np.where(slopes > 0, slopes, np.inf)
        scale = np.maximum(reach, self.unknowns.sizes(self.x))
        self._drive(scale, self.x - scale)

    def _drive(self, scale: Vector, origin: Vector) -> None:
        from scipy.optimize import least_squares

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

    def is_stationary(self) -> bool:
        """Whether a Gauss-Newton step would be negligible."""
        movable = self.movable()
        if not movable.any():
            return True
        curvature = Curvature.of_jacobian(self.jacobian[:, movable], self._rank_tolerance)
        return self.is_negligible(curvature.newton_step(self.gradient[movable]))

    def covariance(self) -> Matrix:
        """The residuals' variance times (J^T J)^-1."""
        curvature = Curvature.of_jacobian(self.jacobian, self._rank_tolerance)
        freedom = len(self.residuals) - curvature.rank
        if freedom == 0:
            return np.full((len(self.x),) * 2, np.inf)
        return curvature.inverse(2 * self.value / freedom)

    def _residuals_at(self, x: Vector) -> list[Any]:
        (residuals,) = self._f(self.unknowns.whole(x))
        if residuals.shape != self.residuals.shape:
            message = f"least_squares: `f` returned {len(self.residuals)} residuals and then"
            raise located(ShapeError, f"{message} {len(residuals)}. Mask them with `where`.")
        return [residuals, _cost(residuals)]

    def _jacobian_at(self, x: Vector) -> list[Any]:
        return [self._derivative(self.unknowns.whole(x))[0][:, self.unknowns.free]]

    def _trial(self, x: Vector) -> Vector:
        """The residuals, or NaN, from which the driver steps back."""
        if self.exhausted or not self.gradient.any() or not np.isfinite(x).all():
            raise Stop
        if np.array_equal(x, self.x):
            return self.residuals.copy()
        failed = np.full_like(self.residuals, np.nan)
        if (trial := self.attempt(self._residuals_at, x)) is None:
            return failed
        residuals, cost = trial
        if cost < self.value:
            # The driver takes any step that descends, and cannot go back if its Jacobian fails.
            if (slopes := self.attempt(self._jacobian_at, x)) is None:
                return failed
            self.x, self.value, self.residuals, self.jacobian = x, cost, residuals, slopes[0]
            self.gradient = residuals @ self.jacobian
            self.count_step()
        return residuals.copy()

    def _slopes(self, x: Vector) -> Matrix:
        if np.array_equal(x, self.x):
            return self.jacobian
        # The driver has moved its start off a bound, or rounding has.
        if (slopes := self.attempt(self._jacobian_at, x)) is None:
            raise Stop
        return slopes[0]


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
        while True:
            before = search.value
            search.descend()
            if not search.is_stationary():
                search.descend_boldly()
            if (stationary := search.is_stationary()) or search.value == before:
                return Fit(search, search.verdict(stationary), search.covariance())
