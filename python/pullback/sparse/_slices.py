"""Gradients that are stored as slices: the rows that a gather touched, and no others."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._typing import ArrayLike, SizeLike


class Slices(NamedTuple):
    """An array that is zero but for `values` at `indices` along `axis`."""

    axis: int
    indices: Array
    values: Array


def slices(g: ArrayLike) -> Slices | None:
    """How `g` is stored, with the indices sorted and unique, or None if it is dense.

    Raises:
        TraceError: `g` is traced.
    """
    stored = _core.stored_slices(g)
    return None if stored is None else Slices(*stored)


def from_slices(slices: tuple[int, ArrayLike, ArrayLike], size: SizeLike) -> Array:
    """The array, stored as slices, that is zero but for `values` at `indices` along `axis`.

    Args:
        slices: `(axis, indices, values)`. Values at an index that repeats add up.
        size: The length of that axis.

    Raises:
        ShapeError: There is not one index for each slice of `values`.
        IndexError: An index is out of range.
    """
    if not isinstance(slices, tuple | list) or len(slices) != 3:
        message = "sparse.from_slices: `slices` must be (axis, indices, values), but is"
        raise located(InvalidTypeError, f"{message} {slices!r:.60}.")
    return _core.from_slices(*slices, size)


@contextlib.contextmanager
def strict() -> Iterator[None]:
    """Within it, whatever would make slices dense raises DenseError, naming the operation and line.

    It applies to the thread that enters it.
    """
    scope = _core.StrictScope()
    scope.begin()
    try:
        yield
    finally:
        scope.end()
