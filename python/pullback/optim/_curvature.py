"""The quadratic model of an objective: Newton's step, and the covariance of a fit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pullback.optim._unknowns import Matrix, Vector

# Each costs two evaluations of `f` at the end of a search.
_FLATTEST = 8


def _reciprocal(lengths: Vector) -> Vector:
    """1 for a length that is zero, or too near it to have a reciprocal."""
    return 1 / np.where(lengths > np.finfo(float).tiny, lengths, 1.0)


@dataclass
class Covariance:
    """S C S, with S = diag(scale). A variance may be out of range where its root is not."""

    scale: Vector
    scaled: Matrix


@dataclass
class Curvature:
    """A symmetric H, as S H S = V diag(values) V^T.

    S = diag(scale) makes the diagonal 1, so that the parameters' units do not decide what counts
    as flat. A direction is flat if its value is not above `floor`.
    """

    scale: Vector
    values: Vector
    vectors: Matrix
    floor: float

    @classmethod
    def of_jacobian(cls, jacobian: Matrix, tolerance: float) -> Self:
        """H = J^T J, which is never formed: that would square the condition number."""
        scale = _reciprocal(np.hypot.reduce(jacobian, axis=0, initial=0))
        triangle = np.linalg.qr(jacobian * scale, mode="r")
        _, singular, transposed = np.linalg.svd(triangle)
        values = np.pad(singular, (0, len(scale) - len(singular))) ** 2
        return cls(scale, values, transposed.T, tolerance**2 * values.max(initial=1))

    @classmethod
    def of_hessian(cls, hessian: Matrix, tolerance: float) -> Self:
        """H is the symmetric part of `hessian`."""
        scale = _reciprocal(np.sqrt(np.abs(np.diag(hessian))))
        values, vectors = np.linalg.eigh(scale[:, None] * (hessian + hessian.T) / 2 * scale)
        return cls(scale, values, vectors, tolerance * values.max(initial=1))

    @property
    def rank(self) -> int:
        """How many directions are not flat."""
        return int(np.sum(self.values > self.floor))

    def newton_step(self, gradient: Vector, along_flat: bool = False) -> Vector:
        """-H^-1 gradient. Flat directions are left out, or else given the curvature `floor`."""
        values = np.where(
            self.values > self.floor, self.values, self.floor if along_flat else np.inf
        )
        return -self.scale * (self.vectors @ (self.vectors.T @ (self.scale * gradient) / values))

    def flattest(self, sizes: Vector) -> Matrix:
        """The few directions of least curvature, as rows, in units of `sizes`."""
        stretch = sizes / self.scale
        root = np.nan_to_num(stretch / stretch.max())[:, None] * self.vectors
        return np.linalg.eigh(root * self.values @ root.T).eigenvectors.T[:_FLATTEST]

    def inverse(self, factor: float = 1.0) -> Covariance:
        """`factor` H^-1. The row and column of a parameter that a flat direction moves are inf."""
        curved = self.values > self.floor
        root = self.vectors[:, curved] / np.sqrt(self.values[curved])
        inverse = factor * root @ root.T
        # Rounding tilts a flat direction, but by far less than this.
        undetermined = np.sum(self.vectors[:, ~curved] ** 2, axis=1) > max(self.floor, 1e-14)
        inverse[undetermined] = inverse[:, undetermined] = np.inf
        return Covariance(self.scale, inverse)
