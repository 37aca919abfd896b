"""One solve's gradient in CasADi with CVODES, its right-hand side compiled to native code."""

import types

import casadi

import models
from models import Call, Ode

xp = types.SimpleNamespace(
    floor=casadi.floor,
    cos=casadi.cos,
    where=casadi.if_else,
    mean=lambda x: casadi.sum2(casadi.sum1(x)) / x.numel(),
)


def ode(model: Ode, rtol: float = models.RTOL) -> Call:
    sizes = {"t": 1, "x": len(model.y0), "p": len(model.parameters)}
    system = {name: casadi.SX.sym(name, size) for name, size in sizes.items()}
    system["ode"] = casadi.vertcat(*model.slopes(xp, *system.values()))
    native = {"jit": True, "compiler": "shell", "jit_options": {"flags": ["-O3", "-march=native"]}}
    options = {
        "reltol": rtol,
        "abstol": rtol * models.ATOL / models.RTOL,
        "max_num_steps": 10**6,
        "common_options": {"final_options": native},
    }
    if not model.stiff:
        options |= {"linear_multistep_method": "adams", "nonlinear_solver_iteration": "functional"}
    solve = casadi.integrator("solve", "cvodes", system, model.ts[0], model.ts, options)
    p = casadi.MX.sym("p", sizes["p"])
    loss = model.loss(xp, solve(x0=model.y0, p=p)["xf"].T)
    gradient = casadi.Function("gradient", [p], [casadi.gradient(loss, p)])
    return lambda: gradient(model.parameters).full()
