"""Minimisation by SciPy's L-BFGS-B, checked and finished by Newton's method."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _forks
from pullback._core import Array
from pullback._derivatives import grad, value_and_grad
from pullback._errors import TraceError
from pullback._jacobians import jacfwd
from pullback._typing import Tree
from pullback.optim._arguments import check_call, explaining_misfits
from pullback.optim._curvature import Curvature
from pullback.optim._fit import Fit
from pullback.optim._one_thread import one_blas_thread
from pullback.optim._progress import Progress, Report, reporting
from pullback.optim._search import Compiled, Search, Stop
from pullback.optim._unknowns import Matrix, Unknowns, Vector

# A Hessian costs about a gradient for each parameter. Up to here that is no more than the search.
_HESSIAN_LIMIT = 200
# How often the Hessian's diagonal renews the scaling.
_STEPS_BETWEEN_HESSIANS = 200


class _Descent:
    """One run of L-BFGS-B in z = (x - origin) / scale, with a first step of length 1."""

    def __init__(self, search: "_QuasiNewtonSearch", scale: Vector, steps: float) -> None:
        self._search, self._scale, self._last_step = search, scale, search.steps + steps
        self._origin, self._unknowns = search.x, search.unknowns
        self._lower = (self._unknowns.lower - self._origin) / scale
        self._upper = (self._unknowns.upper - self._origin) / scale
        self._unit = np.hypot.reduce((search.gradient * scale)[search.movable()], initial=0)
        self._iterate = search.x, search.value, search.gradient

    def run(self) -> bool:
        """Returns whether it stalled before its steps ran out."""
        driver = _forks.imported("scipy.optimize")
        if self._search.exhausted or not 0 < self._unit < np.inf:
            return True
        # The driver's own tests are absolute, so `_after_step` replaces them.
        options = {"ftol": 0, "gtol": 0, "maxcor": 30, "maxls": 30}
        with contextlib.suppress(Stop), one_blas_thread():
            driver.minimize(
                self._trial,
                np.zeros_like(self._origin),
                jac=True,
                method="L-BFGS-B",
                bounds=driver.Bounds(self._lower, self._upper),
                callback=self._after_step,
                options=options | {"maxiter": 2**31 - 1, "maxfun": 2**31 - 1},
            )
        return self._search.steps < self._last_step

    def _trial(self, z: Vector) -> tuple[float, Vector]:
        lower, upper = self._unknowns.lower, self._unknowns.upper
        x = np.clip(self._origin + z * self._scale, lower, upper)
        x = np.where(z <= self._lower, lower, np.where(z >= self._upper, upper, x))
        if not np.isfinite(x).all():
            raise Stop
        value, gradient = self._search.evaluate(x) or self._barrier(x)
        return value / self._unit, gradient * self._scale / self._unit

    def _barrier(self, x: Vector) -> tuple[float, Vector]:
        """The line search cannot read NaN, so it gets a parabola that turns at a quarter step."""
        start, value, gradient = self._iterate
        step = x - start
        fall = abs(float(gradient @ step))
        return value + fall, gradient + 4 * fall * step / (step @ step)

    def _after_step(self, _z: Vector) -> None:
        search, epsilon = self._search, self._unknowns.epsilon
        (x, value, _), self._iterate = self._iterate, (search.x, search.value, search.gradient)
        search.count_step()
        level = value - search.value <= 4 * epsilon * abs(value)
        still = np.all(np.abs(search.x - x) <= epsilon * self._unknowns.sizes(x))
        if level or still or search.exhausted or search.steps >= self._last_step:
            raise Stop


class _QuasiNewtonSearch(Search):
    def __init__(
        self, f: Callable[[Array], Array], unknowns: Unknowns, max_steps: int, report: Report
    ) -> None:
        super().__init__(unknowns, max_steps, report)
        self._first_order, self._second_order = (
            Compiled(value_and_grad(f)),
            Compiled(jacfwd(grad(f))),
        )
        self._hessian: tuple[Vector, Matrix, float] | None = None
        self.uses_hessian = len(unknowns.start) <= _HESSIAN_LIMIT
        self.begin("minimize", *self.value_at(unknowns.start))

    def value_at(self, x: Vector) -> list[Any]:
        value, gradient = self._first_order(self.unknowns.whole(x))
        return [float(value), gradient[self.unknowns.free]]

    def gradient_at(self, x: Vector) -> list[Any]:
        return self.value_at(x)[1:]

    def move_to(self, x: Vector) -> None:
        self.x, (self.value, self.gradient) = x, self.value_at(x)

    def descend(self) -> bool:
        if not self.uses_hessian:
            _Descent(self, np.ones_like(self.x), np.inf).run()
            return not self.gradient[self.movable()].any()
        stalled = _Descent(self, np.ones_like(self.x), _STEPS_BETWEEN_HESSIANS).run()
        before = np.inf
        while not (stalled and self._is_stationary()) and self.value < before:
            before, scale = self.value, self.curvature().scale
            length = np.hypot.reduce((self.gradient * scale)[self.movable()])
            stalled = _Descent(self, scale * length, _STEPS_BETWEEN_HESSIANS).run()
        self._polish()
        return self._is_stationary()

    def doubtful_directions(self, part: NDArray[np.bool_]) -> Matrix:
        sizes = self.unknowns.sizes(self.x)[part]
        if self.uses_hessian:
            return self.curvature(part).flattest(sizes)
        return np.array([(self.x - self.unknowns.start)[part] / sizes, np.ones_like(sizes)])

    def evaluate(self, x: Vector) -> list[Any] | None:
        """The value and the gradient, or None if they fail. Keeps the point if it is the best."""
        if np.array_equal(x, self.x):
            return [self.value, self.gradient]
        trial = self.attempt(self.value_at, x)
        if trial is not None and trial[0] < self.value:
            self.x, (self.value, self.gradient) = x, trial
        return trial

    def curvature(self, part: Any = slice(None)) -> Curvature:
        """Of some elements, at the best point. It is flat if no Hessian can be had."""
        if self._hessian is None or self._hessian[0] is not self.x:
            self._hessian = self.x, *self._hessian_and_tolerance()
        _, hessian, tolerance = self._hessian
        return Curvature.of_hessian(hessian[part][:, part], tolerance)

    def _is_stationary(self) -> bool:
        """Whether a Newton step would be negligible."""
        movable = self.movable()
        return self.is_negligible(self.curvature(movable).newton_step(self.gradient[movable], True))

    def _polish(self) -> None:
        """Newton steps, judged by the gradient: near a minimum the value hardly changes."""
        for _ in range(3):
            movable = self.movable()
            curvature, x = self.curvature(movable), self.x.copy()
            x[movable] += curvature.newton_step(self.gradient[movable])
            x = np.clip(x, self.unknowns.lower, self.unknowns.upper)
            settled = np.all(np.abs(x - self.x) <= self.unknowns.epsilon**0.8 * np.abs(x))
            if settled or self.exhausted or not (trial := self.attempt(self.value_at, x)):
                return
            value, gradient = trial
            old, new = (
                np.hypot.reduce(g[movable] * curvature.scale) for g in (self.gradient, gradient)
            )
            if new >= old / 2 or value > self.value + self.unknowns.epsilon**0.5 * abs(self.value):
                return
            self.x, self.value, self.gradient = x, value, gradient
            self.count_step()

    def _hessian_and_tolerance(self) -> tuple[Matrix, float]:
        unknowns = self.unknowns

        def exact(x: Vector) -> list[Any]:
            return [self._second_order(unknowns.whole(x))[0][unknowns.free][:, unknowns.free]]

        failure = self._failure
        try:
            with contextlib.suppress(TraceError):  # A callback has no second derivative.
                if found := self.attempt(exact, self.x):
                    return found[0], unknowns.epsilon ** (2 / 3)
            found = self.attempt(self._differenced, self.x)
            return found[0] if found else np.zeros((len(self.x),) * 2), unknowns.epsilon**0.4
        finally:
            self._failure = failure

    def _differenced(self, x: Vector) -> list[Any]:
        unknowns, rows = self.unknowns, []
        for i, step in enumerate(unknowns.epsilon ** (1 / 3) * unknowns.sizes(x)):
            low, high = x.copy(), x.copy()
            low[i], high[i] = (
                max(x[i] - step, unknowns.lower[i]),
                min(x[i] + step, unknowns.upper[i]),
            )
            change = self.value_at(high)[1] - self.value_at(low)[1]
            rows.append(change / (high[i] - low[i]))
        return [np.array(rows)]


def _fit(search: _QuasiNewtonSearch) -> Fit:
    ok, message = search.run()
    if not search.uses_hessian:
        return Fit(search, (ok, message), lambda: search.curvature().inverse())
    lowest = search.curvature(search.movable()).values.min(initial=0)
    if ok and lowest < -(search.unknowns.epsilon**0.25):
        ok, message = False, "Stopped at a saddle point, a maximum or a singularity of `f`."
    return Fit(search, (ok, message), search.curvature().inverse())


@explaining_misfits
def minimize(
    f: Callable[..., Any],
    params: Tree,
    *,
    args: Sequence[Any] = (),
    bounds: Tree = None,
    max_steps: int = 2000,
    progress: Progress = None,
) -> Fit:
    """Finds a local minimum of `f(params, *args)`. Check the result's `ok`.

    The search steps back from a trial point at which a solve, a factorisation or `root` fails, or
    at which `f` or its derivative is not finite. Beyond 200 parameters no Hessian is formed until
    `stderr` or `covariance` is read.

    Args:
        f: Returns a scalar. It is compiled if it can be traced, and otherwise runs eagerly.
        params: The start: a tree of arrays and numbers. Integers become float64.
        args: Further arguments of `f`, which it gets as they are.
        bounds: A pair (lower, upper) of trees like `params`, or for a dict, a dict of such pairs.
            One number serves a whole subtree, and None or a missing key is no bound. Equal bounds
            fix a parameter. A list of tuples is a pair for each entry, as in SciPy.
        max_steps: The search ends after this many.
        progress: Whether to show a bar. None shows one on a terminal, after two seconds. A
            function is called instead, with the step count and the value.

    Raises:
        ValueError: `bounds` does not fit `params`, the start is outside them, or `f` is not finite
            there. A solve or a factorisation that fails at the start raises its own error.
        TraceError: `f` cannot be differentiated.
    """
    check_call("minimize", f, args, max_steps)
    unknowns = Unknowns("minimize", params, bounds)

    def objective(whole: Array) -> Array:
        return f(unknowns.unravel(whole), *args)

    with reporting("minimize", progress) as report, np.errstate(all="ignore"):
        return _fit(_QuasiNewtonSearch(objective, unknowns, max_steps, report))
