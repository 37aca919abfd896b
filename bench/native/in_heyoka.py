"""heyoka's Taylor series of the variational equations, compiled by LLVM."""

from typing import Any

import casadi
import heyoka
import numpy as np

from models import Call, Floats
from native.problems import PROBLEMS, Problem
from native.symbolic import Switches, trace, translator

LANES = 8


def gradient(_tool: str, workload: str, rtol: float, compact: bool = False) -> Call:
    """`compact` compiles loops in place of straight-line code, which a large model needs."""
    heyoka.llvm_state.set_diskcache_enabled(False)
    problem, switches = PROBLEMS[workload](), Switches()
    ode, system = problem.ode, trace(problem, switches)
    n, size = len(ode.y0), len(ode.parameters)

    # The modes follow the parameters. The slopes are continuous, so no switch moves the tangents.
    y = heyoka.make_vars(*(f"y{i}" for i in range(n)))
    p = [heyoka.par[i] for i in range(size + len(switches.modes))]
    symbols = [system.t, *system.y.elements(), *system.p.elements(), *switches.modes]
    names = list(zip(symbols, [heyoka.time, *y, *p], strict=True))
    translate = translator(names, heyoka.expression, COS=heyoka.cos)
    slopes = map(translate, system.slopes.elements())
    equations = heyoka.var_ode_sys(list(zip(y, slopes, strict=True)), p[:size])
    options = {"tol": rtol, "fast_math": True, "compact_mode": compact}
    if len(problem.members) > 1:
        y0 = np.tile(ode.y0[:, None], LANES)
        return _ensemble(problem, heyoka.taylor_adaptive_batch(equations, y0, **options))

    def event(index: int) -> Any:
        after = casadi.Function("after", [casadi.vertcat(*symbols)], [switches.after(index)])

        def switch(solver: Any, _direction: int) -> bool:
            point = np.concatenate([[solver.time], solver.state[:n], solver.pars])
            solver.pars[size:] = after(point).nonzeros()
            return True

        margin = translate(switches.margins[index])
        return heyoka.t_event(margin, callback=switch, direction=heyoka.event_direction.negative)

    events = [event(index) for index in range(len(switches.modes))]
    modes = switches.at([system.t, system.y, system.p], [ode.ts[0], ode.y0, ode.parameters])
    values = np.append(ode.parameters, modes)
    solver = heyoka.taylor_adaptive(equations, ode.y0, pars=values, t_events=events, **options)
    start = solver.state.copy()

    def call() -> tuple[float, Floats]:
        solver.time, solver.state[:], solver.pars[:] = ode.ts[0], start, values
        if events:
            solver.reset_cooldowns()
        states = solver.propagate_grid(ode.ts)[-1]
        value, slope = problem.loss_and_slope(states[:, :n])
        return value, slope.ravel() @ states[:, n:].reshape(-1, size)

    return call


def _ensemble(problem: Problem, solver: Any) -> Call:
    """Solves `LANES` members at a time."""
    ts, n = problem.ode.ts, len(problem.ode.y0)
    start, grid = solver.state.copy(), np.tile(ts[:, None], LANES)
    values, gradients = np.empty(len(problem.members)), np.empty(problem.members.shape)

    def call() -> tuple[Floats, Floats]:
        for first in range(0, len(values), LANES):
            batch = slice(first, first + LANES)
            solver.set_time(ts[0])
            solver.state[:], solver.pars[:] = start, problem.members[batch].T
            states = solver.propagate_grid(grid)[-1]
            offsets = states[:, :n] - problem.centre[:, None]
            weighted = problem.weight[:, None] * offsets
            tangents = states[:, n:].reshape(len(ts), n, -1, LANES)
            values[batch] = np.einsum("tyl,tyl->l", weighted, offsets)
            gradients[batch] = 2 * np.einsum("tyl,typl->pl", weighted, tangents).T
        return values, gradients

    return call
