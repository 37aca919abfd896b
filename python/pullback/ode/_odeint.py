"""SciPy's `odeint`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._options import flag, is_integer
from pullback._typing import ArrayLike
from pullback.ode._scipy_problem import (
    NO_LIMIT,
    Numbers,
    engine_settings,
    is_known,
    numbers,
    plain,
    refuse,
    require_callable,
    tolerances,
)
from pullback.ode._state_writes import slope_of

_CALLER = "ode.odeint"
_RTOL = 1.49012e-8  # SciPy's, which here is tighter than that of `ode.solve`.
_STEPS_PER_INTERVAL = 500  # SciPy's too.
# Our steps are not LSODA's, so its default must not stop a solve that it would have finished.
_LEAST_DEFAULT_STEPS = 1_000_000


def _output_times(t: object) -> Numbers:
    times = numbers(_CALLER, "t", t)
    if times.ndim != 1 or (is_known(times.size) and times.size == 0):
        message = "Output times t must be one-dimensional and not empty."
        raise refuse(_CALLER, f"{message} Their shape is {times.shape}.")
    if is_known(times) and not (np.all(np.diff(times) >= 0) or np.all(np.diff(times) <= 0)):
        message = "The values in t must be monotonically increasing or monotonically decreasing;"
        raise refuse(_CALLER, f"{message} repeated values are allowed.")
    return times


def _step_limit(mxstep: object, outputs: Any) -> int:
    """For the whole solve. One interval may use what another has left."""
    if not is_integer(mxstep) or mxstep < 0:
        raise refuse(_CALLER, f"`mxstep` must be an integer from 0 up, but is {mxstep!r:.60}.")
    if not is_known(outputs):
        return NO_LIMIT
    total = int(mxstep or _STEPS_PER_INTERVAL) * max(int(outputs) - 1, 1)
    return min(total, NO_LIMIT) if mxstep else max(total, _LEAST_DEFAULT_STEPS)


def _unless_zero(name: str, given: object) -> Numbers | None:
    step = numbers(_CALLER, name, given)
    return None if is_known(step) and not step.any() else step


def _steps_taken(times: Numbers, inner: Numbers) -> dict[str, Any]:
    """For each output but the first: the step that reached it, its end, and the steps so far."""
    start, end = times[:1], times[-1:]
    ends = _core.concat([start, inner, end])
    direction = _core.where(end < start, -1.0, 1.0)
    count = _core.searchsorted(direction * ends, direction * times[1:])
    length = ends[count] - ends[_core.maximum(count - 1, 0)]
    return {"hu": plain(length), "tcur": plain(ends[count]), "nst": plain(count)}


def odeint(
    func: Callable[..., Any],
    y0: ArrayLike,
    t: ArrayLike,
    args: tuple[Any, ...] = (),
    Dfun: Any = None,
    col_deriv: Any = 0,
    full_output: Any = 0,
    ml: int | None = None,
    mu: int | None = None,
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    tcrit: ArrayLike | None = None,
    h0: ArrayLike = 0.0,
    hmax: ArrayLike = 0.0,
    hmin: float = 0.0,
    ixpr: Any = 0,
    mxstep: int = 0,
    mxhnil: int = 0,
    mxordn: int = 12,
    mxords: int = 5,
    printmessg: Any = 0,
    tfirst: bool = False,
) -> Any:
    """`scipy.integrate.odeint`, differentiable in `y0`, `t` and the parameters.

    It returns the states at `t`, with time first: a NumPy array unless it is traced. The method is
    `ode.solve`'s "auto". `func(y, t, *args)`, or with `tfirst` `func(t, y, *args)`, is plain
    Python, as `traceable` takes it.

    `rtol` defaults to SciPy's, and `atol` to that of `ode.solve`. Steps end at the times in
    `tcrit`. `h0` is the first step and `hmax` the longest. The solve may take `mxstep` steps for
    each interval of `t`, or by default a million in all if that is more. The other options are
    hints to LSODA, and are unused.

    With `full_output` it also returns a dict. `hu`, `tcur` and `nst` have an entry for each
    interval, `nfe` and `nje` have one for the whole solve, and there is a `message`.

    Raises:
        SolveError: The solve failed. SciPy only warns, and returns numbers that mean nothing.
        ValueError: An argument makes no sense, as in SciPy.
        ShapeError: `func` returns the wrong number of values.
        TraceError: `func` does something that cannot be traced.
    """
    del Dfun, col_deriv, ml, mu, hmin, ixpr, mxhnil, mxordn, mxords, printmessg
    require_callable(_CALLER, "`func`", func)
    full_output, tfirst = flag(_CALLER, "full_output", full_output), flag(_CALLER, "tfirst", tfirst)
    if not isinstance(args, tuple):
        message = f"{_CALLER}: Extra arguments must be in a tuple. `args` is {args!r:.60}."
        raise located(InvalidTypeError, message)
    state, times = numbers(_CALLER, "y0", y0), _output_times(t)
    if state.ndim > 1:
        message = "Initial condition y0 must be one-dimensional."
        raise refuse(_CALLER, f"{message} Its shape is {state.shape}.")
    state, first_step = state.ravel(), _unless_zero("h0", h0)
    settings = engine_settings(
        is_odeint=True,
        start=times[0],
        end=times[-1],
        times=times,
        stops=None if tcrit is None else numbers(_CALLER, "tcrit", tcrit),
        first_step=None if first_step is None else abs(first_step),
        max_step=_unless_zero("hmax", hmax),
        max_steps=_step_limit(mxstep, times.shape[0]),
        raises=True,
        dense=full_output,
        **tolerances(_CALLER, _RTOL if rtol is None else rtol, atol, state.shape[0]),
    )

    def in_order(t: Array, y: Array) -> Any:
        t = _core.with_weak(
            t, True
        )  # SciPy passes a Python float, whose comparisons add as numbers.
        return (t, y, *args) if tfirst else (y, t, *args)

    slope = slope_of(_CALLER, "`func`", func, in_order, state, atol)
    (_, y, *_, evaluations, stiff_steps), _, _, traced, kept = _core.ode_solve_ivp(
        slope, state, **settings
    )
    if not full_output:
        return plain(y.T)
    totals = {"nfe": plain(evaluations[None]), "nje": plain(stiff_steps[None])}
    steps = _steps_taken(times, traced.step_times(kept))
    return plain(y.T), steps | totals | {"message": "Integration successful."}
