"""SciPy's `solve_ivp`."""

from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from pullback import _core
from pullback._errors import InvalidTypeError, SolveError, located, warn
from pullback._options import flag
from pullback._traceable import as_model
from pullback._typing import ArrayLike
from pullback.ode._arguments import METHODS
from pullback.ode._ivp_result import OdeResult, OdeSolution
from pullback.ode._scipy_problem import (
    LEAST_RTOL,
    Numbers,
    engine_settings,
    is_known,
    numbers,
    plain,
    refuse,
    require_callable,
    tolerances,
    vector_of,
)
from pullback.ode._solution import Dense
from pullback.ode._state_writes import slope_of

_CALLER = "ode.solve_ivp"
# "auto" takes RK45's steps wherever those are the cheaper, so no problem is the worse for it.
_SCIPY_METHODS = {
    "RK23": "auto",
    "RK45": "auto",
    "DOP853": "dop853",
    "Radau": "rodas5p",
    "BDF": "rodas5p",
    "LSODA": "auto",
}
_HINTS = {"jac", "jac_sparsity", "lband", "uband", "min_step"}
_SETTINGS = {"rtol", "atol", "first_step", "max_step"}


def _method(given: object) -> int:
    is_scipys = isinstance(given, type) and given.__module__.startswith("scipy.")
    name = getattr(given, "__name__", None) if is_scipys else given
    if not isinstance(name, str) or name not in (*_SCIPY_METHODS, *METHODS):
        listed = ", ".join(map(repr, (*_SCIPY_METHODS, *METHODS)))
        message = f"`method` must be one of {listed} or a solver class of SciPy's own,"
        raise refuse(_CALLER, f"{message} but is {given!r}.")
    return METHODS.index(_SCIPY_METHODS.get(name, name))


def _span(t_span: object) -> tuple[Numbers, Numbers]:
    entries = list(t_span) if isinstance(t_span, Iterable) and np.iterable(t_span) else []
    ends = [numbers(_CALLER, "t_span", entry) for entry in entries]
    if len(ends) != 2 or any(end.size != 1 for end in ends):
        raise refuse(_CALLER, f"`t_span` must be a pair (t0, tf), but is {t_span!r:.60}.")
    return ends[0].reshape(()), ends[1].reshape(())


def _start(y0: object) -> Numbers:
    start = numbers(_CALLER, "y0", y0, may_be_complex=True)
    if start.ndim != 1:
        raise refuse(_CALLER, f"`y0` must be 1-dimensional. Its shape is {start.shape}.")
    if is_known(start) and not np.isfinite(start).all():
        raise refuse(_CALLER, "All components of the initial state `y0` must be finite.")
    return start


def _output_times(t_eval: object, start: Numbers, end: Numbers) -> Numbers:
    times = numbers(_CALLER, "t_eval", t_eval)
    if times.ndim != 1:
        raise refuse(_CALLER, f"`t_eval` must be 1-dimensional. Its shape is {times.shape}.")
    if is_known(times, start, end):
        if np.any(times < min(start, end)) or np.any(times > max(start, end)):
            raise refuse(_CALLER, "Values in `t_eval` are not within `t_span`.")
        if start != end and np.any(np.diff(times) * np.sign(end - start) <= 0):
            raise refuse(_CALLER, "Values in `t_eval` are not properly sorted.")
    return times


def _step_settings(options: dict[str, Any], length: Numbers, size: Any) -> dict[str, Any]:
    if unknown := [f"`{name}`" for name in options if name not in _HINTS | _SETTINGS]:
        message = "The following arguments have no effect for a chosen solver:"
        warn(f"{message} {', '.join(unknown)}.", UserWarning)
    settings = tolerances(_CALLER, options.get("rtol"), options.get("atol"), size)
    rtol = numbers(_CALLER, "rtol", 1.0 if options.get("rtol") is None else options["rtol"])
    if is_known(rtol) and np.any(rtol < LEAST_RTOL):
        message = "At least one element of `rtol` is too small."
        warn(f"{message} Setting `rtol = np.maximum(rtol, {LEAST_RTOL})`.", UserWarning)
    for name in ("first_step", "max_step"):
        if options.get(name) is None:
            continue
        step = settings[name] = numbers(_CALLER, name, options[name])
        if is_known(step) and np.any(step <= 0):
            raise refuse(_CALLER, f"`{name}` must be positive.")
        if name == "first_step" and is_known(step, length) and np.any(step > length):
            raise refuse(_CALLER, "`first_step` exceeds bounds.")
    return settings


def _extra_arguments(args: Any) -> tuple[Any, ...]:
    try:
        return () if args is None else tuple(args)
    except TypeError:
        message = "Supplied 'args' cannot be unpacked. Please supply `args` as a tuple"
        raise located(InvalidTypeError, f"{_CALLER}: {message} (e.g. `args=({args},)`).") from None


def _event(event: Any, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], int]:
    """As the engine takes it, and the crossing that stops the solve, or 0."""
    require_callable(_CALLER, "each of `events`", event)
    terminal = getattr(event, "terminal", None) or 0
    if not isinstance(terminal, Real | np.bool_) or float(terminal) < 0 or float(terminal) % 1 != 0:
        message = "The `terminal` attribute of each event must be a boolean or positive integer."
        raise refuse(_CALLER, message)
    direction = numbers(_CALLER, "direction", getattr(event, "direction", 0))
    if not is_known(direction) or direction.size != 1 or np.isnan(direction).any():
        raise refuse(_CALLER, "The `direction` attribute of each event must be a plain number.")
    model = as_model(event)
    condition = lambda x: [vector_of(_CALLER, "an event", model(*x, *args), 1).reshape(())]
    return (condition, None, int(np.sign(direction.item())), None, None), int(float(terminal))


def solve_ivp(
    fun: Callable[..., Any],
    t_span: Any,
    y0: ArrayLike,
    method: str | type = "RK45",
    t_eval: ArrayLike | None = None,
    dense_output: bool = False,
    events: Callable[..., Any] | Iterable[Callable[..., Any]] | None = None,
    vectorized: bool = False,
    args: Iterable[Any] | None = None,
    **options: Any,
) -> OdeResult:
    """`scipy.integrate.solve_ivp`, differentiable in `t_span`, `y0`, `t_eval` and the parameters.

    `fun` and the events are plain Python, as `traceable` takes it. The results are NumPy arrays
    and Python scalars unless they are traced. A solve that fails has `success` false, and NaN for
    the outputs that it did not reach. There is no limit on the steps.

    Args:
        fun: `fun(t, y, *args)` returns the slope.
        t_span: The start and the end, which may come first.
        y0: A vector.
        method: "RK23", "RK45" and "LSODA" are `ode.solve`'s "auto", "DOP853" is its "dop853", and
            "Radau" and "BDF" are its "rodas5p". SciPy's classes and our names serve too.
        t_eval: The times of the outputs. By default they are at the steps, whose number depends on
            the data: under `vmap` only the first and the last can then be read.
        dense_output: Whether `sol` is to give the state at any time.
        events: Functions like `fun` whose zeros are listed. An attribute `terminal` stops the
            solve at the first, or at the n-th. `direction` keeps only rising or falling ones.
        vectorized: Whether `fun` takes y as a column.
        args: Further arguments of `fun` and the events.
        **options: `rtol` and `atol`, which default to those of `ode.solve`; `first_step` and
            `max_step`. The hints `jac`, `jac_sparsity`, `lband`, `uband` and `min_step` are unused.

    Raises:
        ValueError: An argument makes no sense, as in SciPy.
        ShapeError: `fun` or an event returns the wrong number of values.
        TraceError: `fun` or an event does something that cannot be traced.
    """
    require_callable(_CALLER, "`fun`", fun)
    dense_output = flag(_CALLER, "dense_output", dense_output)
    vectorized = flag(_CALLER, "vectorized", vectorized)
    chosen, (start, end), extra = _method(method), _span(t_span), _extra_arguments(args)
    state = _start(y0)
    given = [] if events is None else events if isinstance(events, Iterable) else [events]
    watched = [_event(event, extra) for event in given]
    arguments = lambda t, y: (t, y[:, None] if vectorized else y, *extra)
    slope = slope_of(_CALLER, "`fun`", fun, arguments, state, options.get("atol"))
    settings = engine_settings(
        start=start,
        end=end,
        times=None if t_eval is None else _output_times(t_eval, start, end),
        method=chosen,
        events=[event for event, _ in watched],
        stops_at=[count for _, count in watched],
        dense=dense_output,
        **_step_settings(options, abs(end - start), state.shape[0]),
    )
    outputs, t_events, y_events, traced, kept = _core.ode_solve_ivp(slope, state, **settings)
    t, y, t_end, y_end, event, cause, evaluations, stiff_steps = outputs
    event, cause = plain(event), plain(cause)
    dense = None
    if dense_output:
        last = _core.where(event >= 0, t_end, end)
        ends = plain(_core.minimum(start, last)), plain(_core.maximum(start, last))
        dense = OdeSolution(*ends, y_end, Dense(kept, traced))
    return OdeResult(
        t=plain(t),
        y=plain(y),
        sol=dense,
        t_events=None if events is None else [plain(times) for times in t_events],
        y_events=None if events is None else [plain(states) for states in y_events],
        nfev=plain(evaluations),
        njev=plain(stiff_steps),
        nlu=plain(stiff_steps),
        status=1 * (event >= 0) - 1 * (cause != 0),
        success=cause == 0,
        _cause=cause,
        _explanation=_failure(slope, state, settings) if is_known(cause) and cause else "",
    )


def _failure(slope: Callable[..., Any], state: Numbers, settings: dict[str, Any]) -> str:
    """Only a solve that raises says where and why, so one that has failed is repeated."""
    try:
        _core.ode_solve_ivp(slope, state, **(settings | {"raises": True}))
    except SolveError as error:
        return str(error)
    return ""
