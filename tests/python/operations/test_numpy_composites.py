import warnings

import numpy as np

from checker import Arg, Failure, against, check_each


def with_gaps(rng, shape):
    x = rng.uniform(-1, 1, shape)
    x[..., 1::3] = np.nan
    return x


def composite(name, f, args, lengths=(0, 1, 5), **options):
    def quietly(xp, *xs):
        with warnings.catch_warnings(action="ignore"):
            return f(xp, *xs)

    return against(np, name, quietly, args, lengths, **options)


IDS = Arg("n", low=0, high=5, dtype=np.int64)
CASES = [
    composite(
        "without nan",
        lambda xp, x, q: [xp.nanmax(x, 1), xp.nanstd(x, 1, ddof=1), xp.nanquantile(x, q, 1)],
        [Arg("k", 5, make=with_gaps), Arg(2, low=0.1, high=0.3)],
        failures=[Failure((np.ones((1, 5)), [0.5, 2.0]), ValueError, r"`q` must be in \[0, 1\]")],
    ),
    composite(
        "bincount",
        lambda xp, i, w: xp.bincount(i, w, 2).astype(float),
        [IDS, Arg("n")],
        batches=False,
        float32=False,
        failures=[Failure(([-1], [1.0]), ValueError, "must not be negative")],
    ),
    composite(
        "histogram",
        lambda xp, x, w: [xp.histogram(x, 3, None, True, w), xp.digitize(x, [0.5, 0, -0.5])],
        [Arg("m"), Arg("m", low=0.5)],
        float32=False,
        failures=[Failure(([np.nan], [1.0]), ValueError, "must be finite")],
    ),
    composite(
        "insert and delete",
        lambda xp, x, i: [xp.insert(x, i, x[:2] ** 2, 0), xp.delete(x, i[0], 0), xp.isin(i, x > 0)],
        [Arg("m", 2), Arg(2, low=-2, high=2, dtype=np.int64)],
        failures=[Failure((np.ones((2, 2)), [0, 3]), IndexError, "insert: an index is out of")],
    ),
    composite(
        "piecewise",
        lambda xp, x, a: xp.piecewise(x, [x < -0.3, x > 0], [a, xp.sqrt, lambda v: xp.sin(a * v)]),
        [Arg("n", 2), Arg()],
    ),
    composite(
        "series",
        lambda xp, x, p: [xp.unwrap(x, period=p), xp.corrcoef(x), xp.geomspace(p, 3, x.shape[1])],
        [Arg(2, "m"), Arg(low=0.5)],
        lengths=(1, 5),
        float32=False,
    ),
    composite(
        "vectorize",
        lambda xp, x, y: xp.vectorize(lambda a, b: a * a @ b, signature="(i),(i)->()")(x, y),
        [Arg("k", 1, "m"), Arg(2, "m")],
    ),
]
test_operation = check_each(CASES)
