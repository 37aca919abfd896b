"""Printing from traced code."""

import builtins
import string
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, TraceError, located
from pullback._flat import Split
from pullback._typing import Tree

__all__ = ["print"]


class _Float32(float):
    """Shows the digits that it has, and not those of the nearest double."""

    def __repr__(self) -> str:
        return str(np.float32(self))


class _Complex64(complex):
    def __repr__(self) -> str:
        return str(np.complex64(self))


_SCALARS: dict[str, type] = {"float32": _Float32, "complex64": _Complex64}


class _Formatter(string.Formatter):
    """`str.format`, in which a spec applies to each element of an array, and no value is spare."""

    def check_unused_args(self, used_args: Any, args: Any, kwargs: Any) -> None:
        for key in (*range(len(args)), *kwargs):
            if key not in used_args:
                field = "{}" if isinstance(key, int) else f"{{{key}}}"
                raise ValueError(f"no field shows the value {key!r}. Add {field} for it")

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec and isinstance(value, np.ndarray):
            return np.array2string(value, formatter={"all": lambda x: format(x, format_spec)})
        return format(value, format_spec)


def _shown(x: Any) -> Any:
    array = np.asarray(x)
    return array if array.ndim else _SCALARS.get(array.dtype.name, lambda x: x)(array.item())


def _kept(leaf: Any) -> Any:
    """A leaf that is not traced, as it is now."""
    is_numpys = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "biufc"
    return _shown(leaf.copy()) if is_numpys else leaf


def print(format: str, /, *values: Tree, **named: Tree) -> None:
    """Writes `format.format(*values, **named)` to `sys.stdout` each time the program gets here.

    Under `jit` that is when it runs, and under `vmap` once for each member that gets here. Lines
    come in the program's order, and work that a derivative repeats does not print again.

    Args:
        format: As for `str.format`, and not an f-string. A spec such as `{:.3f}` applies to a
            scalar, or to each element of an array.
        *values: Trees. Their arrays are shown as NumPy's, and their scalars as Python's.
        **named: Likewise.

    Raises:
        ValueError: `format` does not fit the values, or leaves one out.
        TraceError: A traced array has been made into text already, or this is called in the
            function of a solve or a root.
    """
    if not isinstance(format, str):
        message = (
            f"debug.print: `format` must be a string such as 'x = {{}}', but is {format!r:.60}."
        )
        raise located(InvalidTypeError, message)
    split, arrays = Split.of((values, named), lambda leaf: isinstance(leaf, Array))
    split.others = {place: _kept(leaf) for place, leaf in split.others.items()}
    if any(isinstance(x, str) and "Array(traced" in x for x in (format, *split.others.values())):
        message = (
            "debug.print: a traced array was made into text before it had numbers, as by an"
            " f-string. Pass it as a value: `debug.print('x = {}', x)`."
        )
        raise located(TraceError, message)

    def line(numbers: list[Any]) -> str:
        try:
            return _Formatter().vformat(format, *split.join(map(_shown, numbers)))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            message = f"debug.print: the format {format!r} does not fit its values: {error!r}."
            raise located(InvalidValueError, message) from None

    def write(numbers: list[Array]) -> list[Array]:
        builtins.print(line(numbers) + "\n", end="", flush=True)  # One write, for threads.
        return []

    # A bad format raises at its own line, even in a branch that is seldom taken.
    if _core.trace_depth() and all(type(size) is int for x in arrays for size in x.shape):
        line([np.broadcast_to(np.zeros((), x.dtype), x.shape) for x in arrays])
    _core.print_by(write, arrays)
