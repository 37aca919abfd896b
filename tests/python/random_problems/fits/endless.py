"""Problems that have no minimum."""

import numpy as np

import pullback as pb
from random_problems.fits.problem import Problem, origin_of

T = np.arange(8.0)


def separated_classes(rng):
    """The covariate tells the class: of every case, or of all but those on the threshold."""
    x, signs = min(abs(origin_of(rng)), 2000) + T, np.where(T < 4, -1.0, 1.0)
    if is_tied := rng.random() < 0.5:
        x[4] = x[3]
    name = f"classes that are separated{' but for a tie' if is_tied else ''} from {x[0]:g}"
    return Problem(name, lambda p: pb.softplus(-signs * (p[0] + p[1] * x)), np.zeros(2), False)


def group_without_events(rng):
    counts, group = np.array([rng.integers(1, 30), 0.0]), np.array([0.0, 1.0])
    group = group[:: rng.choice([1, -1])]

    def terms(p):
        link = p[0] + p[1] * group
        return pb.exp(link) - counts * link

    return Problem("Poisson group without events", terms, np.zeros(2), False)


def tail(rng):
    name, fall = [
        ("exp(-x)", lambda x: pb.exp(-x)),
        ("1 / (1 + x^2)", lambda x: 1 / (1 + x * x)),
        ("1 - tanh(x)", lambda x: 1 - pb.tanh(x)),
    ][rng.integers(3)]
    terms = lambda p: pb.concat([fall(p[0]), p[1] - 2], axis=1)
    return Problem(f"residual {name}", terms, rng.uniform(0.1, 2, 2), True)


def unbounded(rng):
    name, terms = [
        ("inflection", lambda p: p[0] ** 3 + p[1] ** 2),
        ("saddle", lambda p: p[0] * p[1]),
        ("slope", lambda p: p[0] + p[1] ** 2),
        ("monkey saddle", lambda p: p[0] ** 3 - 3 * p[0] * p[1] ** 2),
        ("Peano's saddle", lambda p: (p[1] - p[0] ** 2) * (p[1] - 2 * p[0] ** 2)),
    ][rng.integers(5)]
    return Problem(name, terms, rng.choice([0.0, 1.0]) * rng.uniform(0.1, 2, 2), False)


def curve_for_a_line(rng):
    """The data bend the other way, so the curve is best in the limit where it is straight."""
    y = rng.uniform(0.5, 2) * T + rng.uniform(0, 0.05) * T**2
    name, terms, start = [
        ("saturation", lambda p: p[0] * T / (p[1] + T) - y, [5, 5]),
        ("rise", lambda p: p[0] * (1 - pb.exp(-p[1] * T)) - y, [5, 0.3]),
        ("decay to a level", lambda p: p[0] - p[1] * pb.exp(-p[2] * T) - y, [5, 5, 0.3]),
    ][rng.integers(3)]
    start = start * rng.uniform(0.5, 2, len(start))
    return Problem(f"{name} for a line", terms, start, True, lower=0.0)


def decay_for_a_spike(rng):
    y = np.where(T == 0, 2.0, -rng.uniform(0, 0.1))
    terms = lambda p: p[0] * pb.exp(-p[1] * T) - y
    return Problem("decay for a spike", terms, rng.uniform(0.5, 2, 2), True, lower=0.0)
