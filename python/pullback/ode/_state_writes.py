"""A right-hand side that writes into y.

SciPy's solvers keep some such writes and lose others, by the accidents of their buffers. Here the
function has a copy. That is the same so long as it only tidies up the solver's errors, as a clamp
at zero does, and anything more is refused when it happens.
"""

from collections.abc import Callable
from typing import Any

from pullback import _checks, _core
from pullback._core import Array
from pullback._errors import TraceError, located
from pullback._traceable import as_model
from pullback.ode._scipy_problem import Numbers, vector_of

# Of a state's size. That is the error of a step at SciPy's default tolerance.
_LARGEST_TIDYING = 1e-3


def _is_material(y: Array, written: Array, slope: Array, y0: Array, atol: Any) -> Array:
    written = _core.ravel(written)
    excess = y - written
    change = abs(excess) - 10 * _core.asarray(0.0 if atol is None else atol)
    size = _core.maximum(abs(y0), abs(written))
    # A state that has no size of its own may rest a little past its clamp, but not run on.
    runs_on = ((excess.conj() * slope).real > 0) & (
        change > _LARGEST_TIDYING * _core.max(abs(y) + size)
    )
    return _core.any(_core.where(size > 0, change > _LARGEST_TIDYING * size, runs_on))


def slope_of(
    caller: str,
    what: str,
    f: Callable[..., Any],
    arguments: Callable[[Array, Array], tuple[Any, ...]],
    y0: Numbers,
    atol: Any,
) -> Callable[[list[Array]], list[Array]]:
    """`f(*arguments(t, y))`, as the engine calls it. Its first two arguments are t and y."""

    def flat(arrays: list[Array]) -> list[Array]:
        t, y = arrays
        given, writes = arguments(t, y), list[Any]()
        note = lambda old, new: writes.append(new) if any(old is x for x in given[:2]) else None
        slope = vector_of(caller, what, as_model(f, on_write=note)(*given), y.shape[0])
        for written in writes:
            message = (
                f"{caller}: {what} writes into y, and changes the state by more than the solver's"
                " errors. SciPy keeps such a change only by accident. Put a boundary's value into"
                " y0, set the slope to zero at a limit, or work on `y.copy()`."
            )
            _checks.raise_if(
                _is_material(y, written, slope, y0, atol), located(TraceError, message)
            )
        return [slope]

    return flat
