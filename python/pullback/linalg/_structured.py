"""Matrices that are made from vectors or from other matrices. Integers stay integers."""

from collections.abc import Iterable

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._typing import ArrayLike

__all__ = ["block_diag", "circulant", "multi_dot", "toeplitz"]


def block_diag(*arrs: ArrayLike) -> Array:
    """The matrix with these blocks along its diagonal. A scalar or a vector is one row.

    Raises:
        ShapeError: The axes before the last two do not broadcast.
    """
    return _core.linalg_block_diag([_core.asarray(block) for block in arrs])


def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Array:
    """The matrix with constant diagonals, the first column `c` and the first row `r`.

    r[..., 0] is not read. Without `r` it is conj(c), so that the matrix is Hermitian.

    Raises:
        ShapeError: The axes before the last do not broadcast.
    """
    return _core.linalg_toeplitz(c, _core.conj(c) if r is None else r)


def circulant(c: ArrayLike) -> Array:
    """The matrix whose column j is `c` rolled down by j. Axes before the last are a batch."""
    return _core.linalg_circulant(c)


def multi_dot(arrays: Iterable[ArrayLike], *, out: None = None) -> Array:
    """The product of two matrices or more, in the order that takes the fewest multiplications.

    The first and the last may be vectors. A size that `jit` leaves open counts as a large one.

    Raises:
        ShapeError: One of three or more is not a matrix, or their sizes do not match.
        TypeError: `out` is given.
    """
    if out is not None:
        raise located(InvalidTypeError, "multi_dot: an array never changes, so `out` must be None.")
    return _core.linalg_multi_dot(arrays)
