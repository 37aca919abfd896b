"""The rest of the array API's linear algebra, which works on the last axes."""

from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Array, cross, matmul, matrix_transpose, tensordot, vecdot
from pullback._errors import ShapeError, located
from pullback._typing import ArrayLike

__all__ = [
    "cross",
    "diagonal",
    "matmul",
    "matrix_transpose",
    "outer",
    "tensordot",
    "trace",
    "vecdot",
]


def diagonal(x: ArrayLike, /, *, offset: int = 0) -> Array:
    """The elements [i, i + offset] of the last two axes, where `pb.diagonal` reads the first.

    Raises:
        ShapeError: `x` has fewer than two axes.
    """
    return _core.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum, in `dtype`, of the elements [i, i + offset] of each of the matrices `x`.

    Raises:
        ShapeError: `x` has fewer than two axes.
    """
    return _core.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The outer product of two vectors.

    Raises:
        ShapeError: One is not a vector. `pb.outer` would flatten it.
    """
    left, right = _core.asarray(x1), _core.asarray(x2)
    if left.ndim != 1 or right.ndim != 1:
        message = f"outer: both must be vectors, but the shapes are {left.shape} and {right.shape}."
        raise located(ShapeError, message)
    return _core.outer(left, right)
