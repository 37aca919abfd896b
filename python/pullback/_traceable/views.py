"""NumPy's functions that may return a view of their argument."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _core, _counterparts
from pullback._core import Array
from pullback._traceable import raising, values
from pullback._traceable.buffer import Buffer, Step
from pullback._traceable.state import current

NAMES = values.names(
    "array_split atleast_1d atleast_2d atleast_3d broadcast_to diag diagonal dsplit expand_dims"
    " flip fliplr flipud hsplit imag matrix_transpose moveaxis permute_dims ravel real reshape"
    " rot90 split squeeze swapaxes transpose unstack vsplit"
)
# Whether these give a view depends on the order of the elements in memory.
_BY_ORDER = ("ravel", "reshape")


def is_row_major(array: Any) -> bool:
    """Whether its elements are known to lie in C's order, and packed."""
    if type(array) is np.ndarray:
        return array.flags.c_contiguous
    if type(array) is not Buffer:
        return True
    if (
        array.steps
        and (skeleton := array.skeleton()) is not None
        and not skeleton.flags.c_contiguous
    ):
        return False
    return array.storage.is_row_major


def ordered_like(result: Any, operands: Any) -> Any:
    """`result`, which NumPy lays out in memory as its operands are."""
    if type(result) is Buffer and result.ndim > 1 and not result.steps:
        matrices = (x for x in values.leaves(operands) if values.is_array(x) and x.ndim > 1)
        result.storage.is_row_major &= all(map(is_row_major, matrices))
    return result


def maybe_shared(result: Any, source: Buffer) -> Any:
    """Copies, which a write to either them or their source puts out of use."""

    def copied(part: Any) -> Any:
        if type(part := values.fresh(part.copy())) is Buffer:
            part.storage.entangle(current().outside.aliases_of(source))
        return part

    return values.mapped(copied, result)


def viewed(function: Callable[..., Any], array: Any, args: Any, kwargs: Any) -> Any:
    """`function(array, *args, **kwargs)`. NumPy itself says, on the skeleton, what is a view."""
    run = current()
    array = run.outside.adopt(run, array) if type(array) is Array else array
    args, kwargs = raising.known(values.numbers((args, kwargs)))

    def step(numbers: Any) -> Any:
        ours = _counterparts.counterpart(function) if type(numbers) is Array else None
        return (ours or function)(numbers, *args, **kwargs)

    skeleton = array.skeleton()
    if skeleton is None or values.has_traced((args, kwargs)):
        return maybe_shared(step(_core.asarray(array.held())), array)
    is_part = function.__name__ in ("imag", "real") and array.dtype.kind == "c"
    if is_part or (function.__name__ in _BY_ORDER and not array.storage.is_row_major):
        return maybe_shared(step(array.held()), array)

    def view(step: Step, shown: Any) -> Any:
        if type(shown) is np.ndarray and np.may_share_memory(shown, skeleton):
            return array if shown is skeleton else array.view(step, shown)
        return values.fresh(step(array.held()).copy())

    shown = step(skeleton)
    if not isinstance(shown, list | tuple):
        return view(step, shown)
    parts = [view(lambda numbers, i=i: step(numbers)[i], part) for i, part in enumerate(shown)]  # type: ignore[misc]
    return run.own(type(shown)(parts))
