"""The arguments of a solve, as the engine takes them."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._options import is_real
from pullback._typing import Tree
from pullback.ode._event import Event
from pullback.ode._state import State
from pullback.sparse._matrix import is_sparse, to_engine

# In the order of the engine's enum.
METHODS = ("dopri5", "tsit5", "dop853", "rodas5p", "auto")


def choice(name: str, given: object, *known: str) -> int:
    """The place of `given` among `known`, which are in the order of the engine's enum."""
    if not isinstance(given, str) or given not in known:
        listed = ", ".join(map(repr, known))
        message = f"ode.solve: `{name}` must be one of {listed}, but is {given!r}."
        raise located(InvalidValueError, message)
    return known.index(given)


def step_limit(caller: str, given: object) -> int:
    """`max_steps`, which may be infinite, as an int64."""
    if not is_real(given) or not (given == math.inf or given % 1 == 0):
        message = f"{caller}: `max_steps` must be a whole number, but is {given!r}."
        raise located(InvalidValueError, message)
    return int(max(-(2.0**62), min(float(given), 2.0**62)))


def _flat_event(event: object, state: State) -> tuple[Any, ...]:
    if not isinstance(event, Event):
        message = f"`events` must hold instances of ode.Event, but has {event!r:.60}."
        raise located(InvalidTypeError, f"{state.caller}: {message}")
    condition, action = event.condition, event.action
    return (
        None if condition is None else lambda x: [_core.asarray(state.call(condition, x))],
        None
        if action is None
        else lambda x: state.flatten(state.call(action, x), "what an event's action returns"),
        event.direction,
        event.times,
        event.outputs_before,
    )


def flat_events(events: Event | Iterable[Event], state: State) -> list[tuple[Any, ...]]:
    """As the engine takes them."""
    listed = events if isinstance(events, Iterable) else [events]
    return [_flat_event(given, state) for given in listed]


def flat_mass(mass: Any) -> Any:
    """None, the engine's sparse matrix, or what will make an array."""
    return to_engine(mass) if is_sparse(mass) else mass


class Slope:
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
