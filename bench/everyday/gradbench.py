"""The tasks of GradBench (github.com/gradbench/gradbench) that are not in `adbench`.

They have its names and follow its specifications, but their inputs are synthetic.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from everyday.libraries import Function, Library
from everyday.workload import Builder, Workload


def kmeans(lib: Library, rng: Generator) -> Workload:
    """Newton's step for 100 centres among 10,000 points in 16 dimensions."""
    xp = lib.xp
    clusters, count, dimensions = 100, 10_000, 16

    def cost(centres: Any, points: Any) -> Any:
        norms = xp.sum(points**2, axis=1)[:, None] + xp.sum(centres**2, axis=1)
        return xp.sum(xp.min(norms - 2 * (points @ centres.T), axis=1))

    def newton(centres: Any, points: Any) -> Any:
        # The Hessian is diagonal, so its product with ones is its diagonal.
        slope = lambda moved: lib.grad(cost)(moved, points)
        gradient, curvature = lib.jvp(slope, (centres,), (xp.ones_like(centres),))
        return gradient / curvature

    points = rng.random((count, dimensions))
    centres = points[:clusters] + 1e-3 * rng.normal(size=(clusters, dimensions))
    return Workload(newton, centres, points)


def least_squares(lib: Library, rng: Generator) -> Workload:
    """The squared error of a polynomial of 128 terms against sign(t), at 16,392 points."""
    xp = lib.xp
    terms, points = 128, 16_392

    def error(coefficients: Any, t: Any) -> Any:
        fit = xp.polyval(coefficients[::-1], t)
        return 0.5 * xp.sum((xp.sign(t) - fit) ** 2)

    return Workload(lib.grad(error), rng.random(terms), -1 + np.arange(points) * 2 / (points - 1))


def log_sum_exp(lib: Library, rng: Generator) -> Workload:
    """The log-sum-exp of 1,280,000 numbers, written out in elementary operations."""
    xp = lib.xp

    def value(x: Any) -> Any:
        largest = xp.max(x)
        return largest + xp.log(xp.sum(xp.exp(x - largest)))

    return Workload(lib.grad(value), rng.random(1_280_000))


def determinant(lib: Library, rng: Generator) -> Workload:
    """A 9 by 9 determinant, expanded by minors. All the minors of one size are taken at once."""
    xp = lib.xp
    size = 9

    def expand(matrix: Any, columns: Any) -> Any:
        minors = matrix[-1][columns[-1][:, 0]]
        for row in reversed(range(size - 1)):
            signs = (-1.0) ** np.arange(size - row)
            entries = signs * matrix[row][columns[row]]
            minors = xp.sum(entries * minors.reshape(-1, size - row), axis=1)
        return minors[0]

    # columns[row] lists the columns of each minor that starts at that row.
    columns = [np.arange(size, dtype=np.int32)[None]]
    for width in range(size, 1, -1):
        kept = [[j for j in range(width) if j != struck] for struck in range(width)]
        columns.append(columns[-1][:, kept].reshape(-1, width - 1))
    return Workload(lib.grad(expand), rng.random((size, size)), columns)


def runge_kutta(lib: Library, rng: Generator) -> Workload:
    """100 fixed steps of y[0]' = x[0] and y[i]' = x[i] y[i - 1], with 10,000 states.

    GradBench differentiates the last state, which is exactly 0 at this size. This takes their sum.
    """
    xp = lib.xp
    states, steps = 10_000, 100
    h = 2 / steps

    def total(x: Any) -> Any:
        slope = lambda y: x * xp.concatenate([xp.ones(1), y[:-1]])

        def step(_: Any, y: Any) -> Any:
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            k4 = slope(y + h * k3)
            return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

        return xp.sum(lib.control.fori_loop(0, steps, step, xp.zeros(states)))

    return Workload(lib.grad(total), rng.random(states))


def _minimise(lib: Library, f: Function, mode: Function, start: Any) -> Any:
    """Gradient descent, whose rate doubles after ten gains in a row and halves at a failure.

    `mode` differentiates `f`. If `f` has a `while_loop`, JAX needs it to be a forward mode.
    """
    xp, gradient = lib.xp, mode(f)

    def unfinished(state: Any) -> Any:
        _, _, slope, rate, _ = state
        norm = xp.sqrt(xp.sum(slope**2))
        return (norm > 1e-5) & (rate * norm > 1e-5)

    def step(state: Any) -> Any:
        x, value, slope, rate, gains = state
        trial = x - rate * slope
        reached = f(trial)

        def accept() -> Any:
            tenth = gains == 9
            next_rate = xp.where(tenth, 2 * rate, rate)
            return trial, reached, gradient(trial), next_rate, xp.where(tenth, 0, gains + 1)

        reject = lambda: (x, value, slope, rate / 2, 0 * gains)
        return lib.control.cond(reached < value, accept, reject)

    initial = start, f(start), gradient(start), xp.asarray(1e-5), xp.asarray(0)
    return lib.control.while_loop(unfinished, step, initial)[0]


def particle(lib: Library, _rng: Generator) -> Workload:
    """Moves a charge until it deflects a particle to the origin. The answer is 0.20719187."""
    xp = lib.xp
    dt = 0.1

    def squared_miss(shift: Any) -> Any:
        charges = xp.stack([xp.stack([10.0, 10.0 - shift]), xp.asarray([10.0, 0.0])])
        potential = lambda x: xp.sum(1 / xp.sqrt(xp.sum((x - charges) ** 2, axis=1)))

        def stays_above(state: Any) -> Any:
            x, v = state
            return x[1] + dt * v[1] > 0

        def step(state: Any) -> Any:
            x, v = state
            return x + dt * v, v - dt * lib.grad(potential)(x)

        launch = xp.asarray([0.0, 8.0]), xp.asarray([0.75, 0.0])
        x, v = lib.control.while_loop(stays_above, step, launch)
        return (x[0] - x[1] / v[1] * v[0]) ** 2

    return Workload(lambda start: _minimise(lib, squared_miss, lib.jacfwd, start), 0.0)


def saddle(lib: Library, _rng: Generator) -> Workload:
    """The saddle of |x|^2 - |y|^2, by descent through a descent. Each coordinate is 8.2463e-6."""
    xp = lib.xp
    height = lambda x, y: xp.sum(x**2) - xp.sum(y**2)

    def solve(start: Any) -> Any:
        best_reply = lambda x, mode: _minimise(lib, lambda y: -height(x, y), mode, start)
        x = _minimise(lib, lambda x: height(x, best_reply(x, lib.grad)), lib.jacfwd, start)
        return x, best_reply(x, lib.jacfwd)

    return Workload(solve, np.ones(2))


WORKLOADS: dict[str, Builder] = {
    "kmeans": kmeans,
    "llsq": least_squares,
    "lse": log_sum_exp,
    "det": determinant,
    "ode": runge_kutta,
    "particle": particle,
    "saddle": saddle,
}
