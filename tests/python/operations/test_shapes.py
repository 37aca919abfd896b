import numpy as np

import pullback as pb
from checker import LENGTHS, Arg, Case, Failure, check_each

BOX = Arg("n", 2, "m")


def both(name, f, *args, **options):
    """A case written once against an array namespace."""
    return Case(name, lambda *xs: f(pb, *xs), list(args), lambda *xs: f(np, *xs), **options)


def indices(*shape):
    return Arg(*shape, low=-2, high=2, dtype=np.int64)


OUT_OF_RANGE = Failure((np.ones((2, 3)), [0, 2]), IndexError, "index 2 is out of range")
NOT_EMPTY = LENGTHS[1:]

CASES = [
    both("permute_dims", lambda xp, x: xp.permute_dims(x, (2, 0, -2)), BOX),
    both("moveaxis", lambda xp, x: xp.moveaxis(x, (0, 1), (-1, 0)).mT.T, BOX),
    both("expand and squeeze", lambda xp, x: xp.squeeze(xp.expand_dims(x, (0, 2)), 2), BOX),
    both("broadcast_to", lambda xp, x, y: xp.broadcast_to(x, y.shape), Arg(2, 1), BOX),
    both(
        "reshape",
        lambda xp, x: [x.reshape(-1), x.reshape(-1, x.shape[2]), x.T.reshape(x.shape[2], -1, 1)],
        BOX,
    ),
    both(
        "reshape to a fixed size",
        lambda xp, x: x.reshape(-1, 4),
        Arg("n", 2, 2),
        failures=[Failure((np.ones((3, 1, 1)),), pb.ShapeError, "reshape")],
    ),
    both(
        "ranges",
        lambda xp, x: [x[1:], x[:-2, ::-1], x[..., 1::2], x[-2:0:-3, None], x[5:2], x[-99:99]],
        BOX,
    ),
    both("differences", lambda xp, x: x[1:] - x[:-1], Arg("n")),
    both("traced bounds", lambda xp, x: x[x.shape[0] // 2 : x.shape[0] - 3], Arg("n")),
    both(
        "integers",
        lambda xp, x: [x[-1], x[0, 1], x[:, 1, -2]],
        BOX,
        lengths=NOT_EMPTY,
        failures=[Failure((np.ones((0, 2, 2)),), IndexError, "out of range")],
    ),
    both(
        "concat",
        lambda xp, x, y: xp.concat([x, y, x], axis=0),
        Arg("n", 2),
        Arg("m", 2),
        failures=[Failure((np.ones((1, 2)), np.ones((1, 3))), pb.ShapeError, "concat")],
    ),
    Case(
        "concat of scalars",
        lambda a, x: pb.concat([a, x, 2.0, a * a]),
        [Arg(), Arg("n")],
        lambda a, x: np.hstack([a, x, 2.0, a * a]),
    ),
    both("stack", lambda xp, x, y: xp.stack([x, y], axis=1), Arg("n", 3), Arg("n", 3)),
    both("diagonal", lambda xp, x: [xp.diagonal(x, k, 0, 2) for k in (-1, 0, 3)], BOX),
    both("triangles", lambda xp, x: [xp.tril(x), xp.triu(x, 1)], Arg(2, "n", "m")),
    both(
        "eye",
        lambda xp, x: [x @ xp.eye(x.shape[0], dtype=x.dtype), xp.eye(x.shape[0], 3, 1, x.dtype)],
        Arg("n"),
    ),
    both(
        "ranges of numbers",
        lambda xp, x: [
            xp.arange(x.shape[0]) * x,
            xp.arange(x.shape[0], -3, -2),
            xp.arange(0.0, x.shape[0], 0.4),
        ],
        Arg("n"),
        float32=False,
    ),
    both("linspace", lambda xp, a, b, x: xp.linspace(a, b, x.shape[0]), Arg(), Arg(2), Arg("n")),
    both("gather", lambda xp, x, i: x[i], Arg("m", 3), indices("n"), failures=[OUT_OF_RANGE]),
    both("gather columns", lambda xp, x, i: x[:, i], Arg(3, "m", 2), indices("n", 2)),
    both("gather by a scalar", lambda xp, x, i: x[i], Arg("m", 3), indices()),
    both("gather by constants", lambda xp, x: x[[1, 0, 1]][:, [2, 2]], Arg("m", 3)),
    both(
        "gather by several arrays",
        lambda xp, x, i, j: [x[i, j], x[i, :, j], x[:, i, j], x[0, :, j], x[None, ..., i, 1]],
        Arg(3, 2, "m"),
        indices("n", 1),
        indices(2),
    ),
    both(
        "take_along_axis",
        lambda xp, x, i: xp.take_along_axis(x, i, 0),
        Arg("m", 3),
        indices("n", 3),
    ),
]
test_operation = check_each(CASES)
