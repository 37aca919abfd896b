"""Members, and distinct and nonzero elements.

The numbers of the last two depend on the data. They work under `jit`, and raise ShapeError for an
array that differs between the members of a `vmap`.
"""

from typing import Any, NamedTuple

from pullback import _core
from pullback._core import Array
from pullback._options import choose, flag
from pullback._typing import ArrayLike

__all__ = [
    "isin",
    "nonzero",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class UniqueAllResult(NamedTuple):
    """What `unique_all` returns."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` returns."""

    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` returns."""

    values: Array
    inverse_indices: Array


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Array:
    """Whether each element equals one of `test_elements`, or with `invert`, none of them.

    NaN equals nothing. It always sorts, in n log n, so `assume_unique` and `kind` have no effect.
    """
    flag("isin", "assume_unique", assume_unique)
    choose("isin", "kind", kind, dict.fromkeys([None, "sort", "table"]))
    found = _core.isin(element, test_elements)
    return ~found if flag("isin", "invert", invert) else found


def nonzero(x: ArrayLike) -> tuple[Array, ...]:
    """For each axis, the indices of the elements that are not zero, in row-major order.

    Raises ShapeError for a scalar, and under `vmap`.
    """
    return tuple(_core.nonzero(x))


def unique_values(x: ArrayLike) -> Array:
    """The distinct elements, ascending, each with the derivative of its first occurrence.

    Every NaN is distinct. Raises ShapeError under `vmap`.
    """
    return _core.unique_values(x, equal_nan=False)


def unique_all(x: ArrayLike) -> UniqueAllResult:
    """`unique_values`, their first places, the indices that rebuild `x`, and their counts.

    `x` is flattened. Raises ShapeError under `vmap`.
    """
    return UniqueAllResult(*_core.unique_all(x, equal_nan=False))


def unique_counts(x: ArrayLike) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs.

    `x` is flattened. Raises ShapeError under `vmap`.
    """
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: ArrayLike) -> UniqueInverseResult:
    """`unique_values`, and the indices into them that rebuild `x`.

    `x` is flattened. Raises ShapeError under `vmap`.
    """
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique(
    x: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """NumPy's form: the distinct elements, or a tuple with the parts of `unique_all` asked for.

    With `equal_nan`, all NaNs count as one. Raises ShapeError under `vmap`.
    """
    wanted = (
        True,
        flag("unique", "return_index", return_index),
        flag("unique", "return_inverse", return_inverse),
        flag("unique", "return_counts", return_counts),
    )
    if not any(wanted[1:]):
        return _core.unique_values(x, equal_nan)
    parts = _core.unique_all(x, equal_nan)
    return tuple(part for part, kept in zip(parts, wanted, strict=True) if kept)
