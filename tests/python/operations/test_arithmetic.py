import numpy as np

import pullback as pb
from checker import Arg, Case, Failure, check_each

X = Arg("n")
POSITIVE = Arg("n", low=0.5, high=2)
WHOLE = Arg("n", low=-9, high=9, dtype=np.int64)
DIVISOR = Arg("n", make=lambda rng, shape: rng.choice([-4, -3, -1, 1, 2, 5], shape))
FLAGS = Arg("n", dtype=bool)
MISMATCH = Failure((np.ones((2, 3)), np.ones((2, 4))), pb.ShapeError, "broadcast")


def like_numpy(name, *args, suffix="", **options):
    return Case(name + suffix, getattr(pb, name), list(args), getattr(np, name), **options)


CASES = [
    *(like_numpy(name, X) for name in ("negative", "square", "abs", "sign", "isnan", "isfinite")),
    like_numpy("floor", Arg("n", low=-5, high=5)),
    *(
        like_numpy(name, X, POSITIVE, failures=[MISMATCH])
        for name in ("add", "subtract", "multiply", "divide", "remainder", "floor_divide")
    ),
    like_numpy("remainder", Arg("n", high=9), Arg("n", low=-2, high=-1), suffix=" negative"),
    like_numpy("multiply", Arg("n", 1, 2), Arg("m", 1), suffix=" broadcast"),
    like_numpy("divide", Arg(), Arg(2, "n", low=1, high=2), suffix=" of a scalar"),
    like_numpy("pow", POSITIVE, X),
    Case(
        "pow of constants",
        lambda x: [x**p for p in (-2, -1, 0, 0.5, 1, 1.5, 2, 3, 4, 5)] + [3**x],
        [POSITIVE],
        lambda x: [x**p for p in (-2, -1, 0, 0.5, 1, 1.5, 2, 3, 4, 5)] + [3**x],
    ),
    like_numpy(
        "pow",
        WHOLE,
        Arg("n", low=0, high=9, dtype=np.int64),
        suffix=" of integers",
        failures=[Failure(([2], [-1]), ValueError, "negative exponent")],
    ),
    *(
        like_numpy(name, X, X)
        for name in ("maximum", "minimum", "less", "less_equal", "greater", "greater_equal")
    ),
    *(
        like_numpy(name, WHOLE, DIVISOR, suffix=" of integers")
        for name in ("remainder", "floor_divide", "divide", "equal", "not_equal", "bitwise_xor")
    ),
    *(like_numpy(name, WHOLE, suffix=" of integers") for name in ("abs", "sign", "bitwise_invert")),
    *(
        like_numpy(name, FLAGS, FLAGS, suffix=" of bools")
        for name in ("bitwise_and", "bitwise_or", "add", "multiply", "maximum", "less")
    ),
    like_numpy("where", Arg("n", 1, dtype=bool), Arg("n", 2), Arg()),
    Case(
        "astype",
        lambda x: [(9 * x).astype(dtype) for dtype in (bool, np.int32, np.int64)],
        [X],
        lambda x: [(9 * x).astype(dtype) for dtype in (bool, np.int32, np.int64)],
    ),
    Case("mixed dtypes", lambda x, i: x * i + 1, [X, WHOLE], lambda x, i: x * i + 1, float32=False),
    Case("stop_gradient", pb.stop_gradient, [X], np.copy, order=0),
]
test_operation = check_each(CASES)
