"""`einsum`, in both of NumPy's notations."""

import string
from collections.abc import Sequence
from typing import Any

from pullback import _core
from pullback._errors import InvalidValueError, located

__all__ = ["einsum"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


def _letters(labels: Sequence[Any]) -> str:
    if not all(label is ... or label in range(len(_LETTERS)) for label in labels):
        message = f"einsum: labels must be `...` or integers from 0 to 51, but got {labels}."
        raise located(InvalidValueError, message)
    return "".join("..." if label is ... else _LETTERS[label] for label in labels)


def einsum(*operands: Any, optimize: Any = True) -> _core.Array:
    """Sums products over labelled axes: `einsum("ij,jk->ik", a, b)`.

    As in NumPy, "..." stands for broadcast axes, a label that repeats in an operand takes a
    diagonal, and without "->" the labels that appear once are kept, in alphabetical order.
    `einsum(a, [0, 1], b, [1, 2], [0, 2])` is the same product. The cheapest pair is always
    contracted first, whatever `optimize` is.

    Raises ValueError for malformed subscripts, and ShapeError if the operands do not fit them.
    """
    if operands and isinstance(operands[0], str):
        return _core.einsum(operands[0], operands[1:])
    subscripts = ",".join(map(_letters, operands[1::2]))
    if len(operands) % 2 == 1:
        subscripts += "->" + _letters(operands[-1])
    return _core.einsum(subscripts, operands[:-1:2])
