"""The way into converted code, and out again."""

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _captures, _core, _ownership
from pullback._core import Array
from pullback._flat import named_after
from pullback._traceable import calls, collecting, results, values
from pullback._traceable.outside import Outside
from pullback._traceable.state import Run, refusal, running
from pullback._transformed import recipe

Function = Callable[..., Any]
OnWrite = Callable[[Array, Any], None]


def _innermost(f: Any) -> Any:
    """The function or the class that a callable runs."""
    f = inspect.unwrap(f.func if type(f) is functools.partial else f)
    f = getattr(f, "__func__", f)
    return f if isinstance(f, types.FunctionType | type) else type(f)


def _package_of(f: Any) -> str | None:
    """The package that defines `f` is the user's, wherever it is installed."""
    package = _ownership.package_of(_innermost(f))
    return None if _core.is_library(package) or package in sys.stdlib_module_names else package


def follow(run: Run, f: Any) -> None:
    """Has the run convert `f`, which the user has marked as traceable."""
    inner = _innermost(f)
    if type(inner) is types.FunctionType and _package_of(f) is not None:
        run.outside.followed[id(inner.__globals__)] = True


def _users_part(entry: types.TracebackType | None) -> types.TracebackType | None:
    """Without the runtime's frames, and with one for all the blocks of a function."""
    kept: list[types.TracebackType] = []
    is_new_call = True
    while entry is not None:
        frame = entry.tb_frame
        if not str(frame.f_globals.get("__name__")).startswith("pullback._traceable"):
            if kept and not is_new_call and ".runtime" in frame.f_code.co_freevars:
                kept.pop()
            kept.append(entry)
            is_new_call = ".runtime" not in frame.f_code.co_freevars
        elif frame.f_code.co_name == "_call_users":
            is_new_call = True
        entry = entry.tb_next
    shown = None
    for each in reversed(kept):
        shown = types.TracebackType(shown, each.tb_frame, each.tb_lasti, each.tb_lineno)
    return shown


def _new_run(is_model: bool, package: str | None) -> Run:
    parent = running.run
    return Run(Outside(is_model, package, parent and parent.outside), parent)


def _is_in_step() -> bool:
    """Whether the thread is in a run, and no transformation has begun inside that."""
    return running.run is not None and running.run.depth == _core.trace_depth()


def reenter(hook: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls the runtime for code that has not been converted."""
    if _is_in_step():
        return hook(*args, **kwargs)
    run = _new_run(False, None)
    with run.entered():
        return results.Release(run, in_place=False)(hook(*args, **kwargs))


def _run(
    f: Function,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    is_model: bool,
    on_write: OnWrite | None,
) -> Any:
    run = _new_run(is_model, _package_of(f))
    if is_model:
        run.outside.arguments = [x for x in args if type(x) is Array and x.dtype.kind in "fc"]
    with run.entered():
        release = results.Release(run, in_place=True)
        try:
            result = calls.call(f, *args, **kwargs)
            result = release(collecting.as_array(result) if is_model else result)
        except RecursionError:
            raise refusal(
                "A recursion does not end. Both sides of a traced condition are followed, so a"
                " plain value must end it. Write it as a loop."
            ) from None
        for given in args:
            if on_write and type(given) is Array and run.outside.is_changed(given):
                on_write(given, values.numbers(given))
        run.outside.write_back()
        for owner, place in run.outside.changed:
            if isinstance(place, str) and type(owner) is dict:  # A global variable.
                owner[place] = release(owner[place])
            else:
                release.contents(owner)
        return result


def _plain(value: Any) -> Any:
    return np.array(value)[()] if type(value) is Array else value


class Traceable(_captures.Wrapper):
    """What `traceable` returns.

    Args:
        is_model: Whether one trace will stand for the many calls of a solve or a fit.
        must_be_plain: Whether the caller is a library that cannot take a traced result.
        on_write: Is shown each of our arrays among the arguments whose copy `f` has written into,
            and that copy.
    """

    def __init__(
        self,
        f: Function,
        is_model: bool = False,
        must_be_plain: bool = False,
        on_write: OnWrite | None = None,
    ) -> None:
        named_after(f, self, "traceable")
        self._is_model, self._must_be_plain, self._on_write = is_model, must_be_plain, on_write

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        f = self.__wrapped__
        if _core.trace_depth() == 0:
            args, kwargs = values.mapped(_plain, (args, kwargs))
            return f(*args, **kwargs)
        decisions = _core.decisions_made()
        try:
            if _is_in_step() and not self._is_model:
                result = results.Release(running.run, in_place=False)(
                    calls.call(f, *args, **kwargs)
                )
            else:
                result = _run(f, args, kwargs, self._is_model, self._on_write)
        except Exception as error:
            error.__traceback__ = _users_part(error.__traceback__)
            raise
        # If a traced value only chooses between plain results, the library's still moves with it.
        has_decided = _core.decisions_made() != decisions
        if self._must_be_plain and (has_decided or values.has_traced(result)):
            raise refusal(
                "This library computes on plain numbers, but its function depends on traced ones."
            )
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Function:
        return self if instance is None else types.MethodType(self, instance)

    def __getattr__(self, name: str) -> Any:
        """Those of the function, such as `terminal` for an event."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return recipe(self, Traceable, (self.__wrapped__, self._is_model))

    def __repr__(self) -> str:
        return f"traceable({self.__wrapped__!r})"
