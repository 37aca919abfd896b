"""The error of the maths and special functions against mpmath, in units in the last place.

Run as a script, it prints the table in docs/native-code.md. Its argument is the number of samples.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import mpmath as mp
import numpy as np
import scipy.special

import pullback as pb


def between(low, high):
    return lambda rng, count, info: rng.uniform(low, high, count)


def sizes(low=-np.inf, high=np.inf):
    """Positive numbers whose exponents are uniform, as far as the dtype reaches."""

    def draw(rng, count, info):
        exponents = max(low, info.minexp - info.nmant), min(high, info.maxexp - 0.001)
        return np.exp2(rng.uniform(*exponents, count))

    return draw


def signed(draw):
    return lambda rng, count, info: draw(rng, count, info) * rng.choice([-1, 1], count)


def near(centre, side=None):
    def draw(rng, count, info):
        offsets = sizes(-info.nmant, -1)(rng, count, info)
        return centre + offsets * (side or rng.choice([-1, 1], count))

    return draw


def to_overflow(rng, count, info):
    """Exponents from where exp is 0 to where it is infinite."""
    return rng.uniform(-0.83, 0.71, count) * info.maxexp


def quarter_turns(rng, count, info):
    return np.rint(sizes(0, 40)(rng, count, info)) * (np.pi / 2)


def exact_ndtri(p):
    x = mp.mpf(scipy.special.ndtri(float(p)))
    for _ in range(2):
        x -= (mp.ncdf(x) - p) / mp.npdf(x)
    return x


def exact_log_ndtr(x):
    return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))


@dataclass
class Function:
    name: str
    exact: Callable
    x: list  # The samples of the first argument come from each of these in equal shares.
    y: list | None = None
    bound: float = 4
    call: Callable | None = None

    def arguments(self, dtype, count):
        rng = np.random.default_rng(0)
        return [
            rng.permutation(
                np.concatenate([d(rng, count, np.finfo(dtype)) for d in draws]).astype(dtype)
            )[:count]
            for draws in (self.x, self.y)
            if draws
        ]

    def worst_errors(self, dtype, count):
        """The largest error of the compiled kernel, and that of the plain loop."""
        call = self.call or getattr(pb, self.name)
        arguments = self.arguments(dtype, count)
        with mp.workprec(120):
            exact = [
                self.exact(*map(mp.mpf, map(float, row))) for row in zip(*arguments, strict=True)
            ]
            # Short calls without `jit` run the plain loop.
            pieces = zip(*(np.array_split(a, count // 500 + 1) for a in arguments), strict=True)
            plain = np.concatenate([np.asarray(call(*piece)) for piece in pieces])
            compiled = np.asarray(pb.jit(call)(*arguments))
            assert plain.dtype == compiled.dtype == dtype
            return [max(map(ulp_error, values, exact)) for values in (compiled, plain)]


def ulp_error(value, exact):
    info = np.finfo(value.dtype)
    if abs(exact) > float(info.max):
        return 0.0 if value == np.inf * int(mp.sign(exact)) else np.inf
    if not np.isfinite(value):
        return np.inf
    exponent = max(mp.frexp(exact)[1] - 1, info.minexp) if exact else info.minexp
    return float(mp.ldexp(abs(mp.mpf(float(value)) - exact), info.nmant - exponent))


ANY = [signed(sizes()), between(-4, 4), signed(sizes(-10, 10))]
POSITIVE = [sizes(), between(0, 4), near(1)]
EXPONENTS = [to_overflow, between(-2, 2), signed(sizes(high=4))]
ANGLES = [*ANY, quarter_turns, signed(sizes(10, 32))]
UNIT = [between(-1, 1), signed(sizes(high=0)), signed(near(1, -1))]
PROBABILITIES = [between(0, 1), sizes(high=0), sizes(-60, 0), near(0.5), near(1, -1)]
DEVIATES = [between(-39, 39), between(-14, 14), between(-3, 3), signed(sizes(high=20))]
GAMMA = [
    sizes(-100, 100),
    between(0, 12),
    between(0, 3),
    near(1),
    near(2),
    near(1.4616321449683622),
]

FUNCTIONS = [
    Function("exp", mp.exp, EXPONENTS),
    Function("exp2", lambda x: 2**x, EXPONENTS),
    Function("expm1", mp.expm1, EXPONENTS),
    Function("log", mp.log, POSITIVE),
    Function("log2", lambda x: mp.log(x, 2), POSITIVE),
    Function("log10", mp.log10, POSITIVE),
    Function("log1p", mp.log1p, [sizes(), *UNIT]),
    Function("pow", mp.power, [*POSITIVE, between(0.5, 2)], [between(-4, 4), to_overflow]),
    Function("cbrt", lambda x: mp.sign(x) * mp.cbrt(abs(x)), ANY),
    Function("hypot", mp.hypot, ANY, ANY),
    Function("sin", mp.sin, ANGLES),
    Function("cos", mp.cos, ANGLES),
    Function("tan", mp.tan, ANGLES),
    Function("asin", mp.asin, UNIT),
    Function("acos", mp.acos, UNIT),
    Function("atan", mp.atan, ANY),
    Function("atan2", mp.atan2, ANY, ANY),
    Function("sinh", mp.sinh, EXPONENTS),
    Function("cosh", mp.cosh, EXPONENTS),
    Function("tanh", mp.tanh, ANY),
    Function("asinh", mp.asinh, ANY),
    Function("acosh", mp.acosh, [sizes(0), near(1, 1), between(1, 4)]),
    Function("atanh", mp.atanh, UNIT),
    Function("sinc", mp.sincpi, [signed(sizes(high=40)), between(-4, 4)], bound=8),
    Function("sigmoid", mp.sigmoid, EXPONENTS),
    Function("softplus", lambda x: mp.log1p(mp.exp(x)), EXPONENTS),
    Function("logit", lambda p: mp.log(p / (1 - p)), PROBABILITIES),
    Function("erf", mp.erf, DEVIATES),
    Function("erfc", mp.erfc, DEVIATES, bound=8),
    Function("ndtr", mp.ncdf, DEVIATES, bound=8),
    Function("log_ndtr", exact_log_ndtr, DEVIATES, bound=8),
    Function("ndtri", exact_ndtri, PROBABILITIES, bound=8),
    Function("lgamma", mp.loggamma, GAMMA, bound=8),
    Function("digamma", mp.digamma, GAMMA, bound=8),
    Function("polygamma(1)", partial(mp.psi, 1), GAMMA, bound=8, call=partial(pb.polygamma, 1)),
]

if __name__ == "__main__":
    print("| function | float32 | float64 |\n|---|---|---|")
    for function in FUNCTIONS:
        errors = [function.worst_errors(t, int(sys.argv[1])) for t in (np.float32, np.float64)]
        cells = " | ".join(f"{compiled:.1f} ({plain:.1f})" for compiled, plain in errors)
        print(f"| `{function.name}` | {cells} |", flush=True)
