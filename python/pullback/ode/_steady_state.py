"""Steady states, on trees."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from pullback import _core
from pullback._core import Array
from pullback._flat import require_function
from pullback._options import choose
from pullback._typing import ArrayLike, Tree
from pullback.ode._arguments import Slope, flat_events, flat_mass, step_limit
from pullback.ode._event import Event
from pullback.ode._state import State


def steady_state(
    f: Callable[[Array, Tree, Any], Tree],
    y0: Tree,
    args: Any = None,
    *,
    period: ArrayLike | None = None,
    t0: ArrayLike = 0.0,
    events: Event | Iterable[Event] = (),
    rtol: ArrayLike | None = None,
    atol: Tree = None,
    mass: Any = None,
    max_steps: int = 100_000,
    on_failure: Literal["raise", "nan"] = "raise",
) -> Tree:
    """The state that the solution of y' = f(t, y, args) from `y0` approaches.

    Conserved quantities keep the values that they have at `y0`, so a total that depends on a
    parameter moves with it. The result is differentiable in `y0`, `period`, `args` and whatever `f`
    captures.

    Args:
        f: As for `solve`, and so are `y0`, `args`, `rtol`, `atol` and `mass`.
        y0: The state at `t0`.
        args: Passed to `f` and to the events.
        period: That of `f` and of the events. The result is then the state at `t0` of the cycle
            that is approached, before any event there.
        t0: The time of `y0`.
        events: Each must have an action. With `period`, the scheduled ones from `t0` to before
            `t0 + period` repeat.
        rtol: With `period`, a cycle must attract by more than 30 times this in each.
        atol: By default it follows each state's own size.
        mass: The M of M y' = f.
        max_steps: The most steps to take, in all or in one period.
        on_failure: With "nan", a member that fails is NaN. Masked by `where`, that adds nothing
            to a gradient.

    Raises:
        SolveError: No steady state is approached, or the solve towards it fails.
        ValueError: An event has no action or does not repeat, or `period` is not positive.
    """
    require_function(f, "ode.steady_state")
    state = State("ode.steady_state", y0, args)
    leaves = _core.ode_steady_state(
        Slope(f, state, has_aux=False),
        state.leaves,
        period=period,
        t0=t0,
        events=flat_events(events, state),
        rtol=rtol,
        atol=state.tolerances(atol),
        mass=flat_mass(mass),
        max_steps=step_limit(state.caller, max_steps),
        raises=choose("ode.steady_state", "on_failure", on_failure, {"raise": True, "nan": False}),
    )
    return state.structure.unflatten(leaves)
