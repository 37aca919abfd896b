"""Operations on complex arrays, against NumPy."""

import numpy as np

from checker import Arg, Case, against, check_each

ELEMENTARY = (
    "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh"
    " atanh sinc sign reciprocal square abs angle conj"
)


def z(*shape, **options):
    return Arg(*shape, dtype=np.complex128, **options)


def several(names):
    return lambda xp, x: [getattr(xp, name)(1.5 * x) for name in names]


def multiplied_at(x, values):
    product = np.array(x)
    np.multiply.at(product, [0, 2, 0], values)
    return product


NAMES = ELEMENTARY.split()
CASES = [
    *(
        against(np, " ".join(NAMES[i : i + 5]), several(NAMES[i : i + 5]), [z("n")], lengths=(9,))
        for i in range(0, len(NAMES), 5)
    ),
    against(
        np,
        "arithmetic",
        lambda xp, a, b, x: [a + b - x, x * a * b, a / b, x / a + a / x, -a, a == b],
        [z("n"), z("n"), Arg("n", low=0.5)],
    ),
    against(
        np,
        "powers",
        lambda xp, a, b, x: [a**b, a**x, x**a, a**3 + a**-2],
        [z("n", low=0.3), z("n"), Arg("n", low=0.5)],
        lengths=(0, 9),
    ),
    against(
        np,
        "products",
        lambda xp, a, b, x: [a @ b, x @ a.T, xp.vdot(b, b * x), xp.einsum("ij,j,j->i", a, b, x)],
        [z("m", "n"), z("n"), Arg("n")],
        lengths=(0, 5),
    ),
    against(
        np,
        "running products",
        lambda xp, a: [xp.cumprod(a, 0), xp.prod(a, 1)],
        [z("n", "m")],
        lengths=(0, 1, 5),
    ),
    against(
        np,
        "summaries",
        lambda xp, a: [xp.sum(a, 0), xp.cumsum(a, 1), xp.var(a, 1), xp.cov(a), xp.sort(a)],
        [z(2, "m")],
        lengths=(0, 5),
    ),
    Case(
        "repeated factors",
        lambda x, values: x.at[[0, 2, 0]].multiply(values),
        [z(3), z(3)],
        multiplied_at,
    ),
]

test_operation = check_each(CASES)
