"""The covariance of a fit. It is infinite for whatever the data do not determine."""

import dataclasses
from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np

from pullback.optim._model import Model
from pullback.optim._survey import Survey
from pullback.optim._unknowns import Mask, Matrix, Vector, generic

# A linear map, applied to each column.
Times: TypeAlias = Callable[[Matrix], Matrix]


def _lengths(rows: Matrix) -> Vector:
    """Their squares may be out of range."""
    largest = np.abs(rows).max(axis=1, initial=0)
    scaled = rows / np.where((largest > 0) & (largest < np.inf), largest, 1.0)[:, None]
    return np.asarray(largest * np.sqrt(np.einsum("ij,ij->i", scaled, scaled)))


@dataclasses.dataclass(frozen=True, eq=False)
class Covariance:
    """R R^T, plus an infinite variance along some directions.

    A variance may be out of range where its root is not, and a well determined combination of
    parameters is lost to cancellation in the matrix long before it is in the root.

    Attributes:
        root: R.
        flat: As columns, those directions. The row of an element that is determined is zero.
        tilt: The share of such a direction that may be error.
    """

    root: Matrix
    flat: Matrix
    tilt: float = 0.0

    @classmethod
    def exact(cls, count: int) -> Self:
        """Of elements that cannot vary."""
        return cls(np.zeros((count, 0)), np.zeros((count, 0)))

    @classmethod
    def unknown(cls, count: int) -> Self:
        """Of elements about which nothing is known."""
        return cls(np.zeros((count, 0)), np.eye(count))

    def stderr(self) -> Vector:
        """The roots of the diagonal."""
        return np.where(self.flat.any(axis=1), np.inf, _lengths(self.root))

    def matrix(self) -> Matrix:
        """The row and the column of an undetermined element are infinite, but for fixed ones."""
        lengths, is_flat = _lengths(self.root), self.flat.any(axis=1)
        rows = self.root / np.where(lengths > 0, lengths, 1.0)[:, None]
        with np.errstate(over="ignore", under="ignore"):
            matrix = lengths[:, None] * (rows @ rows.T) * lengths
        varies = is_flat | (lengths > 0)
        matrix[np.ix_(is_flat, varies)] = matrix[np.ix_(varies, is_flat)] = np.inf
        return np.asarray(matrix)

    def within(self, free: Mask) -> "Covariance":
        """As part of a longer vector, whose other elements are fixed."""
        root, flat = (np.zeros((len(free), each.shape[1])) for each in (self.root, self.flat))
        root[free], flat[free] = self.root, self.flat
        return Covariance(root, flat, self.tilt)

    def without(self, lost: Mask) -> "Covariance":
        """With these elements undetermined, each by itself."""
        units = np.arange(len(lost))[:, None] == np.flatnonzero(lost)
        return Covariance(self.root, np.hstack([self.flat, units]), self.tilt)

    def mapped(self, times: Times) -> "Covariance":
        """That of a linear function of the elements."""
        flat = times(self.flat)
        if flat.size:
            flat *= self._is_moved(_lengths(flat), times)[:, None]
        return Covariance(times(self.root), flat, self.tilt)

    def stderr_of(self, times: Times, count: int, width: int) -> Vector:
        """Those of the `count` results of a linear function, from `width` columns at a time."""

        def lengths(columns: Matrix) -> Vector:
            total = np.zeros(count)
            for first in range(0, columns.shape[1], width):
                total = np.hypot(total, _lengths(times(columns[:, first : first + width])))
            return total

        if not self.flat.size:
            return lengths(self.root)
        is_moved = self._is_moved(lengths(self.flat), times)
        return np.where(is_moved, np.inf, lengths(self.root))

    def _is_moved(self, changes: Vector, times: Times) -> Mask:
        """Whether a change along the flat directions is more than what cancellation leaves."""
        sizes = _lengths(self.flat)
        probes = np.stack([sizes * generic(len(sizes), seed) for seed in range(4)], axis=1)
        return ~(changes <= self.tilt * _lengths(times(probes)) / 2)


def _directions(columns: Matrix, scale: Vector, tilt: float) -> Matrix:
    """Without the elements that only rounding or noise has put into them."""
    shares = columns / scale[:, None]
    shares = shares / np.abs(shares).max(axis=0, initial=0)
    return np.asarray(shares * (scale * (np.abs(shares) > tilt).any(axis=1))[:, None])


def inverse_hessian(survey: Survey, stays: Mask) -> tuple[Covariance, Mask]:
    """Of a negative log-likelihood, from a survey with a dense Hessian.

    An element that a bound holds is taken as fixed if it `stays`, and otherwise as free. But `f`
    need not curve upward across that bound. If it does not, the element has no error of its own,
    and those of the others are for it held there. The second result marks such elements.
    """
    model, hessian = survey.model, survey.model.hessian
    held, scale = ~(model.part | survey.loose), hessian.scale
    tilt, lost = hessian.objective.unknowns.epsilon ** (1 / 3), held & ~stays
    loose = scale[:, None] * (np.arange(len(scale))[:, None] == np.flatnonzero(survey.loose))
    if lost.any():
        whole = Model(hessian, hessian.is_live & (model.part | lost))
        if not (survey.doubtful.size or whole.flat.size or (whole.signs < 0).any()):
            return Covariance(whole.axes, loose, tilt), lost & ~whole.part
    concave = _directions(model.axes[:, model.signs < 0], scale, 1e-5)
    flat = np.hstack([loose, _directions(survey.doubtful, scale, tilt), concave])
    return Covariance(model.axes[:, survey.sound & (model.signs > 0)], flat, tilt), lost


class Design:
    """(J^T J)^-1 for a Jacobian J. The product is never formed: that squares the condition."""

    def __init__(self, jacobian: Matrix, epsilon: float, is_definite: bool) -> None:
        lengths = np.hypot.reduce(jacobian, axis=0, initial=0)
        self._scale = 1 / np.where(lengths > np.finfo(float).tiny, lengths, 1.0)
        _, singular, transposed = np.linalg.svd(np.linalg.qr(jacobian * self._scale, mode="r"))
        singular = np.pad(singular, (0, len(lengths) - len(singular)))
        floor = (16 * epsilon if is_definite else epsilon ** (2 / 3)) * singular.max(initial=1)
        curved = singular > floor
        self.rank = int(curved.sum())
        self._root, self._flat = transposed[curved].T / singular[curved], transposed[~curved].T
        # Rounding tilts a flat direction, but by far less than this.
        self._tilt = max(float(floor), 1e-7)

    def covariance(self, deviation: float) -> Covariance:
        """For independent residuals of this deviation."""
        if deviation == np.inf:
            return Covariance.unknown(len(self._scale))
        moves = self._scale * (_lengths(self._flat) > self._tilt)
        root = self._scale[:, None] * (self._root * deviation)
        return Covariance(root, moves[:, None] * self._flat, self._tilt)
