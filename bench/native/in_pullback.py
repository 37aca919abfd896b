"""pullback, with its discrete adjoint."""

from typing import Any

import numpy as np

import pullback as pb
from models import Call
from native.problems import PROBLEMS


def gradient(_tool: str, workload: str, rtol: float, method: Any) -> Call:
    """An ensemble is a `vmap`."""
    problem = PROBLEMS[workload]()
    ode, atol = problem.ode, problem.atol(rtol)

    def loss(p: pb.Array) -> Any:
        f = lambda t, y, p: ode.slopes(pb, t, y, p)
        solution = pb.ode.solve(f, ode.y0, ode.ts, p, method=method, rtol=rtol, atol=atol)
        return ode.loss(pb, solution.ys)

    if len(problem.members) == 1:
        both, p = pb.jit(pb.value_and_grad(loss)), pb.asarray(ode.parameters)
    else:
        both, p = pb.jit(pb.vmap(pb.value_and_grad(loss))), pb.asarray(problem.members)
    return lambda: [np.asarray(part) for part in both(p)]
