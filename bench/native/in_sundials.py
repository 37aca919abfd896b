"""SUNDIALS: the adjoint of CVODES with KLU, called from C, on a model that CasADi generates."""

import ctypes
import os
import subprocess
from pathlib import Path

import casadi
import numpy as np

from models import Call, Floats
from native.problems import PROBLEMS, Problem
from native.symbolic import trace


def _build(problem: Problem, optimisation: str) -> ctypes.CDLL:
    """Generates model.c in the working folder, and compiles it into cvodes_adjoint.c."""
    system = trace(problem)
    t, y, p, slopes = system.t, system.y, system.p, system.slopes
    y_bar = type(y).sym("y_bar", y.numel())
    jacobian = casadi.jacobian(slopes, y)
    # CVODES adds the identity, and would reallocate the matrix if it lacked a diagonal.
    jacobian = casadi.project(jacobian, jacobian.sparsity() + casadi.Sparsity.diag(y.numel()))
    outputs = {
        "model_slopes": casadi.densify(slopes),
        "model_jacobian": jacobian,
        "adjoint_slopes": casadi.densify(-casadi.jtimes(slopes, y, y_bar, True)),
        "adjoint_jacobian": -jacobian.T,
        # In the logarithms of the parameters, so that one absolute tolerance suits them all.
        "gradient_slopes": casadi.densify(-p * casadi.jtimes(slopes, p, y_bar, True)),
    }
    generator, work = casadi.CodeGenerator("model.c"), 0
    for name, output in outputs.items():
        f = casadi.Function(name, [t, y, p, y_bar], [output])
        generator.add(f)
        work = max(work, f.sz_arg(), f.sz_res(), f.sz_iw(), f.sz_w())
    generator.generate()

    prefix, library = os.environ["SUNDIALS_PREFIX"], Path("model.so").resolve()
    command = [os.environ.get("CC", "cc"), optimisation, "-march=native", "-shared", "-fPIC"]
    command += [f"-DWORK={work}", "-I.", f"-I{prefix}/include", f"-I{prefix}/include/suitesparse"]
    command += [str(Path(__file__).with_name("cvodes_adjoint.c")), "-o", str(library)]
    command += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lm"]
    command += [f"-lsundials_{part}" for part in ("cvodes", "sunlinsolklu", "core")]
    subprocess.run(command, check=True)
    return ctypes.CDLL(str(library))


def gradient(_tool: str, workload: str, rtol: float, optimisation: str = "-O3") -> Call:
    """The loss is scaled to a largest weight of 1, which puts the adjoint on the states' scale."""
    problem = PROBLEMS[workload]()
    ode, scale = problem.ode, problem.weight.max()
    solve = _build(problem, optimisation).value_and_gradient
    result = np.zeros(1 + len(ode.parameters))
    arrays = [ode.parameters, ode.y0, ode.ts, problem.weight / scale, problem.centre, result]
    arguments = [
        *map(ctypes.c_double, (rtol, problem.atol(rtol))),
        *map(len, (ode.parameters, ode.y0, ode.ts)),
        *(array.ctypes for array in arrays),
    ]

    def call() -> tuple[float, Floats]:
        if line := solve(*arguments):
            raise RuntimeError(f"CVODES failed at line {line} of cvodes_adjoint.c.")
        return scale * result[0], scale * result[1:] / ode.parameters

    return call
