"""A fit in its natural units, with what is known about its answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Problem:
    """`terms(p)` takes a list of columns, with a row for each copy of the problem.

    It returns residuals of unit variance if `is_squares`, and else terms of a negative
    log-likelihood.

    Attributes:
        answer: The minimum, with NaN for what is not determined. None if there is no minimum.
        errors: The standard errors from the Hessian.
        linear_errors: Those from J^T J, for residuals of unit variance.
        squares: The sum of the squared residuals at the minimum.
        rank: How many combinations of the parameters are determined.
        lower, upper: Bounds that the problem cannot do without, or that hold its answer.
        is_mirrored: Whether the sign of each parameter of the answer is open.
        may_be_lost: Whether the start is so poor that a fit may honestly give up.
    """

    name: str
    terms: Callable
    start: np.ndarray
    is_squares: bool
    answer: np.ndarray | None = None
    errors: np.ndarray | None = None
    linear_errors: np.ndarray | None = None
    squares: float = 0.0
    rank: int = 0
    lower: np.ndarray | float = -np.inf
    upper: np.ndarray | float = np.inf
    is_mirrored: bool = False
    may_be_lost: bool = False


def origin_of(rng):
    """Of a covariate: none, or up to a Unix time. It is whole, so that adding it is exact."""
    return float(rng.choice([0, 0, 2000, 2459000, 1.7e9, np.round(-(10 ** rng.uniform(0, 9)))]))


def hold_on_bound(problem, index, side):
    """Puts a bound through the answer, above it if `side` is 1, and reflects the start inside."""
    count, edge = len(problem.start), problem.answer[index]
    lower, upper = np.full(count, problem.lower), np.full(count, problem.upper)
    (upper if side > 0 else lower)[index] = edge
    problem.lower, problem.upper = lower, upper
    problem.start[index] = edge - side * abs(problem.start[index] - edge)
    problem.start = np.clip(problem.start, lower, upper)
    problem.name += f", with a bound that holds parameter {index}"
    return problem
