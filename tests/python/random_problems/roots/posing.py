"""Ways to pose a problem that cannot change its answer."""

import functools
from dataclasses import dataclass

import numpy as np

import pullback as pb

MODES = {
    "value": [],
    "forward": [pb.jacfwd],
    "reverse": [pb.jacrev],
    "forward over reverse": [pb.jacrev, pb.jacfwd],
    "reverse over forward": [pb.jacfwd, pb.jacrev],
}
MEMBERS = 5


@functools.cache
def solver(equations, shape, mode, wrapping):
    """From the arguments of a posing to the root and its derivatives, in the posing's units."""

    def root(a, start, bracket, data, units, origin, weights, unknown_order, equation_order):
        def f(x, a):
            u = pb.reshape(((x - origin) / units)[unknown_order], shape)
            return weights * pb.zeros_like(x).at[equation_order].add(
                pb.ravel(equations(u, a, data))
            )

        return pb.root(f, start, a, bracket=bracket)

    functions = [root]
    for derivative in MODES[mode]:
        functions.append(derivative(functions[-1]))
    run = lambda *args: [function(*args) for function in functions]
    if "vmap" in wrapping:
        run = pb.vmap(run, in_axes=(0, 0, *[None] * 7))
    return pb.jit(run) if "jit" in wrapping else run


@dataclass(frozen=True)
class Posing:
    """The solver sees x = origin + units u, and the equations times their weights."""

    dtype: type
    units: np.ndarray
    origin: np.ndarray
    weights: np.ndarray
    unknown_order: np.ndarray  # For each u, its place in x.
    equation_order: np.ndarray
    mode: str
    wrapping: str

    @classmethod
    def draw(cls, rng, problem):
        n = problem.start.size
        dtype = np.float32 if rng.random() < 0.25 else np.float64
        scales = lambda: (10 ** (rng.uniform(-12, 12, n) * (rng.random() < 0.85))).astype(dtype)
        units, unknown_order = scales(), rng.permutation(n)
        shift = np.zeros(n)
        place = rng.choice(["none", "far", "root"], p=[0.45, 0.4, 0.15])
        if place == "far" and problem.name != "tangent":  # Its bracket would round past the pole.
            digits = 2.5 if dtype == np.float32 else 10
            shift = rng.choice([-1, 0, 1], n, p=[0.4, 0.2, 0.4]) * 10 ** rng.uniform(0, digits, n)
        elif place == "root" and problem.answer is not None:
            shift[unknown_order] = -problem.answer[0].ravel()
        return cls(
            dtype,
            units,
            (shift * units).astype(dtype),
            scales() * rng.choice([-1, 1], n).astype(dtype),
            unknown_order,
            rng.permutation(n),
            str(rng.choice(list(MODES))),
            str(rng.choice(["eager", "jit", "vmap", "jit of vmap"], p=[0.5, 0.2, 0.15, 0.15])),
        )

    def __str__(self):
        sizes = lambda x: f"{np.abs(x).min():.0e} to {np.abs(x).max():.0e}"
        return (
            f"{self.dtype.__name__}, {self.mode}, {self.wrapping}, units {sizes(self.units)}, "
            f"weights {sizes(self.weights)}, origin {sizes(self.origin / self.units)} units away"
        )

    def placed(self, u):
        x = np.empty(self.units.size)
        x[self.unknown_order] = np.ravel(u)
        return (self.origin + self.units * x).astype(self.dtype)

    def run(self, problem):
        """The root and its derivatives, in the problem's own terms."""
        a, start = np.zeros((), self.dtype), self.placed(problem.start)
        if "vmap" in self.wrapping:
            a, start = np.tile(a, MEMBERS), np.tile(start, (MEMBERS, 1))
        results = solver(problem.equations, problem.start.shape, self.mode, self.wrapping)(
            a,
            start,
            problem.bracket and tuple(map(self.placed, problem.bracket)),
            tuple(each.astype(self.dtype) for each in problem.data),
            self.units,
            self.origin,
            self.weights,
            self.unknown_order,
            self.equation_order,
        )
        results = [np.asarray(each, float) for each in results]
        results[0] = results[0] - self.origin
        shape = (-1, *problem.start.shape)
        return [(each / self.units)[..., self.unknown_order].reshape(shape) for each in results]

    def tolerance(self, problem, order):
        """What rounding explains: of the equations, and of x far from its origin."""
        distance = np.abs(self.origin / self.units).max()
        error = np.finfo(self.dtype).eps * (16 * problem.condition + 2 * distance)
        return error * (4 * problem.bend * max(1, np.abs(problem.answer[1]).max())) ** order
