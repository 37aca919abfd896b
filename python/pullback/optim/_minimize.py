"""Minimisation by SciPy's L-BFGS-B, checked and finished by Newton's method."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pullback import _forks
from pullback._core import Array
from pullback._derivatives import grad, value_and_grad
from pullback._jit import unwatched
from pullback._typing import Tree
from pullback.optim._arguments import check_call, explaining_misfits
from pullback.optim._covariance import Covariance, inverse_hessian
from pullback.optim._fit import Fit, announced
from pullback.optim._hessian import Hessian
from pullback.optim._objective import Compiled, Objective, Point, along
from pullback.optim._one_thread import one_blas_thread
from pullback.optim._progress import Progress, reporting
from pullback.optim._search import Search, Stop
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Mask, Matrix, Unknowns, Vector, length
from pullback.optim._verdict import converge, model_at

# A Hessian costs about a gradient for each parameter. Up to here that is no more than the search.
_DENSE_LIMIT = 200


class _Scalar(Objective):
    errors_need_hessian = True

    def __init__(self, f: Callable[[Array], Array], unknowns: Unknowns) -> None:
        super().__init__(f, unknowns)
        traced = unwatched(f)
        self._first_order = Compiled(f, traced, value_and_grad)
        self._second_order = Compiled(f, traced, lambda f: along(grad(f)))
        self.is_dense = len(unknowns.start) <= _DENSE_LIMIT

    def evaluate(self, x: Vector) -> Point:
        value, gradient = self._first_order(self.unknowns.whole(x))
        self.note_dtype(value.dtype)
        return Point(x, float(value), gradient[self.unknowns.free], x)

    def second_order(self, whole: Vector, directions: Matrix) -> Matrix:
        return self._second_order(whole, directions)[0]


class _Descent:
    """One run of L-BFGS-B in z = (x - origin) / scale, with a first step of length 1.

    The driver sees the change in value since the origin, so that no offset reaches it.
    """

    def __init__(self, search: Search, scale: Vector, movable: Mask) -> None:
        self._search, self._scale, self._unknowns = search, scale, search.unknowns
        self._origin = search.point.x
        self._lower = (self._unknowns.lower - self._origin) / scale
        self._upper = (self._unknowns.upper - self._origin) / scale
        self._unit = length((search.point.gradient * scale)[movable])
        # A new Hessian renews the scale, and pays when the steps have cost a few times as much.
        self._last_step = search.steps + min(40 + 4 * len(scale), 400)
        self._iterate = search.point
        self._fall = self._fall_to_iterate = 0.0
        self._limit = contextlib.ExitStack()

    def run(self) -> None:
        """Until Newton's method would do better."""
        driver = _forks.imported("scipy.optimize")
        if self._search.exhausted or not 0 < self._unit < np.inf:
            return
        # The driver's own tests are absolute, so `_after_step` replaces them.
        options = {"ftol": 0, "gtol": 0, "maxcor": 30, "maxls": 30}
        with contextlib.suppress(Stop), self._limit:
            self._limit.enter_context(one_blas_thread())
            driver.minimize(
                self._trial,
                np.zeros_like(self._origin),
                jac=True,
                method="L-BFGS-B",
                bounds=driver.Bounds(self._lower, self._upper),
                callback=self._after_step,
                options=options | {"maxiter": 2**31 - 1, "maxfun": 2**31 - 1},
            )
        if self._search.point is not self._iterate:
            self._search.step_to(self._search.point)

    @contextlib.contextmanager
    def _outside_driver(self) -> Iterator[None]:
        """The user's code has the threads that the user gave it."""
        self._limit.close()
        yield
        self._limit.enter_context(one_blas_thread())

    def _trial(self, z: Vector) -> tuple[float, Vector]:
        search, lower, upper = self._search, self._unknowns.lower, self._unknowns.upper
        x = self._origin + z * self._scale
        x = np.where(z <= self._lower, lower, np.where(z >= self._upper, upper, x))
        if not np.isfinite(x).all():
            raise Stop
        step = x - self._iterate.x
        promise = abs(float(self._iterate.gradient @ step))
        with self._outside_driver():
            point = search.trial(x)
        change = np.inf if point is None else search.change(search.point, point)
        if point is not None and change < 0:
            search.point, self._fall, change = point, self._fall - change, 0.0
        elif z.any() and promise < self._unknowns.epsilon**0.5 * self._fall:
            raise Stop  # What is left to gain is lost in the noise.
        if point is None or change > 1e6 * promise:
            # The line search can read neither NaN nor a huge penalty. It gets a parabola that
            # turns at a quarter of the step.
            slopes = self._iterate.gradient * self._scale
            step = step / self._scale
            value, slopes = (
                promise - self._fall_to_iterate,
                slopes + 4 * promise * step / (step @ step),
            )
        else:
            value, slopes = change - self._fall, point.gradient * self._scale
        return value / self._unit, slopes / self._unit

    def _after_step(self, _z: Vector) -> None:
        search, last_fall = self._search, self._fall - self._fall_to_iterate
        if search.point is self._iterate:
            raise Stop
        self._iterate, self._fall_to_iterate = search.point, self._fall
        with self._outside_driver():
            search.step_to(search.point)
        # Without a dense Hessian, a Newton step costs as much as the whole run.
        share = self._unknowns.epsilon ** (0.6 if search.objective.is_dense else 0.9)
        if last_fall <= share * self._fall or search.exhausted or search.steps >= self._last_step:
            raise Stop


def _descend(search: Search, hessian: Hessian | None) -> None:
    """Runs the driver in a scale in which neither the parameters nor the objective have units."""
    point, unknowns = search.point, search.unknowns
    movable = ~unknowns.blocked(point.x, -point.gradient) & (point.gradient != 0)
    if search.exhausted or not movable.any():
        return
    search.forget_noise()
    is_fresh, sizes = hessian is None, unknowns.sizes(point.x)
    hessian = hessian or Hessian(search.objective, point, search.scale, search.objective.is_dense)
    search.scale, scale = np.where(hessian.is_live, hessian.scale, np.nan), hessian.scale
    slopes, is_sized = np.abs(point.gradient) * movable, point.x != 0
    if is_fresh:
        # An element that has next to no effect yet moves by its size, until the others give it one.
        is_idle = is_sized & (slopes * scale * scale > 1e6 * sizes)
        scale = np.where(is_idle, sizes / np.sqrt(np.max(slopes * sizes)), scale)
    # The first step is Newton's for the diagonal. Where the curvature happens to be slight that
    # would leave the basin, so an element's size limits it, unless the value would not notice.
    is_sized &= slopes * sizes > 1e6 * search.noise
    excess = np.max((slopes * scale * scale / sizes)[is_sized], initial=1)
    _Descent(search, scale * length(slopes * scale) / excess, movable).run()


def _covariance(search: Search) -> Covariance:
    with np.errstate(all="ignore"):
        return inverse_hessian(Survey(search, *model_at(search, is_dense=True)))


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
    """Finds a local minimum of `f(params, *args)`. If it finds none, it gives a FitWarning.

    The search steps back from a trial point at which a solve, a factorisation or `root` fails, or
    at which `f` or its derivative is not finite. Beyond 200 parameters it uses only products with
    the Hessian, and forms that when `stderr` or `covariance` is read.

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
        search = Search(_Scalar(objective, unknowns), max_steps, report)
        verdict = converge(search, _descend)
        is_dense = search.objective.is_dense
        covariance = inverse_hessian(verdict.survey) if is_dense else lambda: _covariance(search)
        fit = Fit(search, verdict, covariance)
    return announced("minimize", fit)
