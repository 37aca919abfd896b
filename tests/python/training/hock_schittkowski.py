"""Problems from Hock and Schittkowski's "Test Examples for Nonlinear Programming Codes".

Each is (f, start, bounds, constraints, least value).
"""

import numpy as np

import pullback as pb

ROOT2, FREE = np.sqrt(2), (-np.inf, np.inf)


def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def zero(c):
    return (c, 0, 0)


def positive(c):
    return (c, 0, None)


PROBLEMS = {
    6: (lambda x: (1 - x[0]) ** 2, [-1.2, 1], FREE, [zero(lambda x: 10 * (x[1] - x[0] ** 2))], 0),
    7: (
        lambda x: pb.log(1 + x[0] ** 2) - x[1],
        [2, 2],
        FREE,
        [zero(lambda x: (1 + x[0] ** 2) ** 2 + x[1] ** 2 - 4)],
        -np.sqrt(3),
    ),
    8: (lambda x: 0 * x[0] - 1, [2, 1], FREE, [(lambda x: x @ x, 25, 25), (pb.prod, 9, 9)], -1),
    10: (
        lambda x: x[0] - x[1],
        [-10, 10],
        FREE,
        [positive(lambda x: -3 * x[0] ** 2 + 2 * x[0] * x[1] - x[1] ** 2 + 1)],
        -1,
    ),
    12: (
        lambda x: x[0] ** 2 / 2 + x[1] ** 2 - x[0] * x[1] - 7 * x[0] - 7 * x[1],
        [0, 0],
        FREE,
        [(lambda x: 4 * x[0] ** 2 + x[1] ** 2, None, 25)],
        -30,
    ),
    14: (
        lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2,
        [2, 2],
        FREE,
        [(lambda x: x[0] ** 2 / 4 + x[1] ** 2, None, 1), zero(lambda x: x[0] - 2 * x[1] + 1)],
        9 - 2.875 * np.sqrt(7),
    ),
    18: (
        lambda x: x[0] ** 2 / 100 + x[1] ** 2,
        [2, 2],
        ([2, 0], 50),
        [(pb.prod, 25, None), (lambda x: x @ x, 25, None)],
        5,
    ),
    23: (
        lambda x: x @ x,
        [3, 1],
        (-50, 50),
        [
            (lambda x: [pb.sum(x), x @ x, 9 * x[0] ** 2 + x[1] ** 2], [1, 1, 9], None),
            positive(lambda x: x**2 - x[::-1]),
        ],
        2,
    ),
    26: (
        lambda x: (x[0] - x[1]) ** 2 + (x[1] - x[2]) ** 4,
        [-2.6, 2, 2],
        FREE,
        [zero(lambda x: (1 + x[1] ** 2) * x[0] + x[2] ** 4 - 3)],
        0,
    ),
    27: (
        lambda x: (x[0] - 1) ** 2 / 100 + (x[1] - x[0] ** 2) ** 2,
        [2, 2, 2],
        FREE,
        [zero(lambda x: x[0] + x[2] ** 2 + 1)],
        0.04,
    ),
    33: (
        lambda x: (x[0] - 1) * (x[0] - 2) * (x[0] - 3) + x[2],
        [0, 0, 3],
        (0, [np.inf, np.inf, 5]),
        [positive(lambda x: x[2] ** 2 - x[0] ** 2 - x[1] ** 2), (lambda x: x @ x, 4, None)],
        ROOT2 - 6,
    ),
    34: (
        lambda x: -x[0],
        [0, 1.05, 2.9],
        (0, [100, 100, 10]),
        [positive(lambda x: x[1:] - pb.exp(x[:2]))],
        -np.log(np.log(10)),
    ),
    37: (
        lambda x: -pb.prod(x),
        [10, 10, 10],
        (0, 42),
        [(lambda x: x[0] + 2 * x[1] + 2 * x[2], 0, 72)],
        -3456,
    ),
    39: (
        lambda x: -x[0],
        [2, 2, 2, 2],
        FREE,
        [zero(lambda x: [x[1] - x[0] ** 3 - x[2] ** 2, x[0] ** 2 - x[1] - x[3] ** 2])],
        -1,
    ),
    44: (
        lambda x: x[0] - x[1] - x[2] + (x[1] - x[0]) * (x[2] - x[3]),
        [0, 0, 0, 0],
        (0, np.inf),
        [
            (lambda x: np.array([[1, 2], [4, 1], [3, 4]]) @ x[:2], None, [8, 12, 12]),
            (lambda x: np.array([[2, 1], [1, 2], [1, 1]]) @ x[2:], None, [8, 8, 5]),
        ],
        -15,
    ),
    55: (  # Its equalities depend on each other. The start is not the published one.
        lambda x: x[0] + 2 * x[1] + 4 * x[4] + pb.exp(x[0] * x[3]),
        [0.1, 1, 2, 0.9, 1, 0],
        (0, [1, np.inf, np.inf, 1, np.inf, np.inf]),
        [
            (lambda x: x[0] + 2 * x[1] + 5 * x[4], 6, 6),
            (lambda x: pb.sum(x.reshape(2, 3), axis=1), [3, 2], [3, 2]),
            (lambda x: x[:3] + x[3:], [1, 2, 2], [1, 2, 2]),
        ],
        19 / 3,
    ),
    61: (
        lambda x: np.array([4, 2, 2]) @ x**2 + np.array([-33, 16, -24]) @ x,
        [0, 0, 0],
        FREE,
        [(lambda x: 3 * x[0] - 2 * x[1] ** 2, 7, 7), (lambda x: 4 * x[0] - x[2] ** 2, 11, 11)],
        -143.6461422,
    ),
    64: (
        lambda x: np.array([5, 20, 10]) @ x + np.array([50000, 72000, 144000]) @ (1 / x),
        [1, 1, 1],
        (1e-5, np.inf),
        [(lambda x: np.array([4, 32, 120]) @ (1 / x), None, 1)],
        6299.842428,
    ),
    71: (
        lambda x: x[0] * x[3] * pb.sum(x[:3]) + x[2],
        [1, 5, 5, 1],
        (1, 5),
        [(pb.prod, 25, None), (lambda x: x @ x, 40, 40)],
        17.0140173,
    ),
    78: (
        pb.prod,
        [-2, 1.5, 2, -1, -1],
        FREE,
        [
            zero(lambda x: [x @ x - 10, x[1] * x[2] - 5 * x[3] * x[4]]),
            (lambda x: x[0] ** 3 + x[1] ** 3, -1, -1),
        ],
        -2.91970041,
    ),
    106: (
        lambda x: pb.sum(x[:3]),
        [5000, 5000, 5000, 200, 350, 150, 225, 425],
        ([100, 1000, 1000, 10, 10, 10, 10, 10], [1e4] * 3 + [1e3] * 5),
        [
            (lambda x: [x[3] + x[5], x[4] + x[6] - x[3], x[7] - x[4]], None, [400, 400, 100]),
            (lambda x: x[0] * x[5] - 833.33252 * x[3] - 100 * x[0], -83333.333, None),
            positive(lambda x: x[1] * x[6] - 1250 * x[4] - x[1] * x[3] + 1250 * x[3]),
            (lambda x: x[2] * x[7] - x[2] * x[4] + 2500 * x[4], 1250000, None),
        ],
        7049.248021,
    ),
    108: (  # The largest hexagon of diameter 1, which can turn.
        lambda x: (
            -(x[0] * x[3] - x[1] * x[2] + (x[2] - x[4]) * x[8] + x[4] * x[7] - x[5] * x[6]) / 2
        ),
        [1] * 9,
        ([-np.inf] * 8 + [0], np.inf),
        [
            (lambda x: [x[2] ** 2 + x[3] ** 2, x[8] ** 2, x[4] ** 2 + x[5] ** 2], None, 1),
            (lambda x: [x[i] ** 2 + (x[i + 1] - x[8]) ** 2 for i in (0, 6)], None, 1),
            (lambda x: pb.sum((x[:4].reshape(2, 1, 2) - x[4:8].reshape(2, 2)) ** 2, -1), None, 1),
            positive(lambda x: [x[i] * x[i + 3] - x[i + 1] * x[i + 2] for i in (0, 4)]),
            positive(lambda x: [x[2] * x[8], -x[4] * x[8]]),
        ],
        -np.sqrt(3) / 2,
    ),
}
# Local ones, to which the start may lead as well.
OTHER_MINIMA = {44: [-13], 108: [-0.5]}


def in_other_units(problem, rng):
    """The problem with each parameter, each constraint and `f` in a unit of its own, and f's."""
    f, start, (lower, upper), constraints, _ = problem
    units, unit = 10 ** rng.uniform(-9, 9, len(start)), 10 ** rng.uniform(-9, 9)

    def converted(c, *limits):
        factor = 10 ** rng.uniform(-9, 9)
        limits = [None if limit is None else factor * np.array(limit) for limit in limits]
        return (lambda x: factor * pb.asarray(c(x / units)), *limits)

    return (
        lambda x: unit * f(x / units),
        units * start,
        (units * lower, units * upper),
        [converted(*constraint) for constraint in constraints],
        unit,
    )
