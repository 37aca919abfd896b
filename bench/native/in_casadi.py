"""CasADi's own integrators, which it generates whole as C, with their discrete adjoints."""

from typing import Any

import casadi
import numpy as np

from models import Call, Floats
from native.problems import PROBLEMS, Problem
from native.symbolic import Switches, trace

NATIVE = {"jit": True, "compiler": "shell", "jit_options": {"flags": ["-O3", "-march=native"]}}


def _solve(problem: Problem, q: Any, rtol: float, variational: bool) -> Any:
    """A column for each time: the state, then any tangents of it, and then any modes."""
    ode, switches = problem.ode, Switches()
    system = trace(problem, switches)
    t, x, p, slopes, x0 = system.t, system.y, system.p, system.slopes, ode.y0
    if variational:
        tangents = casadi.SX.sym("tangents", x.numel(), p.numel())
        growth = casadi.jacobian(slopes, x) @ tangents + casadi.jacobian(slopes, p)
        x, slopes = casadi.veccat(x, tangents), casadi.veccat(slopes, growth)
        x0 = np.append(x0, np.zeros(tangents.numel()))

    events: dict[str, Any] = {}
    options = {
        "reltol": rtol,
        "abstol": problem.atol(rtol),
        "max_num_steps": 10**6,
        "max_tape_steps": 500 if problem.side else 10_000,  # A grid's steps are few and large.
    }
    if switches.modes:
        index, none = casadi.SX.sym("index"), casadi.SX(0, 1)
        modes = sum((index == i) * switches.after(i) for i in range(len(switches.modes)))
        after = casadi.vertcat(x, modes)
        x0 = np.append(x0, switches.at([t, system.y, p], [ode.ts[0], ode.y0, ode.parameters]))
        x = casadi.vertcat(x, *switches.modes)
        slopes = casadi.vertcat(slopes, casadi.SX.zeros(len(switches.modes)))
        events["zero"] = casadi.vertcat(*switches.margins)
        names = ["index", "t", "x", "z", "p", "u"], ["post_x", "post_z"]
        jump = casadi.Function("transition", [index, t, x, none, p, none], [after, none], *names)
        options |= {"transition": jump, "max_events": 200}

    equations = {"t": t, "x": x, "p": p, "ode": slopes, **events}
    plugin = "rosenbrock" if ode.stiff else "erk"
    solve = casadi.integrator("solve", plugin, equations, ode.ts[0], ode.ts, options)
    return solve(x0=x0, p=q)["xf"]


def gradient(
    _tool: str, workload: str, rtol: float, variational: bool = False, compiled: bool = True
) -> Call:
    """By the adjoint, or by the variational equations. Interpreted, it gives the same numbers."""
    problem = PROBLEMS[workload]()
    (count, size), n = problem.members.shape, len(problem.ode.y0)
    q = casadi.MX.sym("q", size)
    states = _solve(problem, q, rtol, variational)
    offsets = states[:n, :] - problem.centre
    value = casadi.dot(casadi.DM(problem.weight), casadi.sum2(offsets**2))
    if variational:
        tangents = casadi.horzsplit(states[n : n + n * size, :])
        seeds = casadi.horzsplit(casadi.diag(casadi.DM(2 * problem.weight)) @ offsets)
        pairs = zip(tangents, seeds, strict=True)
        slope = sum(casadi.reshape(tangent, n, size).T @ seed for tangent, seed in pairs)
    else:
        slope = casadi.gradient(value, q)
    both = casadi.Function("both", [q], [value, casadi.densify(slope)], NATIVE if compiled else {})
    return _Buffered(both.map(count) if count > 1 else both, problem.members)


class _Buffered:
    """Calls a function on fixed buffers: converting arguments costs more than a small solve."""

    def __init__(self, function: Any, members: Floats) -> None:
        self._function, self._members = function, members  # The buffer owns neither.
        self._results = [np.zeros(len(members)), np.zeros(members.shape)]
        self._buffer, self._run = function.buffer()
        self._buffer.set_arg(0, members.data)
        for i, result in enumerate(self._results):
            self._buffer.set_res(i, result.data)

    def __call__(self) -> list[Floats]:
        self._run()
        return self._results
