"""The error of `pb.special` and its first derivatives against mpmath, in units in the last place.

Run as a script, it prints the table in docs/special-functions.md. Its arguments are the number of
samples and, for a part of the table, names.
"""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
import scipy.special

import pullback as pb
from elementwise.accuracy import between, near, signed, sizes, to_overflow


@dataclass
class Function:
    """`exact` gives the value and the derivatives, which are in the arguments from `first` on.

    An error counts against the larger of the true size and its entry in `floors(exact, *args)`.
    """

    name: str
    exact: Callable
    draws: list  # For each argument, those from which it comes in equal shares.
    bounds: tuple  # In float64, for the value and for the derivatives.
    floors: Callable = lambda exact, *args: [0] * len(exact)
    first: int = 0
    call: Callable | None = None

    def arguments(self, dtype, count):
        rng, info = np.random.default_rng(0), np.finfo(dtype)
        shares = [[d(rng, count, info) for d in draws] for draws in self.draws]
        args = [rng.permutation(np.concatenate(share))[:count] for share in shares]
        wider = np.result_type(dtype, np.complex64)
        return [a.astype(wider if a.dtype.kind == "c" else dtype) for a in args]

    def results(self, *args):
        f = self.call or getattr(pb.special, self.name)
        slopes = [
            pb.jvp(lambda x, i=i: f(*args[:i], x, *args[i + 1 :]), [x], [pb.ones_like(x)])[1]
            for i, x in enumerate(args)
            if i >= self.first
        ]
        return [f(*args), *slopes]

    def errors(self, dtype, count):
        """By result and sample, the larger error of the compiled kernel and the plain loop."""
        args = self.arguments(dtype, count)
        runs = [np.array(f(*args)) for f in (self.results, pb.jit(self.results))]
        assert all(run.real.dtype == dtype for run in runs)
        errors = np.zeros(runs[0].shape)
        with mp.workprec(100):
            for k, row in enumerate(zip(*args, strict=True)):
                point = [mp.mpmathify(x.item()) for x in row]
                exact = self.exact(*point)
                for i, pair in enumerate(zip(exact, self.floors(exact, *point), strict=True)):
                    errors[i, k] = max(ulp_error(run[i, k], *pair) for run in runs)
                if abs(exact[0]) > sys.float_info.max:  # Then its slopes may overflow with it.
                    errors[1:, k][np.isinf(runs).all(0)[1:, k]] = 0
        return errors

    def worst_errors(self, dtype, count):
        errors = self.errors(dtype, count)
        return errors[0].max(), errors[1:].max()


def ulp_error(value, exact, floor):
    info = np.finfo(value.dtype)
    if abs(exact) > float(info.max) / (2 if np.isinf(value) else 1):
        overflows = np.isinf(value) if value.imag else value == np.inf * int(mp.sign(exact.real))
        return 0.0 if overflows else np.inf
    if not np.isfinite(value):
        return np.inf
    exponent = mp.frexp(max(abs(exact), abs(floor), float(info.smallest_normal)))[1] - 1
    return float(mp.ldexp(abs(mp.mpmathify(value.item()) - exact), info.nmant - exponent))


def negated(draw):
    return lambda rng, count, info: -draw(rng, count, info)


def whole(low, high):
    return lambda rng, count, info: rng.integers(low, high, count).astype(float)


def plane(re, im):
    return lambda rng, count, info: re(rng, count, info) + 1j * im(rng, count, info)


def beside_poles(rng, count, info):
    return -rng.integers(0, 30, count) + signed(sizes(6 - info.nmant, -1))(rng, count, info)


def precisely(f):
    """With the further bits that cancel at large or small arguments."""

    def exact(*args):
        with mp.extraprec(3 * max(abs(mp.mag(x)) for x in (*args, 1) if x)):
            return f(*args)

    return exact


def with_slopes(f, *slopes):
    """Each slope takes the value and then the arguments."""

    def exact(*args):
        y = f(*args)
        return [y, *(slope(y, *args) for slope in slopes)]

    return exact


def log_beta(a, b):
    value = (mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)).real
    return [value, mp.digamma(a) - mp.digamma(a + b), mp.digamma(b) - mp.digamma(a + b)]


def beta(a, b):
    y = mp.beta(a, b)
    return [y, *(y * slope for slope in log_beta(a, b)[1:])]


def comb(n, k):
    if k > n:
        return [0, 0, 0]
    y, rest = mp.binomial(n, k), mp.digamma(n - k + 1)
    return [y, y * (mp.digamma(n + 1) - rest), y * (rest - mp.digamma(k + 1))]


def multigammaln(a):
    terms = [a - mp.mpf(j) / 2 for j in range(3)]
    return [1.5 * mp.log(mp.pi) + sum(map(mp.loggamma, terms)), sum(map(mp.digamma, terms))]


def inverse_of(f, guess, sign):
    def exact(y):
        slope = lambda x: sign * mp.sqrt(mp.pi) / 2 * mp.exp(x * x)
        x = mp.mpf(guess(float(y)))
        for _ in range(3):
            x -= (f(x) - y) * slope(x)
        return [x, slope(x)]

    return exact


@precisely
def wofz(z):
    w = mp.exp(-z * z) * mp.erfc(-1j * z)
    return [w, 2j / mp.sqrt(mp.pi) - 2 * z * w]


@precisely
def voigt(x, sigma, gamma):
    s = mp.sqrt(2) * sigma
    z = mp.mpc(x, gamma) / s
    with mp.extraprec(100):  # Its real part may be far the smaller.
        w, slope = wofz(z)
        curvature = -2 * (w + z * slope)
    parts = [w.real, slope.real / s, curvature.real * sigma / s**2, -slope.imag / s]
    return [part / (s * mp.sqrt(mp.pi)) for part in parts]


@functools.lru_cache(4)
def low_besselk(v, x, precision):
    with mp.workprec(precision):
        return mp.besselk(v, x), mp.besselk(v + 1, x)


def besselk(v, x, **_):
    """mpmath's own loses its digits at a large order. The recurrence is stable upward."""
    steps = int(abs(v))
    low = abs(v) - steps
    k, above = low_besselk(low, x, mp.mp.prec)
    for n in range(1, steps + 1):
        k, above = above, k + 2 * (low + n) / x * above
    return k


def bessel(name, *order):
    """The exact function of SciPy's `name`, whose order may be given here."""
    f = besselk if name[0] == "k" else getattr(mp, f"bessel{name[0]}")

    def exact(*args):
        v, x = *order, *args
        with mp.extraprec(2 * max(mp.mag(x), 0) if name[-1] == "e" else 0):
            y, above = (f(u, x, maxprec=40000).real for u in (v, v + 1))
            slope = v / x * y + (above if name[0] == "i" else -above)
            rate = {"i": -mp.sign(x), "k": 1}[name[0]] if name[-1] == "e" else 0
            return [y * mp.exp(rate * x), (slope + rate * y) * mp.exp(rate * x)]

    return exact


def amplitude(exact, *args):
    """Of J and Y, where they oscillate."""
    v, x = args if len(args) == 2 else (0.5, *args)
    return [mp.hypot(*exact) if abs(x) > abs(v) else 0] * 2


def slope_over_x(exact, *args):
    """For a slope that passes through zero, and falls as the value over x."""
    return [0, exact[0] / (1 + abs(args[-1]))]


def lambertw(k, draws, bounds):
    exact = with_slopes(lambda z: mp.lambertw(z, k), lambda w, z: w / (z * (1 + w)))
    call = functools.partial(pb.special.lambertw, k=k)
    return Function(f"lambertw(k={k})", exact, [draws], bounds, call=call)


def boxcox(log):
    def exact(x, power):
        u = power * log(x)
        return [
            log(x) * mp.hyp1f1(1, 2, u),
            mp.exp(u - log(x)),
            log(x) ** 2 * mp.hyp1f1(2, 3, u) / 2,
        ]

    return exact


TINY, MODEST = sizes(high=0), sizes(-10, 10)
GAMMA = [between(-185, 172), between(-30, 30), between(-3, 3), signed(TINY), beside_poles]
SHAPES = [between(0, 12), between(0, 200), sizes(-40, 40)]
WAVES = [sizes(), between(0, 4), between(0, 30), sizes(0, 40)]
GROWING = [TINY, between(0, 3), between(0, 30), lambda *args: abs(to_overflow(*args))]
SCALED = [sizes(-100, 100), between(0, 3), between(0, 40), sizes(0, 20)]
ORDERS = [between(0, 3), between(0, 40), between(0, 400), whole(0, 12)]
PLACES = [sizes(-100, 0), between(0, 6), between(0, 50), between(0, 500), sizes(9, 12)]
PLANE = [plane(d, d) for d in (between(-1, 1), between(-4, 4), signed(sizes(-100, 100)))]
BRANCH_POINT = plane(lambda *args: signed(sizes(-20, -1))(*args) - 1 / np.e, signed(sizes(-40, -1)))
LAMBERT = [*PLANE, BRANCH_POINT, signed(sizes(-100)), between(-0.5, 0.5)]
POWERS = [between(-3, 3), signed(sizes(-60, 0)), whole(-2, 3)]
PARAMETERS = [between(-1, 1), signed(sizes(-100, 0)), negated(sizes(0)), near(1, -1)]
WIDTHS = [between(0, 2), sizes(-20, 10)]

FUNCTIONS = [
    Function(
        "gamma",
        with_slopes(mp.gamma, lambda y, x: y * mp.digamma(x)),
        [GAMMA],
        (16, 32),
        lambda exact, x: [0, exact[0] if x < 0 else 0],
    ),
    Function("beta", precisely(beta), [SHAPES, SHAPES], (4000, 4000)),
    Function("betaln", precisely(log_beta), [SHAPES, SHAPES], (16, 8), lambda *_: [1, 0, 0]),
    Function(
        "comb",
        precisely(comb),
        [[whole(1, 60), between(0, 1000), sizes(0, 50)], [whole(0, 30), between(0, 300)]],
        (4000, 4000),
    ),
    Function(
        "multigammaln(d=3)",
        multigammaln,
        [[near(1, 1), between(1, 10), sizes(1, 100)]],
        (16, 16),
        lambda *_: [1, 1],
        call=lambda a: pb.special.multigammaln(a, 3),
    ),
    Function(
        "erfinv",
        inverse_of(mp.erf, scipy.special.erfinv, 1),
        [[between(-1, 1), signed(TINY), signed(near(1, -1))]],
        (8, 400),
    ),
    Function(
        "erfcinv",
        inverse_of(mp.erfc, scipy.special.erfcinv, -1),
        [[between(0, 2), TINY, sizes(-60, 0), near(1), lambda *args: 2 * near(1, -1)(*args)]],
        (8, 4000),
    ),
    Function(
        "erfcx",
        lambda x: (lambda w, slope: [w.real, -slope.imag])(*wofz(mp.mpc(0, x))),
        [[between(-27, 27), between(-3, 9), sizes(-100, 100)]],
        (8, 64),
    ),
    Function(
        "dawsn",
        lambda x: [y.imag * mp.sqrt(mp.pi) / 2 for y in wofz(mp.mpc(x))],
        [[between(-10, 10), signed(sizes(-100, 100))]],
        (64, 16),
        slope_over_x,
    ),
    Function(
        "wofz",
        wofz,
        [[plane(between(-10, 10), between(0, 10)), plane(signed(sizes(-30, 30)), sizes(-30, 30))]],
        (16, 64),
    ),
    Function(
        "voigt_profile",
        voigt,
        [[between(-10, 10), signed(sizes(-20, 20))], WIDTHS, [*WIDTHS, whole(0, 1)]],
        (4000, 4000),
        lambda exact, x, s, g: [0, 0, *[exact[0] / (abs(x) + s + g)] * 2],
    ),
    *(
        Function(name, bessel(name, int(name[1])), [draws], bounds, *floors)
        for names, draws, bounds, *floors in [
            ("j0 j1", [*WAVES, between(-30, 0)], (16, 16), amplitude),
            ("y0 y1", WAVES, (16, 16), amplitude),
            ("i0 i1", [signed(draw) for draw in GROWING], (8, 8)),
            ("i0e i1e", [signed(draw) for draw in SCALED], (8, 400), slope_over_x),
            ("k0 k1", GROWING, (16, 16)),
            ("k0e k1e", SCALED, (16, 400)),
        ]
        for name in names.split()
    ),
    *(
        Function(name, bessel(name), [orders, places], bounds, *floors, first=1)
        for names, orders, places, bounds, *floors in [
            ("jv yv", [*ORDERS, between(-60, 0)], [*PLACES, sizes(20)], (4000, 4000), amplitude),
            ("iv kv", [*ORDERS, between(-60, 0)], PLACES, (4000, 4000)),
            ("ive kve", ORDERS, [*PLACES, sizes(20, 100)], (4000, 30000), slope_over_x),
        ]
        for name in names.split()
    ),
    lambertw(0, LAMBERT, (8, 400)),
    lambertw(-1, LAMBERT, (8, 400)),
    lambertw(3, LAMBERT, (4, 8)),
    Function("exp1", with_slopes(mp.e1, lambda y, x: -mp.exp(-x) / x), [GROWING], (16, 4)),
    Function(
        "expi",
        with_slopes(mp.ei, lambda y, x: mp.exp(x) / x),
        [[*map(signed, GROWING), near(0.3725074107813666)]],
        (16, 8),
    ),
    Function(
        "exprel",
        lambda x: [mp.hyp1f1(1, 2, x), mp.hyp1f1(2, 3, x) / 2],
        [[*map(signed, GROWING), negated(sizes(0))]],
        (8, 16),
    ),
    Function("boxcox", boxcox(mp.log), [[sizes(-100, 100), MODEST, near(1)], POWERS], (400, 400)),
    Function(
        "boxcox1p",
        boxcox(mp.log1p),
        [[sizes(-100, 100), between(-1, 3), near(-1, 1)], POWERS],
        (400, 400),
    ),
    Function(
        "entr",
        lambda x: [-x * mp.log(x), -1 - mp.log(x)],
        [[sizes(), between(0, 2), near(1)]],
        (4, 4),
        lambda *_: [0, 1],
    ),
    Function(
        "rel_entr",
        lambda x, y: [x * mp.log(x / y), mp.log(x / y) + 1, -x / y],
        [[sizes(), between(0, 2), near(1)]] * 2,
        (4, 64),
        lambda *_: [0, 1, 0],
    ),
    Function(
        "ellipk",
        precisely(with_slopes(mp.ellipk, lambda y, m: (mp.ellipe(m) / (1 - m) - y) / (2 * m))),
        [PARAMETERS],
        (8, 16),
    ),
    Function(
        "ellipe",
        precisely(with_slopes(mp.ellipe, lambda y, m: (y - mp.ellipk(m)) / (2 * m))),
        [PARAMETERS],
        (16, 16),
    ),
]

if __name__ == "__main__":
    print("| function | float32 | derivative | float64 | derivative |\n|---|---|---|---|---|")
    for function in FUNCTIONS:
        if function.name in sys.argv[2:] or not sys.argv[2:]:
            errors = [function.worst_errors(t, int(sys.argv[1])) for t in (np.float32, np.float64)]
            cells = " | ".join(f"{e:.1f}" if e < 10 else f"{e:.0f}" for e in np.ravel(errors))
            print(f"| `{function.name}` | {cells} |", flush=True)
