import numpy as np

import pullback as pb
from checker import LENGTHS, Arg, Case, Failure, check_each

UFUNCS = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "min": np.minimum,
    "max": np.maximum,
}
OUT_OF_RANGE = Failure((np.ones((2, 3, 2)), [7], np.ones((2, 1, 2))), IndexError, "index 7")


def in_numpy(name, x, key, values):
    y = x.copy()
    if name == "set":
        y[key] = values
    else:
        UFUNCS[name].at(y, key, values)
    return y


def update(name, label, key, args, **options):
    """`key` makes the index from the arguments between the first and the last."""
    return Case(
        f"at.{name} {label}",
        lambda x, *rest: getattr(x.at[key(*rest[:-1])], name)(rest[-1]),
        args,
        lambda x, *rest: in_numpy(name, x, key(*rest[:-1]), rest[-1]),
        **options,
    )


def positive(*shape):
    return Arg(*shape, low=0.8, high=1.2)


def indices(*shape):
    return Arg(*shape, low=-2, high=2, dtype=np.int64)


def segments_in_numpy(data, ids):
    return in_numpy("add", np.zeros((3, 2), data.dtype), ids, data)


REPEATING = [positive(2, "m", 2), indices("n"), positive(2, "n", 2)]

CASES = [
    *(
        update(name, "repeats", lambda i: np.s_[:, i], REPEATING, failures=[OUT_OF_RANGE])
        for name in ("set", "add", "multiply", "min", "max")
    ),
    update("set", "ranges", lambda: np.s_[1:, ::-2], [Arg("k", 3), Arg("n", 2)]),
    update("add", "an element", lambda i: np.s_[i, -1], [Arg("m", 3), indices(), Arg()]),
    update(
        "set",
        "arrays apart",
        lambda i, j: np.s_[i, :, j],
        [Arg("m", 3, 2), indices("n", 1), indices(2), Arg(2, 3)],
    ),
    update("set", "a mask", lambda m: m, [Arg("n", 2), Arg("n", dtype=bool), Arg(2)]),
    Case(
        "a mask's own values",
        lambda x: x.at[x > 0].set(x[x > 0] ** 2),
        [Arg("n", 2)],
        lambda x: np.where(x > 0, x * x, x),
        batches=False,
    ),
    Case(
        "more reads than rows",
        lambda x, i: pb.grad(lambda x: pb.sum(pb.sin(x)[pb.tile(i, 100)] ** 2))(x) + 1,
        [Arg("m", 2), Arg(3, low=0, high=2, dtype=np.int64)],
        lambda x, i: (
            np.bincount(i, minlength=len(x)).astype(x.dtype)[:, None] * 100 * np.sin(2 * x) + 1
        ),
        lengths=LENGTHS[:3],
    ),
    Case(
        "many ranges",
        pb.grad(lambda x: sum(pb.sum(x[:, i : i + 3 : 2] ** 3) for i in range(6))),
        [Arg("n", 9)],
        lambda x: 3 * x * x * np.array([1, 1, 2, 2, 2, 2, 1, 1, 0], x.dtype),
        lengths=LENGTHS[:4],
    ),
    Case(
        "segment_sum",
        lambda data, ids: pb.segment_sum(data, ids, 3),
        [Arg("n", 2), Arg("n", low=0, high=3, dtype=np.int32)],
        segments_in_numpy,
        lengths=LENGTHS[:4],
        failures=[
            Failure((np.ones((1, 2)), [3]), IndexError, "index 3"),
            Failure((np.ones((1, 2)), [-1]), IndexError, "id -1 is negative"),
        ],
    ),
]
test_operation = check_each(CASES)
