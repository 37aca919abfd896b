"""The solve, on trees."""

import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, Literal

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._flat import require_function
from pullback._options import flag
from pullback._typing import ArrayLike, Tree
from pullback.ode._event import Event
from pullback.ode._solution import Solution, Stats
from pullback.ode._state import State


def _choice(name: str, given: object, *known: str) -> int:
    """The place of `given` among `known`, which are in the order of the engine's enum."""
    if not isinstance(given, str) or given not in known:
        listed = ", ".join(map(repr, known))
        message = f"ode.solve: `{name}` must be one of {listed}, but is {given!r}."
        raise located(InvalidValueError, message)
    return known.index(given)


def _step_limit(given: object) -> int:
    if not isinstance(given, numbers.Real) or not (given == math.inf or given % 1 == 0):
        message = f"ode.solve: `max_steps` must be a whole number, but is {given!r}."
        raise located(InvalidValueError, message)
    return int(max(-(2.0**62), min(float(given), 2.0**62)))


def _flat_event(event: object, state: State) -> tuple[Any, ...]:
    if not isinstance(event, Event):
        message = f"ode.solve: `events` must hold instances of ode.Event, but has {event!r:.60}."
        raise located(InvalidTypeError, message)
    condition, action = event.condition, event.action
    return (
        None if condition is None else lambda x: [_core.asarray(state.call(condition, x))],
        None
        if action is None
        else lambda x: state.flatten(state.call(action, x), "what an event's action returns"),
        event.direction,
        event.times,
    )


class _Slope:
    """f on lists of arrays. It keeps the structure of f's second result."""

    def __init__(self, f: Callable[..., Tree], state: State, has_aux: bool) -> None:
        self._f, self._state, self._has_aux = f, state, has_aux
        self.aux_structure = _tree.flatten(None)[1]

    def __call__(self, arrays: list[Array]) -> list[Any]:
        slope, aux = self._state.call(self._f, arrays), None
        if self._has_aux:
            if not isinstance(slope, tuple | list) or len(slope) != 2:
                message = "ode.solve: with has_aux, f must return the pair (dy, aux)."
                raise located(InvalidValueError, message)
            slope, aux = slope
        leaves, self.aux_structure = _tree.flatten(aux)
        return [_core.asarray(x) for x in (*self._state.flatten(slope, "what f returns"), *leaves)]


def solve(
    f: Callable[[Array, Tree, Any], Tree],
    y0: Tree,
    ts: ArrayLike,
    args: Any = None,
    *,
    t0: ArrayLike | None = None,
    method: Literal["dopri5", "tsit5", "dop853", "rodas5p"] = "dopri5",
    rtol: ArrayLike | None = None,
    atol: Tree = None,
    events: Event | Iterable[Event] = (),
    stops: ArrayLike = (),
    adjoint: Literal["discrete", "forward", "backsolve"] = "discrete",
    switches: bool = True,
    has_aux: bool = False,
    first_step: ArrayLike | None = None,
    max_step: ArrayLike = math.inf,
    max_steps: int = 100_000,
    on_failure: Literal["raise", "status"] = "raise",
) -> Solution:
    """Solves y' = f(t, y, args), and saves y at `ts`.

    The solution is differentiable in `y0`, `t0`, `ts`, `args` and whatever `f` captures, through
    the piecewise operations of `f` and through events. `vmap` of a solve is an ensemble.

    Args:
        f: Returns the slope, in y's structure. It is traced once, so it branches on t and y with
            `where` or `cond`, and not with Python's `if`.
        y0: An array or a tree. A list or tuple of scalars is a vector, here and in f's result.
        ts: The times of the outputs. They run up or down, and may repeat. The last may be
            infinite if an event stops the solve.
        args: Anything. It is passed to `f` and to the events.
        t0: The time of `y0`. By default `ts[0]`, and then no event may be due before that.
        method: "rodas5p" is for stiff systems, and "dop853" for tight tolerances.
        rtol: Bounds the error of each step, which an ill-conditioned model magnifies: to check a
            result, repeat it with `rtol` 100 times smaller. By default 1e-6, or 1e-4 in float32.
        atol: A number, or a tree like y. By default it follows each state's own size, down to 1e-6
            of its peak so far, so that the result does not depend on units.
        events: Instances of `Event`.
        stops: Times at which a step must end, such as the peak of a narrow pulse that comes from a
            callback, a root or a large matrix product. Other pulses are found.
        adjoint: How reverse mode works. "discrete" keeps states, or checkpoints past a memory
            budget. "forward" solves for a tangent in each input. "backsolve" keeps no states, and
            solves for them again backward in time.
        switches: Whether to find the piecewise operations of `f`, and stop where they change, and
            to look for its narrow pulses.
        has_aux: Whether `f` returns `(dy, aux)`. Then `aux` is saved at `ts`.
        first_step: The length of the first step to try. By default it is estimated.
        max_step: The length of the longest step.
        max_steps: The most steps to take. Memory does not depend on it.
        on_failure: With "status", a member that fails has NaN for its remaining outputs.

    Raises:
        SolveError: The solve failed, or its derivative cannot be trusted: an event only grazes its
            threshold, `f` jumps where there is no switch, or reverse mode has lost its accuracy.
        ShapeError: `f` or an action does not return y's shapes, or `ts` is not a vector.
        TraceError: `f` branches in Python on t or y.
        ValueError: The times or a setting make no sense, or a result lacks y's structure.
    """
    require_function(f, "ode.solve")
    state = State(y0, args)
    slope = _Slope(f, state, has_aux)
    listed = events if isinstance(events, Iterable) else [events]
    ys, aux, y_end, (times, t_end, event, ok, status, *counts) = _core.ode_solve(
        slope,
        state.leaves,
        _core.asarray(ts),
        t0=t0,
        method=_choice("method", method, "dopri5", "tsit5", "dop853", "rodas5p"),
        rtol=rtol,
        atol=state.tolerances(atol),
        events=[_flat_event(given, state) for given in listed],
        stops=stops,
        adjoint=_choice("adjoint", adjoint, "discrete", "forward", "backsolve"),
        switches=flag("ode.solve", "switches", switches),
        has_aux=flag("ode.solve", "has_aux", has_aux),
        first_step=first_step,
        max_step=max_step,
        max_steps=_step_limit(max_steps),
        on_failure=_choice("on_failure", on_failure, "raise", "status"),
    )
    return Solution(
        ys=state.structure.unflatten(ys),
        aux=slope.aux_structure.unflatten(aux),
        ts=times,
        t_end=t_end,
        y_end=state.structure.unflatten(y_end),
        event=event,
        ok=ok,
        status=status,
        stats=Stats(*counts),
    )
