"""SciPy's L-BFGS-B, as the driver of a search."""

import contextlib
from collections.abc import Iterator

import numpy as np

from pullback import _forks
from pullback.optim._hessian import Hessian
from pullback.optim._one_thread import one_blas_thread
from pullback.optim._search import Search, Stop
from pullback.optim._unknowns import Mask, Vector, length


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


def descend(search: Search, hessian: Hessian | None) -> None:
    """Runs the driver in a scale in which neither the parameters nor the objective have units."""
    point, unknowns = search.point, search.unknowns
    movable = ~unknowns.blocked(point.x, -point.gradient) & (point.gradient != 0)
    if search.exhausted or not movable.any():
        return
    search.forget_noise()
    is_fresh, sizes = hessian is None, unknowns.sizes(point.x)
    hessian = hessian or Hessian(
        search.objective, point, search.scale, search.objective.is_dense, only_scales=True
    )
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
