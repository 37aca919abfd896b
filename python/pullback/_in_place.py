"""`ndarray += x` for a traced x, which a NumPy array cannot hold.

The name is bound to a new array instead. That is what NumPy means only if nothing else can see the
old one, so its references are counted.
"""

import dis
import functools
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pullback as pb
from pullback._core import Array
from pullback._errors import InvalidTypeError, ShapeError, TraceError, located


class _Unshared(np.ndarray[Any, Any]):
    """Goes through `+=` to count the references that the operator itself holds."""


def must_rebind(targets: tuple[Any, ...], is_traced: bool) -> bool:
    """Whether the caller of `dispatch_ufunc` is at such an operator, and will bind the result."""
    if not (is_traced or isinstance(targets[0], _Unshared)):
        return False
    frame = sys._getframe(2)
    operation = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return operation == "BINARY_OP" or operation.startswith("INPLACE_")


def _shares_its_base(view: NDArray[Any]) -> bool:
    """Whether anything else refers to the array that owns its memory."""
    if view.base is None:
        return False
    if not isinstance(view.base, np.ndarray) or view.base.base is not None:
        return True
    alone = np.empty(1)[:]
    return sys.getrefcount(view.base) > sys.getrefcount(alone.base)


@functools.cache
def _references_of_operator(is_matmul: bool) -> int:
    """NumPy takes `@=` by a way of its own."""
    box: list[Any] = [np.zeros((1, 1)).view(_Unshared)]
    if is_matmul:
        box[0] @= pb.zeros((1, 1))
    else:
        box[0] += pb.zeros((1, 1))
    return box[0]


def rebound(ufunc: np.ufunc, targets: tuple[NDArray[Any]], result: Array) -> Array | int:
    """What NumPy would leave in the one target or, for an `_Unshared`, its count of references."""
    references, target = sys.getrefcount(targets[0]), targets[0]
    if isinstance(target, _Unshared):
        return references
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        message = f"A NumPy array of {target.dtype} cannot hold a result of {result.dtype}."
        raise located(InvalidTypeError, message)
    if result.ndim > target.ndim:
        message = f"A NumPy array of shape {target.shape} cannot hold one of {result.shape}."
        raise located(ShapeError, message)
    if references > _references_of_operator(ufunc is np.matmul) or _shares_its_base(target):
        message = (
            "A NumPy array cannot hold a traced value, and another name or a view of this one"
            " would miss the update. Write `a = a + x` for `a += x`, and `a = a.at[i].add(x)` on a"
            " `pb.Array` for `a[i] += x`."
        )
        raise located(TraceError, message)
    return pb.broadcast_to(result.astype(target.dtype), target.shape)
