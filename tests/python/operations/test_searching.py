import numpy as np
from scipy.interpolate import CubicSpline

import pullback as pb
from checker import LENGTHS, Arg, Case, Failure, against, check_each

KNOTS = Arg("m", make=lambda rng, shape: np.cumsum(rng.uniform(0.3, 0.8, shape)) - 1)
POINTS = Arg("n", 2, low=-1.2, high=1.8)
BACKWARD = (np.zeros((1, 2)), [1.0, 0.0], [1.0, 2.0])


CASES = [
    against(np, "sort", lambda xp, x: [xp.sort(x), xp.sort(x, 0), xp.argsort(x, 0)], [Arg("n", 3)]),
    against(
        np,
        "argmax",
        lambda xp, x: [xp.argmax(x), xp.argmin(x, 0), xp.argmax(x, 1, keepdims=True)],
        [Arg("n", "m")],
        lengths=LENGTHS[1:],
        failures=[Failure((np.ones((0, 2)),), ValueError, "argmax: an empty axis")],
    ),
    against(
        np,
        "searchsorted",
        lambda xp, a, v: [xp.searchsorted(a, v), xp.searchsorted(a, a[0], side="right")],
        [KNOTS, POINTS],
    ),
    against(
        np, "nonzero", lambda xp, x: [xp.nonzero(x > 0), x[x > 0]], [Arg("n", 3)], batches=False
    ),
    against(
        np,
        "unique",
        lambda xp, x, i: [xp.unique(x), xp.unique(i, True, True, True)],
        [Arg("n"), Arg("n", 2, low=0, high=4, dtype=np.int32)],
        batches=False,
    ),
    against(
        np,
        "interp",
        lambda xp, *samples: [xp.interp(*samples), xp.interp(*samples, left=5.0, right=7.0)],
        [POINTS, KNOTS, Arg("m")],
        failures=[Failure(BACKWARD, ValueError, "must not decrease")],
    ),
    against(
        np,
        "periodic interp",
        lambda xp, *samples: xp.interp(*samples, period=13.0),
        [POINTS, KNOTS, Arg("m")],
        lengths=(0, 1, 3),
    ),
    Case(
        "cubic_spline",
        pb.cubic_spline,
        [POINTS, KNOTS, Arg("m", 2)],
        lambda t, knots, values: CubicSpline(knots, values)(t),
        lengths=(0, 1, 2, 3, 9),
        tolerance=1e-10,
        failures=[Failure(BACKWARD, ValueError, "must increase")],
    ),
]
test_operation = check_each(CASES)
