"""Equations in unknowns of size 1, with one parameter `a`, which is 0 where they are solved.

A problem is `copies` independent systems of `size` unknowns, in an array of that shape. Its numbers
are in `data`, so that problems of one form share their machine code.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import pullback as pb


@dataclass(frozen=True)
class Problem:
    name: str
    equations: Callable  # Of (u, a, data).
    data: tuple
    start: np.ndarray
    bracket: tuple | None = None
    answer: tuple | None = None  # The root and its first two derivatives in `a`, if it has them.
    condition: float = 1.0  # How far a change of 1 in the equations can move the root.
    bend: float = 1.0  # The reciprocal of the distance over which the slopes change.

    def __str__(self):
        return f"{self.name} {self.start.shape}{' in a bracket' if self.bracket else ''}"


@dataclass(frozen=True)
class Curve:
    """A rising function of one variable. `value` takes a module, and the slopes only NumPy."""

    value: Callable
    slope: Callable
    curvature: Callable
    bend: float = 1.0
    noise: float = 1.0  # Its rounding, beside that of a single function.
    lowest: float = -np.inf  # Where its domain ends.

    def equations(self, u, a, data):
        """rows (curve(columns u) - level - a drift), for each copy."""
        rows, columns, level, drift = data
        return (self.value(pb, u @ columns.T) - level - a * drift) @ rows.T


def chebyshev(xp, v):
    """v + T_30(v / 20) / 4, by a recurrence whose terms cancel at every step."""
    older, old = 1.0, v / 20
    for _ in range(29):
        older, old = old, v / 10 * old - older
    return v + old / 4


def in_a_loop(xp, v):
    """(1 + v / 16)^16 + v, which hides its arithmetic in a loop."""
    if xp is np:
        return (1 + v / 16) ** 16 + v
    return pb.fori_loop(0, 4, lambda _, y: y * y, 1 + v / 16) + v


def by_factoring(xp, v):
    """log(v + 2), which raises outside its domain."""
    return 2 * xp.log(xp.linalg.cholesky((v + 2)[..., None, None])[..., 0, 0])


T30 = np.polynomial.Chebyshev.basis(30, domain=[-20, 20]) / 4
CURVES = {
    "saturating": Curve(
        lambda xp, v: 0.1 * v + xp.tanh(5 * v),
        lambda v: 0.1 + 5 / np.cosh(5 * v) ** 2,
        lambda v: -50 * np.tanh(5 * v) / np.cosh(5 * v) ** 2,
        bend=10,
    ),
    "exponential": Curve(lambda xp, v: xp.exp(v), np.exp, np.exp),
    "arctangent": Curve(
        lambda xp, v: xp.atan(v), lambda v: 1 / (1 + v * v), lambda v: -2 * v / (1 + v * v) ** 2
    ),
    "quintic": Curve(lambda xp, v: v + v**5, lambda v: 1 + 5 * v**4, lambda v: 20 * v**3, bend=4),
    "kepler": Curve(
        lambda xp, v: v - 0.8 * xp.sin(v),
        lambda v: 1 - 0.8 * np.cos(v),
        lambda v: 0.8 * np.sin(v),
        bend=2,
    ),
    "logarithm": Curve(
        lambda xp, v: xp.log(v + 2), lambda v: 1 / (v + 2), lambda v: -1 / (v + 2) ** 2, lowest=-2
    ),
    "factored": Curve(by_factoring, lambda v: 1 / (v + 2), lambda v: -1 / (v + 2) ** 2, lowest=-2),
    "kinked": Curve(
        lambda xp, v: v + 30 * xp.maximum(v - 1.5, 0) + 0.9 * xp.maximum(-1.5 - v, 0),
        np.ones_like,
        np.zeros_like,
    ),
    "recurrence": Curve(chebyshev, lambda v: 1 + T30.deriv()(v), T30.deriv(2), bend=2),
    "loop": Curve(
        in_a_loop, lambda v: (1 + v / 16) ** 15 + 1, lambda v: 15 / 16 * (1 + v / 16) ** 14, noise=4
    ),
}
SHAPES = [(1, 1)] * 6 + [(1, 2)] * 2 + [(1, 3)] * 2 + [(2, 3), (7, 1), (7, 2), (50, 1)]


def draw_mixing(rng, size):
    """A well-conditioned matrix. Some have zeros, and some rounding error in place of zeros."""
    spread = rng.uniform(-0.8, 0.8, (size, size)) / size
    kept = rng.random((size, size)) < rng.choice([0.4, 1])
    return np.eye(size) + np.where(kept, spread, rng.choice([0, 1e-17]) * spread)


def draw_bracket(rng, start, root, lowest):
    lower = max(min(start, root) - 10 ** rng.uniform(-1, 0.7), lowest + 0.01)
    upper = max(start, root) + 10 ** rng.uniform(-1, 0.7)
    return (lower, upper) if rng.random() < 0.8 else (upper, lower)


def draw_curve(rng):
    name = rng.choice(list(CURVES))
    curve, (copies, size) = CURVES[name], SHAPES[rng.integers(len(SHAPES))]
    rows, columns = draw_mixing(rng, size), draw_mixing(rng, size)
    v = rng.uniform(-1, 1, (copies, size)) * (rng.random((copies, size)) < 0.85)
    drift = rng.uniform(0.5, 1.5, v.shape)
    first = drift / curve.slope(v)
    inverse = np.linalg.inv(columns)
    answer = [w @ inverse.T for w in (v, first, -curve.curvature(v) * first**2 / curve.slope(v))]

    distance = rng.choice([0, 1e-6, 0.3, 3, 6], p=[0.05, 0.05, 0.2, 0.4, 0.3])
    start = np.maximum(v + distance * rng.uniform(-1, 1, v.shape), curve.lowest + 0.1) @ inverse.T
    bracket = None
    if v.size == 1 and rng.random() < 0.5:
        bracket = draw_bracket(rng, start.item(), answer[0].item(), curve.lowest / columns.item())
        if name in ("exponential", "arctangent", "quintic") and rng.random() < 0.3:
            bracket = (min(bracket), np.inf)
    data = (rows, columns, curve.value(np, v), drift)
    condition = max(1, 1 / curve.slope(v).min()) * np.linalg.cond(rows) * np.linalg.cond(columns)
    condition *= curve.noise
    return Problem(name, curve.equations, data, start, bracket, answer, condition, curve.bend)


def polar(u, a, data):
    radius, angle = u[:, 0], u[:, 1]
    return pb.stack([radius * pb.cos(angle) - a, radius * pb.sin(angle)], 1) - data[0]


def draw_polar(rng):
    """Polar coordinates. At a right angle the Jacobian has rounding error in place of zeros."""
    radius, angle = rng.uniform(1, 2), rng.choice([np.pi / 2, 0, rng.uniform(-2, 2)])
    cos, sin = np.cos(angle), np.sin(angle)
    answer = [[radius, angle], [cos, -sin / radius], [sin**2 / radius, 2 * sin * cos / radius**2]]
    start = np.array([answer[0]]) + rng.uniform(-0.5, 0.5, (1, 2))
    data = (radius * np.array([cos, sin]),)
    return Problem("polar", polar, data, start, answer=np.array(answer)[:, None])


def tangent(u, a, data):
    return pb.tan(u) - data[0] - a


def draw_beside_a_pole(rng):
    """The bracket ends where the Newton step is as short as it is at the root."""
    root = rng.uniform(-1, 1, (1, 1))
    first = np.cos(root) ** 2
    answer = (root, first, -first * np.sin(2 * root))
    end = np.pi / 2 - 1e-6
    return Problem("tangent", tangent, (np.tan(root),), 0 * root, (-end, end), answer, bend=4)


def conserved(u, a, data):
    """Each state passes a share to the next. The last equation says that the total stays."""
    passed = (data[0] + a) * pb.tanh(u)
    after = u - passed + pb.roll(passed, 1, axis=1)
    return pb.concat([(after - u)[:, :-1], (pb.sum(after, 1) - pb.sum(u, 1))[:, None]], 1)


def dependent(u, a, data):
    passed = (data[0] + a) * pb.tanh(u)
    return pb.roll(passed, 1, axis=1) - passed


# The equations, the number of unknowns, and whether they change sign.
UNANSWERABLE = {
    "no crossing": (lambda u, a, data: u * u + data[0] + a, 1, False),
    "double root": (lambda u, a, data: (u - data[0]) ** 2 + a, 1, False),
    "expanded double root": (lambda u, a, data: u * u - 2 * u + 1 + a, 1, False),
    "triple root": (lambda u, a, data: (u - data[0]) ** 3 + a, 1, True),
    "asymptote": (lambda u, a, data: pb.tanh(u) - 1 + a, 1, False),
    "jump": (lambda u, a, data: u + a + pb.where(u > 0, data[0], -data[0]), 1, True),
    "pole": (lambda u, a, data: 1 / (u - data[0]) + a, 1, True),
    "conserved total": (conserved, 3, False),
    "dependent equations": (dependent, 3, False),
}


def draw_unanswerable(rng):
    name = rng.choice(list(UNANSWERABLE))
    equations, size, changes_sign = UNANSWERABLE[name]
    bracket = (
        (-rng.uniform(1, 3), rng.uniform(2, 3)) if changes_sign and rng.random() < 0.6 else None
    )
    data = (rng.uniform(0.3, 0.9, size),)
    return Problem(name, equations, data, rng.uniform(1.3, 2, (1, size)), bracket)


def draw_problem(rng):
    draws = [draw_curve, draw_polar, draw_beside_a_pole, draw_unanswerable]
    return draws[rng.choice(len(draws), p=[0.78, 0.05, 0.02, 0.15])](rng)
