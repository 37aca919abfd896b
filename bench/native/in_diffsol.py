"""diffsol, whose models are written in its language DiffSL and compiled by LLVM."""

import operator
from dataclasses import dataclass

import numpy as np
import pydiffsol

import stiff_models
from models import Call, Floats
from native.problems import PROBLEMS, Problem
from native.symbolic import trace, translator


@dataclass(frozen=True)
class Code:
    """An expression of DiffSL."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __neg__(self) -> "Code":
        return Code(f"(-{self})")

    def __add__(self, other: "Code") -> "Code":
        return Code(f"({self} + {other})")

    def __sub__(self, other: "Code") -> "Code":
        return Code(f"({self} - {other})")

    def __mul__(self, other: "Code") -> "Code":
        return Code(f"({self} * {other})")

    def __truediv__(self, other: "Code") -> "Code":
        return Code(f"({self} / {other})")


def _number(x: float) -> Code:
    return Code(f"({float(x)!r})")


def _tensor(name: str, *elements: object) -> str:
    return f"{name} {{ {', '.join(map(str, elements))} }}\n"


def _in_scalars(problem: Problem) -> str:
    system, y0 = trace(problem), problem.ode.y0
    y = [Code(f"y{i}") for i in range(len(y0))]
    p = [Code(f"p{i}") for i in range(system.p.numel())]
    symbols = [system.t, *system.y.elements(), *system.p.elements()]
    translate = translator(
        list(zip(symbols, [Code("t"), *y, *p], strict=True)),
        _number,
        COS=lambda x: Code(f"cos({x})"),
        # DiffSL has no floor. This one holds from -1 to 5, which covers the heart's beats.
        FLOOR=lambda x: Code(f"({' + '.join(f'heaviside({x} - {k})' for k in range(5))} - 1)"),
        IF_ELSE_ZERO=operator.mul,
        LT=lambda a, b: Code(f"(1 - heaviside({a - b}))"),
        NOT=lambda x: Code(f"(1 - {x})"),
    )
    return (
        _tensor("in_i", *(f"{name} = 1" for name in p))
        + _tensor("u_i", *(f"{name} = {start}" for name, start in zip(y, y0, strict=True)))
        + _tensor("F_i", *map(translate, system.slopes.elements()))
    )


def _on_grid(problem: Problem) -> str:
    """The stencil is a sparse matrix, whose products must be tensors of their own."""
    cells, parameters = problem.side**2, ["a", "b", "c", "d"]
    ranges = (f"({i * cells}:{(i + 1) * cells}): {name} = 1" for i, name in enumerate(parameters))
    fields = (Code(f"{name}_i") for name in ["x", "y", *parameters])
    return (
        _tensor("in_i", *ranges)
        + _tensor("L_ij", *(f"({i}, {j}): {value}" for i, j, value in problem.laplacian()))
        + _tensor("xstart_i", *map(_number, problem.ode.y0[:cells]))
        + _tensor("ystart_i", *map(_number, problem.ode.y0[cells:]))
        + _tensor("u_i", "x = xstart_i", "y = ystart_i")
        + _tensor("Lx_i", "L_ij * x_j")
        + _tensor("Ly_i", "L_ij * y_j")
        + _tensor("F_i", *stiff_models.brusselator_terms(lambda w: Code(f"L{w}"), *fields))
    )


def gradient(
    _tool: str, workload: str, rtol: float, adjoint: bool = False, sparse: bool = False
) -> Call:
    """By forward sensitivities or the adjoint. `sparse` is faer's LU, and otherwise it is dense."""
    problem = PROBLEMS[workload]()
    ts = problem.ode.ts
    ode = pydiffsol.Ode(
        _on_grid(problem) if problem.side else _in_scalars(problem),
        jit_backend=pydiffsol.llvm,
        ode_solver=pydiffsol.bdf if problem.ode.stiff else pydiffsol.tsit45,
        matrix_type=pydiffsol.faer_sparse if sparse else pydiffsol.nalgebra_dense,
    )
    ode.rtol, ode.atol = rtol, problem.atol(rtol)
    ode.options.min_timestep = 1e-30  # A stiff adjoint's first step is below the default.
    if adjoint:
        ode.sens_rtol, ode.sens_atol = rtol, rtol * (problem.weight.max() if problem.side else 0.1)

    def forward(p: Floats) -> tuple[float, Floats]:
        solution = ode.solve_fwd_sens(p, ts)
        value, slope = problem.loss_and_slope(solution.ys.T)
        return value, np.reshape(solution.sens, (len(p), -1)) @ slope.T.ravel()

    def backward(p: Floats) -> tuple[float, Floats]:
        solution, checkpoints = ode.solve_adjoint_fwd(p, ts)
        value, slope = problem.loss_and_slope(solution.ys.T)
        return value, ode.solve_adjoint_bkwd(solution, checkpoints, slope.T).ravel()

    return lambda: list(zip(*map(backward if adjoint else forward, problem.members), strict=True))
