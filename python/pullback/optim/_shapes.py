"""Coordinates in a box for a simplex, an ordered vector, a covariance and a correlation's factor.

They have the leaf's own shape, and reach its edge at a finite place. A *chart* fixes the redundant
ones by equal bounds. So a search can change its chart, and still run the same compiled function.
"""

import abc
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _core, _forks
from pullback._core import Array

_Numbers: TypeAlias = NDArray[np.float64]
_Mask: TypeAlias = NDArray[np.bool_]
_Chart: TypeAlias = tuple[_Numbers, _Numbers, _Numbers]

# No element may be more than so many times its pivot, which began as the largest. A chart is left
# from half of that, because a search may stop just short of a bound.
_REACH = 64.0


class Shape(abc.ABC):
    """The coordinates of one leaf. `first` has those of the start, in no chart yet."""

    def __init__(self, start: _Numbers, epsilon: float) -> None:
        self.first, self._epsilon = start, epsilon

    @abc.abstractmethod
    def value(self, u: Array) -> Array:
        """The leaf that the user's function sees."""

    @abc.abstractmethod
    def chart(self, u: _Numbers) -> _Chart:
        """The same point in the chart that suits it, and that chart's lower and upper bounds."""

    @abc.abstractmethod
    def on_edge(self, u: _Numbers) -> _Mask:
        """The leaf's elements that are on the edge of the shape."""

    def is_strained(self, u: _Numbers, free: _Mask) -> bool:
        """Whether `u` needs another chart than the one that moves the elements `free`."""
        return bool((np.abs(u) >= _REACH / 2).any())

    def limits(self, index: tuple[Any, ...]) -> tuple[float, float]:
        """The range of an element of the leaf."""
        return -np.inf, np.inf

    def slight_parts(self, u: _Numbers) -> list[tuple[_Mask, bool]]:
        """Groups of coordinates that may be near an edge at 0, and whether to within rounding."""
        return []


def _about_the_largest(u: _Numbers, lower: Any, upper: Any) -> _Chart:
    """For rows of which only the direction matters."""
    is_pivot = np.arange(u.shape[-1]) == np.argmax(np.abs(u), axis=-1, keepdims=True)
    u = u / np.abs(u).max(axis=-1, keepdims=True)
    return u, np.where(is_pivot, u, lower), np.where(is_pivot, u, upper)


class _Simplex(Shape):
    def value(self, u: Array) -> Array:
        return u / _core.sum(u, axis=-1, keepdims=True)

    def chart(self, u: _Numbers) -> _Chart:
        return _about_the_largest(u, 0.0, _REACH)

    def on_edge(self, u: _Numbers) -> _Mask:
        is_vertex = np.count_nonzero(u, axis=-1, keepdims=True) == 1
        return np.asarray((u == 0) | (is_vertex & (u.shape[-1] > 1)))

    def limits(self, index: tuple[Any, ...]) -> tuple[float, float]:
        return 0.0, 1.0


class _Ordered(Shape):
    """The first element, and then the gaps."""

    def __init__(self, start: _Numbers, epsilon: float) -> None:
        super().__init__(np.diff(start, prepend=0.0), epsilon)

    def value(self, u: Array) -> Array:
        return _core.cumsum(u, axis=-1)

    def chart(self, u: _Numbers) -> _Chart:
        lower = np.zeros_like(u)
        lower[..., 0] = -np.inf
        return u, lower, np.full_like(u, np.inf)

    def on_edge(self, u: _Numbers) -> _Mask:
        is_tied = (u == 0) & (np.arange(u.shape[-1]) > 0)
        return np.asarray(is_tied | np.roll(is_tied, -1, axis=-1))

    def is_strained(self, u: _Numbers, free: _Mask) -> bool:
        return False


class _CorrelationCholesky(Shape):
    def value(self, u: Array) -> Array:
        return u / _core.sqrt(_core.sum(u * u, axis=-1, keepdims=True))

    def chart(self, u: _Numbers) -> _Chart:
        reach = np.full(u.shape[-2:], _REACH)
        return _about_the_largest(np.tril(u), np.tril(-reach, -1), np.tril(reach))

    def on_edge(self, u: _Numbers) -> _Mask:
        is_singular = np.diagonal(u, axis1=-2, axis2=-1) == 0
        return np.asarray(is_singular[..., None] & np.tri(u.shape[-1], dtype=bool))

    def limits(self, index: tuple[Any, ...]) -> tuple[float, float]:
        row, column = index[-2:]
        return -float(column < row), float(column <= row)


class _Covariance(Shape):
    """A factor U of U U^T: a lower triangle, with its rows in the order of their pivots.

    Its diagonal has no bound. A singular matrix that is no minimum is then a saddle, which a search
    leaves, and one that is a minimum is an ordinary one, at which the last columns are zero.
    """

    def __init__(self, start: _Numbers, epsilon: float) -> None:
        deviations = np.sqrt(np.diagonal(start, axis1=-2, axis2=-1))[..., None]
        self._deviations = units = np.where(deviations > 0, deviations, 1.0)
        values, vectors = np.linalg.eigh(start / units / np.swapaxes(units, -1, -2))
        roots = np.sqrt(np.where(values > 4 * start.shape[-1] * epsilon, values, 0.0))
        super().__init__(deviations * vectors * roots[..., None, :], epsilon)

    def value(self, u: Array) -> Array:
        product = u @ _core.swapaxes(u, -1, -2)
        return (product + _core.swapaxes(product, -1, -2)) / 2

    def chart(self, u: _Numbers) -> _Chart:
        qr, units = _forks.imported("scipy.linalg").qr, self._units(u)
        factor, upper = np.zeros_like(u), np.zeros_like(u)
        for member in np.ndindex(u.shape[:-2]):
            triangle, order = qr((u[member] / units[member]).T, mode="r", pivoting=True)
            factor[member][order] = triangle.T
            upper[member][order] = np.tril(np.full_like(triangle, np.inf))
        return factor * units, -upper, upper

    def on_edge(self, u: _Numbers) -> _Mask:
        is_singular = np.asarray(~u[..., -1].any(axis=-1))
        return np.broadcast_to(is_singular[..., None, None], u.shape)

    def is_strained(self, u: _Numbers, free: _Mask) -> bool:
        scaled = np.abs(u) / self._units(u)
        is_pivot = free.sum(axis=-1, keepdims=True) == np.arange(1, u.shape[-1] + 1)
        rest = np.maximum.accumulate(scaled.max(axis=-2)[..., ::-1], axis=-1)[..., ::-1]
        pivots = np.sum(scaled * is_pivot, axis=-2)
        return bool((rest > np.maximum(_REACH * pivots, self._epsilon**0.5)).any())

    def limits(self, index: tuple[Any, ...]) -> tuple[float, float]:
        return 0.0 if index[-1] == index[-2] else -np.inf, np.inf

    def slight_parts(self, u: _Numbers) -> list[tuple[_Mask, bool]]:
        is_slight = (np.abs(u) <= self._epsilon**0.2 * self._units(u)).all(axis=-2)
        rounding = self._epsilon**0.5 * np.hypot.reduce(u, axis=-1, keepdims=True, initial=0)
        parts = []
        for *member, column in np.argwhere(is_slight):
            part = np.zeros(u.shape, bool)
            part[(*member, slice(None), column)] = True
            parts.append((part, bool((np.abs(u) <= rounding)[part].all())))
        return parts

    def _units(self, u: _Numbers) -> _Numbers:
        """For each row. A variance that has shrunk since the start may be on its way to 0."""
        return np.maximum(self._deviations, np.hypot.reduce(u, axis=-1, keepdims=True, initial=0))


SHAPES: dict[str, type[Shape]] = {
    "simplex": _Simplex,
    "ordered": _Ordered,
    "covariance": _Covariance,
    "correlation_cholesky": _CorrelationCholesky,
}
