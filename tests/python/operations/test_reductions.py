import numpy as np

import pullback as pb
from checker import LENGTHS, Arg, Case, Failure, check_each

AXES = (None, 0, 1, -1, (0, 2), (1, 2), ())
MISMATCH = Failure((np.ones((2, 3)), np.ones((4, 5))), pb.ShapeError, "matmul")


def reduction(name, arg, suffix="", **options):
    def over_axes(xp):
        f = getattr(xp, name)
        return lambda x: [f(x, axis) for axis in AXES] + [f(x, 1, keepdims=True)]

    return Case(name + suffix, over_axes(pb), [arg], over_axes(np), **options)


def product(left, right, **options):
    return Case(
        f"matmul {left} {right}", pb.matmul, [Arg(*left), Arg(*right)], np.matmul, **options
    )


BOX = Arg("m", 2, "n")
EMPTY = Failure((np.ones((2, 2, 0)),), ValueError, "empty")

CASES = [
    reduction("sum", BOX),
    reduction("sum", Arg("m", 2, "n", low=-9, high=9, dtype=np.int32), " of integers"),
    reduction("mean", BOX, lengths=LENGTHS[1:]),
    reduction("max", BOX, lengths=LENGTHS[1:], failures=[EMPTY]),
    reduction("min", BOX, lengths=LENGTHS[1:], failures=[EMPTY]),
    reduction("any", Arg("m", 2, "n", dtype=bool)),
    reduction("all", Arg("m", 2, "n", dtype=bool)),
    Case(
        "fused sums",
        lambda x: [pb.sum(x * x, axis) for axis in AXES],
        [BOX],
        lambda x: [np.sum(x * x, axis) for axis in AXES],
        lengths=(*LENGTHS, 40),
    ),
    Case(
        "fused sums of long rows",
        lambda x: pb.sum(x * x + 1, 1),
        [Arg(3, "n")],
        lambda x: np.sum(x * x + 1, 1),
        lengths=(1023, 1024, 1025, 100_001),
    ),
    product(("n", "k"), ("k", "m"), failures=[MISMATCH]),
    product(("n",), ("n",)),
    product(("n",), (2, "n", "m")),
    product((2, "m", "n"), ("n",)),
    product((2, "m", "n"), ("n", 2)),
    product(("m", 2), ("n", 2, 3)),
    product(("n", 1, 2, 3), (2, 3, 2)),
    Case(
        "matmul of integers",
        pb.matmul,
        [
            Arg("m", "n", low=-9, high=9, dtype=np.int64),
            Arg("n", 2, low=-9, high=9, dtype=np.int32),
        ],
        np.matmul,
    ),
]
test_operation = check_each(CASES)
