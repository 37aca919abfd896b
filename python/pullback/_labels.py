"""The labels of pandas, on traced arrays.

A Series cannot hold a traced value, so `k * series` is one of our arrays. It remembers the labels,
and they go wherever pandas would take them: through operators, ufuncs, methods and indexing.
pandas itself works out each alignment, on tables of positions.
"""

import contextvars
import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from pullback import _core, _missing
from pullback._core import Array
from pullback._errors import InvalidValueError, located

# A `pandas.Index` for each axis.
Axes: TypeAlias = tuple[Any, ...]

by_address: dict[int, Axes] = {}
_KEEPING = ("clip", "cumprod", "cumsum", "round")
_REDUCING = ("all", "any", "max", "mean", "min", "prod", "std", "sum", "var")


class _WithGaps(tuple[Any, ...]):
    """The axes of what was computed from a table with missing values, which reductions skip."""


def is_table(value: object) -> bool:
    """Whether it is a Series or a DataFrame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def is_of_xarray(value: object) -> bool:
    """Whether it is a DataArray."""
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, xarray.DataArray)


def axes_of(value: Any) -> Axes:
    """Empty if it has no labels."""
    return tuple(value.axes) if is_table(value) else by_address.get(id(value), ())


def _has_gaps(value: Any) -> bool:
    if is_table(value):
        return bool(value.isna().any(axis=None))
    return isinstance(axes_of(value), _WithGaps)


def _forget(address: int) -> None:
    _core.unmark_labelled(address)
    del by_address[address]


def labelled(x: Any, axes: Axes, *sources: Any) -> Any:
    """`x` with these labels, unless it has been broadcast past them. It came from `sources`."""
    if isinstance(x, tuple):
        return tuple(labelled(part, axes, *sources) for part in x)
    if not (axes and isinstance(x, Array) and x.ndim == len(axes)):
        return x
    if any(isinstance(n, int) and n != len(axis) for n, axis in zip(x.shape, axes, strict=True)):
        return x
    x = _core.asarray(x)  # A new object for the same array.
    by_address[id(x)] = _WithGaps(axes) if any(map(_has_gaps, sources)) else axes
    _core.mark_labelled(id(x))
    weakref.finalize(x, _forget, id(x)).atexit = False
    return x


def like(source: Any, x: Array) -> Any:
    """`x` with the labels of `source`."""
    return labelled(x, axes_of(source))


def _table(values: Any, axes: Axes) -> Any:
    pandas = sys.modules["pandas"]
    return (pandas.Series if len(axes) == 1 else pandas.DataFrame)(values, *axes)


def _positions(axes: Axes) -> Any:
    shape = [len(axis) for axis in axes]
    return _table(np.arange(np.prod(shape)).reshape(shape), axes)


def untraced(x: Any) -> Any:
    """What pandas takes for an operand that is not traced."""
    if not isinstance(x, Array):
        return x
    return _table(np.array(x), axes_of(x)) if axes_of(x) else np.array(x)[()]


def _aligned(operands: Sequence[Any]) -> tuple[list[Any], Axes]:
    """The operands without labels, in the order of the result's labels, and those."""
    labels = [axes_of(x) for x in operands]
    plain = [_core.asarray(x) if axes else x for x, axes in zip(operands, labels, strict=True)]
    first, *others = filter(None, labels)
    if all(len(axes) == len(first) and all(map(_equal, axes, first)) for axes in others):
        return plain, first
    zeros: Any = sum(0 * _positions(axes) for axes in (first, *others))
    if np.isnan(zeros.to_numpy(float)).any():
        message = (
            "pandas matches these operands by label, and one has labels that another lacks, which"
            " would give NaN. Select the same rows of each, or call `.to_numpy()` on the tables to"
            " match them by position."
        )
        raise located(InvalidValueError, message)
    for i, axes in enumerate(labels):
        if axes:
            plain[i] = _core.ravel(plain[i])[(zeros + _positions(axes)).to_numpy(np.int64)]
    return plain, tuple(zeros.axes)


def _equal(a: Any, b: Any) -> bool:
    return a is b or a.equals(b)


def elementwise(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """`function` of operands of which one has labels, matched as pandas would."""
    _meet(operands)
    plain, axes = _aligned(operands)
    return labelled(function(*plain), axes, *operands)


def matmul(a: Any, b: Any) -> Any:
    """`a @ b`, which pandas matches along the axis that is summed."""
    _meet((a, b))
    sources, left, right = (a, b), axes_of(a), axes_of(b)
    a, b = map(_core.asarray, sources)
    if left and right:
        places = (_table(np.arange(len(axis)), (axis,)) for axis in (left[-1], right[0]))
        (columns, rows), _ = _aligned(list(places))
        a, b = a[..., columns], b[rows]
    return labelled(a @ b, left[:-1] + right[1:], *sources)


def select(x: Array, key: Any) -> Any:
    """`x[key]`: by label if pandas takes this key, and otherwise by position."""
    parts = key if isinstance(key, tuple) else (key,)
    if not any(isinstance(part, Array) and part._is_traced for part in parts):
        try:
            chosen = _positions(axes_of(x))[untraced(key)]
        except (LookupError, TypeError, ValueError, sys.modules["pandas"].errors.InvalidIndexError):
            pass
        else:
            if np.asarray(chosen).dtype.kind == "i":
                return labelled(_core.ravel(x)[np.asarray(chosen)], axes_of(chosen), x)
    return _core.asarray(x)[key]


def method_defaults(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    """`kwargs`, with the defaults in which the method of a table differs from NumPy's."""
    if name not in _REDUCING:
        return kwargs
    defaults = {"axis": 0} if len(args) == 1 else {}
    return defaults | ({"ddof": 1} if name in ("std", "var") and len(args) < 5 else {}) | kwargs


def numpy_call(name: str, call: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """The `call` for a NumPy function, which leaves some to the methods of a table."""
    x: Any = args[0] if args else None
    if id(x) not in by_address or name not in _KEEPING + _REDUCING:
        return call(*args, **kwargs)
    axes = by_address[id(x)]
    if _has_gaps(x) and name in _missing.NAMES:
        result = getattr(np, f"nan{name}")(_core.asarray(x), *args[1:], **kwargs)
        if name in _KEEPING:
            result = _core.where(_core.isnan(x), x, result)
    else:
        result = call(*args, **kwargs)
    axis = kwargs.get("axis", args[1] if len(args) > 1 else None)
    if name in _REDUCING:
        axes = (axes[1 - axis % 2],) if len(axes) == 2 and isinstance(axis, int) else ()
    return labelled(result, axes, x)


def labels_of_argument(leaf: Any) -> Axes:
    """For an array of xarray, the names of its axes count as labels too."""
    if is_of_xarray(leaf):
        return sys.modules["pandas"].Index(leaf.dims), *leaf.indexes.values()
    return axes_of(leaf)


class Orders:
    """The labels that a transformation's arguments lose by becoming arrays, and those they meet."""

    def __init__(self, given: Iterable[Any]) -> None:
        self._given = self._checked(given, [])
        self._met: list[Any] = []

    def run(self, f: Callable[[Any], Any], tree: Any) -> Any:
        """`f(tree)`, in which tables that meet traced values are compared with the arguments."""
        token = _running.set((*_running.get(), self))
        try:
            return f(tree)
        finally:
            _running.reset(token)

    def meet(self, operands: Iterable[Any]) -> None:
        """Raises if the labels of a table among them are an argument's in another order."""
        for axis in (axis for x in operands if is_table(x) for axis in x.axes):
            if not any(_equal(axis, known) for known in self._met):
                _require_one_order(axis, self._given)
                self._met.append(axis)

    def check(self, given: Iterable[Any]) -> None:
        """The same for the arguments of a later call of the same trace."""
        self._checked(given, self._met)

    @staticmethod
    def _checked(given: Iterable[Any], met: list[Any]) -> list[Any]:
        axes: list[Any] = []
        for own in map(labels_of_argument, given):
            for axis in own:
                _require_one_order(axis, axes + met)
            axes += own
        return axes


_running: contextvars.ContextVar[tuple[Orders, ...]] = contextvars.ContextVar("orders", default=())


def _meet(operands: Sequence[Any]) -> None:
    for orders in _running.get():
        orders.meet(operands)


def _require_one_order(axis: Any, others: Iterable[Any]) -> None:
    for other in others:
        if len(axis) == len(other) and not _equal(axis, other) and axis.isin(other).all():
            message = (
                "An argument has the labels of another table in a different order, and loses them"
                " as it becomes an array. Put both in one order, as with `b.reindex_like(a)`, or"
                " call `.to_numpy()` to match them by position."
            )
            raise located(InvalidValueError, message)
