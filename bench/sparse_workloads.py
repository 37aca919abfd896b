"""The workloads of sparse_scaling.py. Each takes the tool first, as `measure` asks."""

from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import pullback as pb
import stiff_models
from models import Call, Floats

SPECIES, REACTIONS = 500, 800
BRATU_SIDE = 50


def laplacian(side: int, axes: int) -> Any:
    """The negative Laplacian of a grid with zeros around it."""
    line = scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(side, side))
    grid = line
    for _ in range(axes - 1):
        grid = scipy.sparse.kronsum(grid, line)
    return grid


def crossed_effects() -> Any:
    """The Hessian of a mixed model in which 2,972 students give 73,421 ratings to 1,128 lecturers.

    The sizes are those of lme4's InstEval, and so is the spread of each side's counts. The pairs
    are seeded. They have no departments, so the lecturers' block fills in more than the real one.
    """
    rng, ratings = np.random.default_rng(0), 73_421

    def indicators(levels: int, spread: float) -> Any:
        shares = rng.lognormal(0, spread, levels)
        chosen = rng.choice(levels, ratings, p=shares / shares.sum())
        return scipy.sparse.eye_array(levels, format="csr")[chosen]

    design = scipy.sparse.hstack([indicators(2972, 0.66), indicators(1128, 0.99)])
    return design.T @ design + scipy.sparse.eye_array(design.shape[1])


def matrix(grid: tuple[int, int] | None) -> Any:
    """The Laplacian with that side and number of axes, or else the crossed effects' Hessian."""
    return crossed_effects() if grid is None else laplacian(*grid)


def cholesky(_tool: str, grid: tuple[int, int] | None) -> Call:
    """The log determinant. The first call analyses the pattern, and every call factors."""
    a = pb.sparse.asmatrix(matrix(grid))
    logdet = pb.jit(lambda a: pb.sparse.cholesky(a).logdet())
    return lambda: np.asarray(logdet(a))


def network(_tool: str, style: str) -> Call:
    """The gradient in the rates of seeded reactions A + B -> C + D, which span four decades."""
    rng = np.random.default_rng(0)
    # Every species takes part, and none is on both sides of a reaction.
    first = np.arange(REACTIONS) % SPECIES
    others = np.array([1 + rng.choice(SPECIES - 1, 3, replace=False) for _ in first])
    a, (b, c, d) = first, (first + others.T) % SPECIES
    rates, y0 = 10 ** rng.uniform(-1, 3, REACTIONS), rng.uniform(0.5, 1.5, SPECIES)

    def in_scalars(_t: pb.Array, y: pb.Array, k: pb.Array) -> list[Any]:
        slopes: list[Any] = [0.0] * SPECIES
        for j in range(REACTIONS):
            flux = k[j] * y[a[j]] * y[b[j]]
            slopes[a[j]] -= flux
            slopes[b[j]] -= flux
            slopes[c[j]] += flux
            slopes[d[j]] += flux
        return slopes

    signs, reactions = np.repeat([-1, -1, 1, 1], REACTIONS), np.tile(np.arange(REACTIONS), 4)
    stoichiometry = pb.sparse.matrix(signs, np.r_[a, b, c, d], reactions, (SPECIES, REACTIONS))

    def in_arrays(_t: pb.Array, y: pb.Array, k: pb.Array) -> pb.Array:
        return stoichiometry @ (k * y[a] * y[b])

    def loss(k: pb.Array) -> pb.Array:
        f = in_scalars if style == "scalars" else in_arrays
        return pb.mean(pb.ode.solve(f, y0, np.linspace(0, 10, 11), k).ys ** 2)

    gradient = pb.jit(pb.grad(loss))
    return lambda: np.asarray(gradient(rates)) * rates


def brusselator(_tool: str, side: int) -> Call:
    """The gradient in every cell's parameters, at the default method and tolerances."""
    model = stiff_models.brusselator(side)
    f = lambda t, y, p: model.slopes(pb, t, y, p)
    gradient = pb.jit(pb.grad(lambda p: model.loss(pb, pb.ode.solve(f, model.y0, model.ts, p).ys)))
    return lambda: np.asarray(gradient(model.parameters))


def brusselator_pattern(side: int) -> Any:
    """A positive definite matrix with the pattern of the Brusselator's Jacobian."""
    model = stiff_models.brusselator(side)
    jacobian = pb.sparse.jacobian(lambda y: model.slopes(pb, 0, y, model.parameters))(model.y0)
    ones = pb.sparse.matrix(1.0, jacobian.rows, jacobian.columns, jacobian.shape)
    return (ones + 10 * pb.sparse.eye(len(model.y0))).to_scipy()


def bratu(tool: str) -> Call:
    """Solves -laplacian(u) = 6 exp(u) on the unit square. SciPy is given the Jacobian."""
    strength = 6 / (BRATU_SIDE + 1) ** 2

    def residual(u: pb.Array, strength: pb.Array) -> pb.Array:
        edged = pb.pad(u, 1)
        around = edged[2:, 1:-1] + edged[:-2, 1:-1] + edged[1:-1, 2:] + edged[1:-1, :-2]
        return 4 * u - around - strength * pb.exp(u)

    if tool == "pullback":
        solve = pb.jit(lambda strength: pb.root(residual, np.zeros((BRATU_SIDE,) * 2), strength))
        return lambda: np.asarray(solve(strength))

    stencil = laplacian(BRATU_SIDE, 2).tocsc()

    def newton() -> Floats:
        u = np.zeros(BRATU_SIDE**2)
        for _ in range(20):
            source = strength * np.exp(u)
            jacobian = stencil - scipy.sparse.diags_array(source, format="csc")
            # SuperLU's ordering for a symmetric pattern, which fills less than its default.
            factors = scipy.sparse.linalg.splu(
                jacobian, "MMD_AT_PLUS_A", options={"SymmetricMode": True}
            )
            step = factors.solve(stencil @ u - source)
            u -= step
            if np.abs(step).max() < 1e-8:  # The error left is about its square.
                return u
        raise RuntimeError("Newton's method did not converge.")

    return newton
