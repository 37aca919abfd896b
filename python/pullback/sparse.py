"""Gradients that are stored as slices: the rows that a gather touched, and no others."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from pullback import _core
from pullback._core import Array
from pullback._errors import DenseError
from pullback._typing import ArrayLike

__all__ = ["DenseError", "Slices", "slices", "strict"]


class Slices(NamedTuple):
    """An array that is zero but for `values` at `indices` along `axis`."""

    axis: int
    indices: Array
    values: Array


def slices(x: ArrayLike) -> Slices | None:
    """How `x` is stored, with the indices sorted and unique, or None if it is dense.

    Raises:
        TraceError: `x` is traced.
    """
    stored = _core.stored_slices(x)
    return None if stored is None else Slices(*stored)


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
