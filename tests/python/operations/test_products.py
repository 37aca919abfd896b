import numpy as np
import scipy.special

import pullback as pb
from checker import LENGTHS, Arg, Failure, against, check_each

BOX = Arg("m", 2, "n")
WITH_ZEROS = Arg(2, "m", make=lambda rng, shape: rng.integers(0, 3, shape) * rng.normal(size=shape))


def einsum(subscripts, *shapes, **options):
    args = [Arg(*shape) for shape in shapes]
    return against(np, subscripts, lambda xp, *xs: xp.einsum(subscripts, *xs), args, **options)


CASES = [
    against(np, "cumsum", lambda xp, x: [xp.cumsum(x, axis) for axis in (None, 0, 2)], [BOX]),
    against(np, "cumprod", lambda xp, x: [xp.cumprod(x, axis) for axis in (0, 2)], [BOX]),
    against(np, "prod", lambda xp, x: [xp.prod(x, axis) for axis in (2, (0, 2))], [BOX]),
    against(
        np, "zero factors", lambda xp, x: [xp.cumprod(x, 1), xp.prod(x, 1)], [WITH_ZEROS], order=3
    ),
    against(
        np,
        "running integers",
        lambda xp, x: [xp.cumsum(x), xp.cumulative_prod(x, axis=0, include_initial=True)],
        [Arg("n", 2, low=-3, high=4, dtype=np.int32)],
    ),
    against(
        scipy.special,
        "logsumexp",
        lambda xp, x: [xp.logsumexp(x, 0), xp.logsumexp(x, (0, 2), keepdims=True)],
        [BOX],
        LENGTHS[1:],
    ),
    against(
        scipy.special,
        "softmax",
        lambda xp, x: [xp.softmax(x, 0), xp.log_softmax(x, -1)],
        [Arg("m", "k")],
    ),
    einsum(
        "bij,bjk->bki",
        ("n", 2, "m"),
        ("n", "m", 3),
        failures=[Failure((np.ones((2, 2, 3)), np.ones((2, 4, 3))), pb.ShapeError, "einsum")],
    ),
    einsum("ij,jk,k", ("n", "m"), ("m", "k"), ("k",)),
    einsum("...ii,...i", (2, 1, "n", "n"), (3, "n")),
    einsum("abc,cbde->eda", ("n", 2, "m"), ("m", 2, 2, "k")),
    against(
        np, "dot", lambda xp, a, b: [xp.dot(a, b), xp.inner(a, a)], [Arg(2, "n"), Arg("m", "n", 2)]
    ),
    against(np, "kron", lambda xp, a, b: [xp.kron(a, b), xp.outer(a, b)], [Arg("n", 2), Arg("m")]),
    against(np, "cross", lambda xp, a, b: [xp.cross(a, b), xp.vecdot(a, b)], [Arg("n", 3), Arg(3)]),
    against(np, "diag", lambda xp, x: [xp.trace(x, 1), xp.diag(xp.diag(x), -1)], [Arg("n", "m")]),
]
test_operation = check_each(CASES)
