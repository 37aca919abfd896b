import itertools

import numpy as np
import pytest

import pullback as pb
from checker import Arg, Failure, against, check_each

MODES = ("full", "same", "valid")
PLACES = Arg("m", make=lambda rng, shape: np.cumsum(rng.uniform(0.3, 0.8, shape)))
SOME = (1, 2, 3, 9)


def overlaps(xp, a, v):
    return [xp.convolve(a, v, mode) for mode in MODES] + [xp.correlate(v, a, "same")]


CASES = [
    against(
        np,
        "convolve",
        overlaps,
        [Arg("m"), Arg("n")],
        lengths=(1, 2, 3, 300),
        failures=[Failure((np.ones(2), np.ones(0)), ValueError, "a vector is empty")],
    ),
    against(
        np,
        "trapezoid",
        lambda xp, y, x: [xp.trapezoid(y, x, axis=0), xp.diff(y, 2), xp.gradient(y, x, axis=0)],
        [Arg("m", "n"), PLACES],
    ),
    against(np, "polyval", lambda xp, p, x: xp.polyval(p, x), [Arg("n"), Arg(2, "m")]),
    against(np, "var", lambda xp, x: [xp.var(x, 0), xp.std(x, ddof=1), xp.cov(x.T)], [Arg("m", 2)]),
    against(
        np,
        "median",
        lambda xp, x, q: [xp.median(x, 0), xp.quantile(x, q, 0, keepdims=True)],
        [Arg("n", 2), Arg(2, low=0, high=1)],
        lengths=SOME,
    ),
    against(
        np,
        "average",
        lambda xp, x, w: xp.average(x, 0, w),
        [Arg("m", "n"), Arg("m", low=1, high=2)],
        failures=[Failure((np.ones((2, 2)), [1.0, -1.0]), ValueError, "sum to zero")],
    ),
    against(
        np,
        "pad",
        lambda xp, x: [xp.pad(x, (1, 4), mode) for mode in ("constant", "reflect", "wrap")],
        [Arg("n", 2)],
        lengths=SOME,
    ),
    against(
        np,
        "roll",
        lambda xp, x, shift: [xp.roll(x, 4, 0), xp.roll(x, shift), xp.flip(x, 0)],
        [Arg("n", 2), Arg(low=-9, high=9, dtype=np.int64)],
    ),
    against(
        np,
        "tile",
        lambda xp, x: [
            xp.tile(x, (2, 2)),
            xp.repeat(x, 2),
            xp.array_split(x, 2),
            xp.meshgrid(x, x)[1],
        ],
        [Arg("n")],
    ),
    against(
        np,
        "repeat",
        lambda xp, x, counts: xp.repeat(x, counts, 0),
        [Arg("n", 2), Arg("n", low=1, high=3, dtype=np.int64)],
        batches=False,
    ),
]
test_operation = check_each(CASES)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_convolve_at_lengths_around_its_blocks(mode, dtype):
    whole_numbers = lambda n: (np.arange(n) * 7 % 11 - 5).astype(dtype)
    for n, m in itertools.product([1, 3, 4, 9, 31, 32, 33, 45, 100], repeat=2):
        a, v = whole_numbers(n), whole_numbers(m)[::-1]
        assert np.array_equal(pb.convolve(a, v, mode), np.convolve(a, v, mode)), (n, m)
