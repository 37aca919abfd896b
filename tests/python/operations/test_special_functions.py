import numpy as np
import scipy.special

import pullback as pb
from checker import Arg, Case, Failure, check_each

X = Arg("n", low=-9, high=9)
UNIT = Arg("n", low=-0.8, high=0.8)
POSITIVE = Arg("n", low=0.5, high=3)
LARGE = Arg("n", low=4, high=40)
SHAPE = Arg("n", low=0.3, high=4)
PROBABILITY = Arg("n", low=0.1, high=0.9)
MISMATCH = Failure((np.ones((2, 3)), np.ones((2, 4))), pb.ShapeError, "broadcast")


def case(name, f, *args, lengths=(0, 1, 5, 17), **options):
    """`f(special, *args)` with our namespace, against itself with SciPy's."""
    ours, theirs = (lambda *xs: f(pb.special, *xs)), (lambda *xs: f(scipy.special, *xs))
    return Case(name, ours, list(args), theirs, lengths=lengths, **options)


def together(names, *args, **options):
    each = lambda special, *xs: [getattr(special, name)(*xs) for name in names.split()]
    return case(names, each, *args, **options)


def parts(z):
    return [z.real, z.imag]


def any_order(special, x, v):
    return [getattr(special, name)(v / 2, x) for name in ("jv", "yv", "iv", "ive", "kv", "kve")]


CASES = [
    together("j0 j1 i0 i1 exprel", X),
    together("y0 k1 exp1 expi entr gamma", POSITIVE),
    together("i0e k1e", LARGE),
    together("erfinv erfcx ellipk ellipe", UNIT),
    case("erfcinv", lambda special, x: special.erfcinv(1 + x), UNIT),
    together("beta betaln comb", LARGE, POSITIVE),
    together("boxcox boxcox1p rel_entr", POSITIVE, POSITIVE, failures=[MISMATCH]),
    together("voigt_profile", X, POSITIVE, Arg(low=0.1, high=1)),
    case("lambertw", lambda special, x: parts(special.lambertw(x)), X, tolerance=1e-11),
    case("any order", any_order, POSITIVE, Arg("n", low=-3, high=4, dtype=np.int64), float32=False),
    # These are slow to compile. `test_incomplete.py` has their second derivatives.
    together("gammaincc", SHAPE, Arg("n", low=0.2, high=6), lengths=(0, 5), failures=[MISMATCH]),
    together("betainc", SHAPE, POSITIVE, PROBABILITY, lengths=(5,), order=1),
    together("stdtr", SHAPE, X, lengths=(5,), order=1),
    together("gammaincinv", SHAPE, PROBABILITY, lengths=(5,), order=1),
    together("betainccinv", Arg(low=0.8, high=4), POSITIVE, PROBABILITY, lengths=(5,), order=1),
    together("kv kve", Arg("n", low=-3, high=4), POSITIVE, lengths=(0, 5)),
    case(
        "multigammaln",
        lambda special, a: special.multigammaln(a, 3),
        LARGE,
        failures=[Failure((np.array([2.0, 1.0]),), ValueError, "must be above")],
    ),
]

test_operation = check_each(CASES)
