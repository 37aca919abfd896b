"""SciPy's robust losses. A residual r costs C^2 rho(r^2 / C^2) / 2, where C is `f_scale`.

That is half the square of r sqrt(rho(z) / z), so a search sees an ordinary sum of squares.
"""

from collections.abc import Callable

import numpy as np

from pullback import _core, _forks
from pullback._core import Array
from pullback._derivatives import grad, jvp
from pullback._errors import InvalidValueError, located
from pullback._options import choose, to_number
from pullback.optim._unknowns import Vector

# Below this the derivatives of rho(z) / z cancel, and six terms of its series are exact.
_SMALL = 1e-3


def _soft_l1(z: Array) -> Array:
    return 2 / (1 + _core.sqrt(1 + z))


def _huber(z: Array) -> Array:
    far = _core.where(z <= 1, 1.0, z)
    return (2 * _core.sqrt(far) - 1) / far


def _by_series(rho: Callable[[Array], Array], series: list[float]) -> Callable[[Array], Array]:
    def ratio(z: Array) -> Array:
        near, far = _core.where(z < _SMALL, z, 0.0), _core.where(z < _SMALL, 1.0, z)
        total = series[-1] * near
        for coefficient in series[-2::-1]:
            total = (total + coefficient) * near
        return _core.where(z < _SMALL, 1 + total, rho(far) / far)

    return ratio


# rho(z) / z
_RATIOS = {
    "linear": None,
    "soft_l1": _soft_l1,
    "huber": _huber,
    "cauchy": _by_series(_core.log1p, [-1 / 2, 1 / 3, -1 / 4, 1 / 5, -1 / 6]),
    "arctan": _by_series(_core.atan, [0, -1 / 3, 0, 1 / 5]),
}

# Of the losses whose pull fades, the least scale as a share of `bandwidth`. Down to it, intervals
# at 95% held the truth in about 90% of simulated regressions, and below it in ever fewer.
_NARROWEST = {"cauchy": 0.6, "arctan": 1.0}


def bandwidth(residuals: Vector, rank: int) -> float:
    """The least distance from 0 that holds enough residuals to tell their density there.

    Their share is Hall and Sheather's, as in quantile regression, but at most a half. A fit can put
    `rank` of them at 0, so those do not count.
    """
    sizes = np.sort(np.abs(residuals))[rank:]
    return float(np.quantile(sizes, min(1.94 / np.cbrt(len(sizes)), 0.5))) if len(sizes) else 0.0


class Loss:
    """One of them, at a scale."""

    def __init__(self, caller: str, name: object, f_scale: object) -> None:
        self._ratio = choose(caller, "loss", name, _RATIOS)
        self._scale = to_number(caller, "f_scale", f_scale)
        self.is_robust, self._narrowest = self._ratio is not None, _NARROWEST.get(str(name), 0.0)
        if not 0 < self._scale < np.inf:
            message = f"{caller}: `f_scale` must be positive and finite, but is {self._scale:g}."
            raise located(InvalidValueError, message)

    def __call__(self, residuals: Array) -> Array:
        """The numbers that cost as much, under plain squares."""
        if self._ratio is None:
            return residuals
        return residuals * _core.sqrt(self._ratio(_core.square(residuals / self._scale)))

    def roots(self, residuals: Vector) -> Vector:
        """The same in NumPy."""
        return np.array(self(_core.asarray(residuals))) if self.is_robust else residuals

    def slopes(self, residuals: Vector) -> Vector:
        """The derivatives of `roots`."""
        return np.array(jvp(self, (residuals,), (np.ones_like(residuals),))[1])

    def derivatives(self, residuals: Vector) -> tuple[Vector, Vector]:
        """The first and second of each residual's cost: psi and psi'."""
        ratio = self._ratio
        if ratio is None:
            return residuals, np.ones_like(residuals)
        influence = grad(lambda u: _core.sum(u * u * ratio(u * u)) / 2)
        psi, curvature = jvp(influence, (residuals / self._scale,), (np.ones_like(residuals),))
        return np.array(psi) * self._scale, np.array(curvature)

    def curvatures(self, residuals: Vector, width: float) -> Vector:
        """Each psi', or if the loss is narrower than `width`, its mean over about that much."""
        if width <= self._scale * (1 + 1e-6):
            return self.derivatives(residuals)[1]
        reach = width * np.sqrt(1 - (self._scale / width) ** 2)
        above, below = (self.derivatives(residuals + shift)[0] for shift in (reach, -reach))
        return np.asarray((above - below) / (2 * reach))

    def is_too_narrow(self, width: float) -> bool:
        """Whether it has a minimum at any chance cluster of residuals, which no error describes."""
        return self._scale < self._narrowest * width

    def of_standard_normal(self) -> tuple[float, float]:
        """The root mean square of psi, and the mean of psi', which is that of r psi."""
        if not self.is_robust:
            return 1.0, 1.0
        # Gauss's rule on each octave, from far below the scale to where the density has vanished.
        low, high = np.log2([min(self._scale, 1) / 16, 16]) - np.log2(self._scale)
        edges = np.append(0, self._scale * np.exp2(np.arange(np.floor(low), np.ceil(high) + 1)))
        nodes, weights = _forks.imported("scipy.special").roots_legendre(16)
        half = np.diff(edges)[:, None] / 2
        r = (edges[:-1, None] + half * (1 + nodes)).ravel()
        mass = (half * weights).ravel() * np.exp(-r * r / 2) * np.sqrt(2 / np.pi)
        psi = self.derivatives(r)[0]
        return float(np.sqrt(mass @ psi**2)), float(mass @ (r * psi))
