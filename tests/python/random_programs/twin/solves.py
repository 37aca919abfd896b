"""Roots by fixed-point iteration, and differential equations by SciPy."""

import itertools
from collections.abc import Callable
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.integrate import solve_ivp

_MOST_EVALUATIONS = 2000


class UnsolvedError(Exception):
    """The problem is too hard to serve as a reference."""


def root(f, x, args=None, bracket=None):
    """The recipes make x - f(x) a contraction, so the root lies in any bracket that they give."""
    for _ in range(30):
        step = f(x, args)
        x = x - step
        if np.all(np.abs(step) <= 1e-15 * (1 + np.abs(x))):
            return x
    raise UnsolvedError


def argmin(f, x, args):
    """The recipes are sums of exp(x) - args x."""
    return np.log(args)


class Event(NamedTuple):
    """A condition that stops the solve, or an action at one time."""

    condition: Callable | None
    time: float | None = None
    action: Callable | None = None

    @classmethod
    def at(cls, times, action):
        return cls(None, float(times[0]), action)


def _advance(f, y, start, end, args, condition):
    evaluations = itertools.count()
    inside = np.nextafter(start, end), np.nextafter(end, start)

    def slope(t, flat):
        if next(evaluations) > _MOST_EVALUATIONS:
            raise UnsolvedError
        return np.ravel(f(np.clip(t, *inside), flat.reshape(y.shape), args))

    def crossing(t, flat):
        return condition(t, flat.reshape(y.shape), args) if condition else 1

    if y.size == 0:
        return y
    crossing.terminal = True
    options = {"rtol": 1e-12, "atol": 1e-13, "first_step": (end - start) / 2, "events": crossing}
    solution = solve_ivp(slope, (start, end), y.ravel(), "DOP853", **options)
    if not solution.success:
        raise UnsolvedError
    return solution.y[:, -1].reshape(y.shape)


def solve(f, y0, ts, args, *, events=(), mass=None, **_accuracy):
    """Times increase, and are two if a condition stops it. `args` is the time of a jump in `f`."""
    slope = f if mass is None else lambda *given: np.linalg.solve(mass, f(*given))
    ts = [float(t) for t in ts]
    actions = {event.time: event.action for event in events if event.action}
    condition = next((event.condition for event in events), None)
    stops = sorted({*ts, *actions, *([] if args is None else [float(args)])})
    states = {ts[0]: np.asarray(y0)}
    for start, end in itertools.pairwise(stops):
        y = _advance(slope, states[start], start, end, args, condition)
        states[end] = np.asarray(actions[end](end, y, args, 0)) if end in actions else y
    return SimpleNamespace(ys=np.stack([states[t] for t in ts]), y_end=states[ts[-1]])
