"""Plain Python on traced values. docs/architecture.md says how the parts fit together."""

from collections.abc import Callable
from typing import Any, TypeVar

from pullback import _forks
from pullback._errors import TraceError

__all__ = ["traceable"]

_Result = TypeVar("_Result")


def _wrapped(f: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """The runtime needs all of pullback, so it is imported when it is first used."""
    return _forks.imported("pullback._traceable.entry").Traceable(f, **options)


def traceable(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, written in plain Python and NumPy, made to run on traced values.

    Its branches, loops, assignments to items and `raise` statements keep Python's meaning under
    `jit`, `vmap` and `grad`, and so do those of the user's own functions that it calls. Calls of
    `math`, NumPy and SciPy go to pullback. Outside all transformations it is `f` itself.

    Args:
        f: A function, a method or a callable object, defined in a file or a notebook's cell.

    Raises:
        TraceError: A construct cannot keep its meaning, as a side effect on an outside object
            under a traced condition cannot. The message has the construct and the line.
    """
    return _wrapped(f)


def as_model(
    f: Callable[..., Any], on_write: Callable[[Any, Any], None] | None = None
) -> Callable[..., Any]:
    """`traceable`, for a solve or a fit, where one trace stands for many calls.

    If `f` writes into its copy of an argument, `on_write` is shown the argument and the copy.
    """
    return _wrapped(f, is_model=True, on_write=on_write)


def converting(f: Callable[..., Any], trace: Callable[[Callable[..., Any]], _Result]) -> _Result:
    """`trace(f)`, or `trace(as_model(f))` if that cannot be traced. So `f` may have no source."""
    try:
        return trace(f)
    except TraceError:
        pass
    return trace(as_model(f))
