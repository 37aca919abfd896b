"""Events: things that happen when a condition crosses zero, or at given times."""

from collections.abc import Callable
from typing import Any, Literal

from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._options import choose, to_number
from pullback._typing import ArrayLike, Tree


def _require_callable(given: object, name: str) -> None:
    if not callable(given):
        message = f"ode.Event: `{name}` must be a function, but got {given!r:.60}."
        raise located(InvalidTypeError, message)


class Event:
    """Changes the state, or stops the solve, when `condition(t, y, args)` crosses zero.

    A condition that starts at zero has not crossed it, and an action that moves the state across
    another event's condition does not fire that event. Events on one threshold all fire, in the
    order given, and one that stops the solve comes last. An event that only grazes its threshold
    has no derivative, and fails a solve that is being differentiated.

    Args:
        condition: Returns a scalar.
        action: `action(t, y, args)` returns the state after the event. Without it the solve stops,
            and later outputs repeat the last state.
        direction: 1 for rising crossings alone and -1 for falling ones, in the order of
            integration. 0 takes both.

    Raises:
        TypeError: The condition or the action is not a function.
        ValueError: The direction is not -1, 0 or 1.
    """

    condition: Callable[[Array, Tree, Any], ArrayLike] | None
    action: Callable[..., Tree] | None
    times: ArrayLike | None = None
    outputs_before: ArrayLike | None = None

    def __init__(
        self,
        condition: Callable[[Array, Tree, Any], ArrayLike],
        action: Callable[[Array, Tree, Any], Tree] | None = None,
        direction: int = 0,
    ) -> None:
        _require_callable(condition, "condition")
        if action is not None:
            _require_callable(action, "action")
        if to_number("ode.Event", "direction", direction) not in (-1, 0, 1):
            message = f"ode.Event: `direction` must be -1, 0 or 1, but is {direction!r}."
            raise located(InvalidValueError, message)
        self.condition, self.action, self.direction = condition, action, int(direction)

    @classmethod
    def at(
        cls,
        times: ArrayLike,
        action: Callable[[Array, Tree, Any, Array], Tree],
        outputs: Literal["after", "before"] | ArrayLike = "after",
    ) -> "Event":
        """The event that replaces the state by `action(t, y, args, i)` at each `times[i]`.

        Args:
            times: In any order. Both ends of the span count, ties fire in index order, and a time
                outside the span, such as `inf` padding, never fires. A finite time before `ts[0]`
                is an error unless the solve is given `t0`.
            action: Its index `i` is traced, so what it indexes must be a pullback array.
            outputs: With "before", an output at one of the times is the state just before the
                action, as a trough is. Bools like `ts` mark the outputs that are.

        Raises:
            TypeError: The action is not a function, or `times` is None.
            ValueError: `outputs` is another word.
        """
        _require_callable(action, "action")
        if times is None:
            raise located(InvalidTypeError, "ode.Event.at: `times` must be numbers, but is None.")
        event = cls.__new__(cls)
        event.condition, event.action, event.direction, event.times = None, action, 0, times
        if isinstance(outputs, str):
            outputs = choose("ode.Event.at", "outputs", outputs, {"after": False, "before": True})
        event.outputs_before = outputs
        return event
