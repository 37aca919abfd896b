"""Norms. The derivative of each at zero is zero, and ties in a maximum share it equally."""

from typing import Literal, TypeAlias

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._options import choose, flag, is_real
from pullback._typing import ArrayLike, AxesLike

__all__ = ["cond", "matrix_norm", "norm", "vector_norm"]

_Order: TypeAlias = float | Literal["fro", "nuc"]


def _order(caller: str, given: object, name: str = "ord") -> float | _core.NamedNorm:
    if is_real(given):
        return float(given)
    return choose(caller, name, given, _core.NamedNorm.__members__)


def vector_norm(
    x: ArrayLike, *, axis: AxesLike | None = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The norm of the elements along `axis`, or of all. It overflows only if the result does.

    Args:
        x: Any array.
        axis: The axes that make up one vector.
        keepdims: Whether they stay, with size 1.
        ord: The power p in sum(|x|^p)^(1/p). inf and -inf give the largest and the smallest
            magnitude, and 0 counts the elements that are not zero.

    Raises:
        ValueError: `ord` is not a number.
    """
    if not is_real(ord):
        raise located(InvalidValueError, f"vector_norm: `ord` is {ord!r:.60}, not a number.")
    return _core.linalg_vector_norm(x, axis, flag("vector_norm", "keepdims", keepdims), float(ord))


def matrix_norm(x: ArrayLike, *, keepdims: bool = False, ord: _Order = "fro") -> Array:
    """The norm of the matrices in the last two axes.

    Args:
        x: Of shape (..., m, n).
        keepdims: Whether those axes stay, with size 1.
        ord: "fro", "nuc" (the sum of the singular values), 2 (the largest of them), 1 (the largest
            column sum) or inf (the largest row sum). A negative number takes the smallest.

    Raises:
        ValueError: `ord` is none of those.
        LinAlgError: `svdvals` raises it, for the orders that need singular values.
    """
    keepdims = flag("matrix_norm", "keepdims", keepdims)
    return _core.linalg_matrix_norm(x, _order("matrix_norm", ord), keepdims)


def norm(
    x: ArrayLike, ord: _Order | None = None, axis: AxesLike | None = None, keepdims: bool = False
) -> Array:
    """`vector_norm` over one axis or `matrix_norm` over two, with the same `ord` and `keepdims`.

    With neither `ord` nor `axis`, it is the Euclidean norm of all the elements.

    Raises:
        ValueError: `ord` does not suit the number of axes.
    """
    order = None if ord is None else _order("norm", ord)
    return _core.linalg_norm(x, order, axis, flag("norm", "keepdims", keepdims))


def cond(x: ArrayLike, p: _Order | None = None) -> Array:
    """The condition number of the matrices `x` in the `matrix_norm` of order `p`, by default 2.

    Raises:
        LinAlgError: `p` is not 2 or -2, and a matrix is singular.
    """
    return _core.linalg_cond(x, _order("cond", 2 if p is None else p, "p"))
