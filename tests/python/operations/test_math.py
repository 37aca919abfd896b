import numpy as np
import scipy.special

import pullback as pb
from checker import Arg, Case, Failure, check_each

X = Arg("n", low=-3, high=3)
UNIT = Arg("n", low=-0.8, high=0.8)
POSITIVE = Arg("n", low=0.5, high=3)
PROBABILITY = Arg("n", low=0.1, high=0.9)
BETWEEN_POLES = Arg("n", low=-2.8, high=-2.2)
WHOLE = Arg("n", low=-9, high=40, dtype=np.int32)
SPOILED = Arg("n", make=lambda rng, shape: rng.choice([-np.inf, -0.0, 1.5, np.inf, np.nan], shape))
MISMATCH = Failure((np.ones((2, 3)), np.ones((2, 4))), pb.ShapeError, "broadcast")


def together(library, names, *args, **options):
    """One case for several functions of the same arguments, which then share their kernels."""

    def each_in(namespace):
        return lambda *xs: [getattr(namespace, name)(*xs) for name in names.split()]

    return Case(names, each_in(pb), list(args), each_in(library), **options)


CASES = [
    together(np, "exp exp2 expm1 sinh cosh tanh asinh", X),
    together(np, "sin cos atan sinc deg2rad rad2deg", X),
    together(np, "log log2 log10 log1p sqrt cbrt reciprocal", POSITIVE),
    together(np, "tan asin acos atanh", UNIT),
    together(np, "acosh", Arg("n", low=1.2, high=4)),
    together(np, "ceil trunc rint round fabs positive real imag conj", X),
    together(np, "atan2 hypot logaddexp logaddexp2", X, POSITIVE, failures=[MISMATCH]),
    together(np, "fmod copysign nextafter heaviside fmax fmin", X, POSITIVE),
    together(np, "float_power", POSITIVE, X, float32=False),
    together(np, "clip", X, Arg(low=-1, high=0), POSITIVE),
    together(np, "isinf isposinf isneginf signbit logical_not", SPOILED),
    together(np, "nan_to_num", SPOILED, order=0, float32=False),
    together(np, "isclose logical_and logical_or logical_xor", SPOILED, SPOILED),
    together(
        np,
        "left_shift right_shift",
        WHOLE,
        WHOLE,
        failures=[Failure(([1.0], [1]), TypeError, "needs integers")],
    ),
    together(scipy.special, "expit log_expit softplus erf erfc ndtr", X),
    together(scipy.special, "log_ndtr", Arg("n", low=-9, high=3), order=3),
    together(scipy.special, "logit ndtri", PROBABILITY),
    together(scipy.special, "xlogy xlog1py", X, POSITIVE),
    together(scipy.special, "gammaln digamma", Arg("n", low=0.5, high=12)),
    together(scipy.special, "psi gammaln", BETWEEN_POLES),
]

test_operation = check_each(CASES)
