"""Ways to pose a problem that cannot change its answer."""

from dataclasses import dataclass

import numpy as np

import pullback as pb


@dataclass
class Posing:
    """The fit sees `units * p` for each copy, shuffled by `order`, and `size * (f + offset)`."""

    units: np.ndarray
    order: np.ndarray
    size: float
    offset: float
    has_idle_bounds: bool
    by_least_squares: bool
    is_eager: bool

    @classmethod
    def draw(cls, rng, problem):
        copies = rng.choice([1, 2, rng.integers(3, 12), rng.integers(12, 51), 50], p=SHARES)
        if problem.answer is None or problem.may_be_lost:
            copies = copies if rng.random() < 0.1 else min(copies, 3)  # Each costs a long walk.
        shape, decades = (copies, len(problem.start)), rng.choice([0, 3, 12, 12])
        by_least_squares = problem.is_squares and rng.random() < 0.5
        has_offset = not by_least_squares and rng.random() < 0.4
        return cls(
            units=10 ** rng.uniform(-decades, decades, shape),
            order=rng.permutation(shape[0] * shape[1]),
            size=10 ** rng.uniform(-decades, decades),
            offset=has_offset * rng.choice([-1, 1]) * 10 ** rng.uniform(0, 9),
            has_idle_bounds=problem.answer is not None and rng.random() < 0.3,
            by_least_squares=by_least_squares,
            is_eager=rng.random() < 0.3,
        )

    def __str__(self):
        fitter = "least_squares" if self.by_least_squares else "minimize"
        return (
            f"{len(self.units)} copies by {fitter}, in units from {self.units.min():.0e} to "
            f"{self.units.max():.0e}, times {self.size:.0e}, offset by {self.offset:.0e}"
            f"{', with idle bounds' * self.has_idle_bounds}{', eagerly' * self.is_eager}"
        )

    def posed(self, values):
        return (values * self.units).ravel()[self.order]

    def natural(self, values):
        return values[np.argsort(self.order)].reshape(self.units.shape) / self.units

    def fit(self, problem):
        def terms(x):
            if self.is_eager:
                bool(x[0] > 0)  # Cannot be traced.
            p = self.natural(x)
            return problem.terms([p[:, i : i + 1] for i in range(p.shape[1])])

        def objective(x):
            total = pb.sum(terms(x) ** 2) / 2 if problem.is_squares else pb.sum(terms(x))
            return self.size * (total + self.offset)

        start, bounds = self.posed(problem.start), tuple(map(self.posed, self.bounds(problem)))
        options = {"bounds": bounds, "max_steps": 300 if problem.answer is None else 2000}
        if self.by_least_squares:
            return pb.optim.least_squares(lambda x: self.size * terms(x), start, **options)
        return pb.optim.minimize(objective, start, **options)

    def bounds(self, problem):
        if not self.has_idle_bounds:
            return problem.lower, problem.upper
        reach = 3 * np.fmax(np.abs(problem.answer), np.abs(problem.start)) + 1
        return np.maximum(problem.lower, -reach), np.minimum(problem.upper, reach)

    def errors(self, problem):
        """What the standard errors should be, in natural units."""
        if self.by_least_squares:
            count = problem.terms(list(problem.start[:, None, None])).size
            return problem.linear_errors * np.sqrt(problem.squares / (count - problem.rank))
        return problem.errors / np.sqrt(self.size)


# Of 1, 2, a few, many and 50 copies. The last take the five-parameter curve beyond a dense Hessian.
SHARES = [0.5, 0.15, 0.15, 0.1, 0.1]
