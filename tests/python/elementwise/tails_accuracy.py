"""The error of the incomplete functions, and of K in its order, to second order against mpmath.

Run as a script, it prints a table of docs/special-functions.md. Its arguments are the number of
samples and, for a part of the table, names.
"""

import functools
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from mpmath.calculus.quadrature import GaussLegendre

import pullback as pb
from pullback import _core


@functools.cache
def gauss_nodes():
    with mp.workprec(500):
        return GaussLegendre(mp.mp).calc_nodes(5, 500)


def log_integral(log_density, start, width):
    """Of a density that is nearly normal, from `start` on to 14 times the signed `width`."""
    top = log_density(start)
    terms = (w * mp.exp(log_density(start + 7 * width * (1 + u)) - top) for u, w in gauss_nodes())
    return top + mp.log(abs(7 * width) * mp.fsum(terms))


def fraction(numerator, tolerance):
    """1 / (1 + d_1 / (1 + ...)), cut after the same number of terms at each of the points near."""
    c, d, length = mp.inf, mp.mpf(1), 0
    while length < 4 or abs(c * d - 1) > tolerance:
        length += 1
        term = numerator(length + 1)
        c, d = 1 + term / (c if length > 1 else 1 + numerator(1)), 1 / (1 + term * d)

    def value(*point):
        rest = 1
        for n in range(2 * length + 10, 0, -1):
            rest = 1 + numerator(n, *point) / rest
        return 1 / rest

    return value


def gamma_tail(a, x):
    """Whether the smaller tail is the lower, roughly, and its logarithm near this point."""
    is_lower = x < a + 1
    if a > 1000 and abs(x - a) < 4 * mp.sqrt(a):
        width = mp.sqrt(a) * (-1 if is_lower else 1)
        return (
            is_lower,
            lambda a, x: log_integral(lambda t: (a - 1) * mp.log(t) - t, x, width) - mp.loggamma(a),
        )

    def numerator(n, a=a, x=x):
        m = n // 2
        if is_lower:
            return (-(a + m) if n % 2 else m) * x / ((a + n - 1) * (a + n))
        return (m + 1 - a if n % 2 else m) / x

    front = lambda a, x: a * mp.log(x) - x - mp.loggamma(a)
    if not is_lower and x < 30:
        return False, lambda a, x: mp.log1p(-mp.exp(front(a, x)) / a * mp.hyp1f1(1, a + 1, x))
    f = fraction(numerator, 1e-30 * (min(a, mp.mpf(1)) if is_lower else 1))
    return is_lower, lambda a, x: front(a, x) + mp.log(f(a, x) / (a if is_lower else x))


def beta_tail(a, b, x):
    if x > (a + 1) / (a + b + 2):
        _, swapped = beta_tail(b, a, 1 - x)
        return False, lambda a, b, x: swapped(b, a, 1 - x)
    log_beta = lambda a, b: mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    width = mp.sqrt(a * b / (a + b) ** 3)
    if min(a, b) > 1000 and a / (a + b) - x < 4 * width:
        return (
            True,
            lambda a, b, x: (
                log_integral(lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log(1 - t), x, -width)
                - log_beta(a, b)
            ),
        )

    def numerator(n, a=a, b=b, x=x):
        m = n // 2
        return (-(a + m) * (a + b + m) if n % 2 else m * (b - m)) * x / ((a + n - 1) * (a + n))

    f = fraction(numerator, min(a, 1 / a) * 1e-30)
    return (
        True,
        lambda a, b, x: a * mp.log(x) + b * mp.log(1 - x) - log_beta(a, b) + mp.log(f(a, b, x) / a),
    )


def student_tail(df, t):
    is_lower, f = beta_tail(df / 2, mp.mpf(0.5), df / (df + t * t))

    def log_tail(df, t):
        own = f(df / 2, mp.mpf(0.5), df / (df + t * t))
        return (own if is_lower else mp.log(-mp.expm1(own))) - mp.ln2

    return t < 0, log_tail


def differences(f, point, steps):
    """For each function in the list that f gives, its value, gradient and Hessian by their axes."""
    at = functools.cache(
        lambda *k: f(*(x + n * h for x, n, h in zip(point, k, steps, strict=True)))
    )
    axes = range(len(point))
    moved = lambda sign, *along: np.array(at(*(sign * along.count(i) for i in axes)))
    even = lambda *along: moved(1, *along) + moved(-1, *along) - 2 * moved(1)
    found = {(): moved(1)}
    found |= {(i,): (moved(1, i) - moved(-1, i)) / (2 * steps[i]) for i in axes}
    for i, j in itertools.combinations_with_replacement(axes, 2):
        change = even(i) if i == j else (even(i, j) - even(i) - even(j)) / 2
        found[i, j] = change / (steps[i] * steps[j])
    return found


def exact_tails(tail, *point):
    """Of the lower tail, its logarithm, and the same of the upper one."""
    room = [abs(x) for x in point]
    room[-1] = min(room[-1], 1 - point[-1]) if tail is beta_tail else room[-1]
    with mp.workprec(400 + 3 * max(abs(mp.mag(x)) for x in room)):
        is_lower, log_tail = tail(*point)

        def tails(*moved):  # The larger without its 1, which would swamp a far tail's changes.
            own = log_tail(*moved)
            size = mp.exp(own)
            both = [size, own], [-size, mp.log1p(-size)]
            return [*both[not is_lower], *both[is_lower]]

        found = differences(tails, point, [mp.ldexp(x, -90) for x in room])
        found[()][2 if is_lower else 0] += 1
        return found


def exact_k(v, x):
    with mp.workprec(330 + 2 * abs(mp.mag(v))):
        k = lambda v, x: (lambda y: [y, y * mp.exp(x)])(mp.besselk(v, x))
        return differences(k, (v, x), [mp.ldexp(abs(u), -70) for u in (v, x)])


def mixture(rng, count, *parts):
    return np.choose(rng.integers(len(parts), size=count), parts)


def shapes(rng, count):
    decades = lambda low, high: 10 ** rng.uniform(low, high, count)
    return mixture(rng, count, *map(decades, (-300, -8, -1, -1, 0, 2, 3), (0, 0, 1, 1, 3, 5, 15)))


def gamma_points(rng, count):
    a = shapes(rng, count)
    z = rng.normal(size=count) * rng.choice([1, 3, 15], count)
    decades = lambda low, high: 10 ** rng.uniform(low, high, count)
    near = abs(a + z * np.sqrt(a + 1))
    return a, mixture(rng, count, near, near, near, (a + 1) * decades(-2, 2), decades(-100, 20))


def beta_points(rng, count):
    a, b = shapes(rng, count), shapes(rng, count)
    z = rng.normal(size=count) * rng.choice([1, 3, 15], count)
    near = np.log((a + 1) / (b + 1)) + z * np.sqrt(1 / (a + 1) + 1 / (b + 1))
    logit = mixture(rng, count, near, near, 3 * z, rng.uniform(-200, 36, count))
    return a, b, np.minimum(1 / (1 + np.exp(-logit)), 1 - 2.0**-53)


def student_points(rng, count):
    sizes = [rng.uniform(0, 5, count), rng.uniform(0, 40, count)]
    t = mixture(rng, count, *sizes, *(10 ** rng.uniform(-k, k, count) for k in (6, 100)))
    return shapes(rng, count), t * rng.choice([-1, 1], count)


def k_points(rng, count):
    decades = lambda low, high: 10 ** rng.uniform(low, high, count)
    v = mixture(rng, count, rng.uniform(-3, 3, count), rng.uniform(0, 60, count), decades(-20, 0))
    return v, mixture(rng, count, decades(-50, 0), decades(-2, 1), decades(0, 2.8), decades(2, 9))


def log_betainc(a, b, x):
    return _core.log_betainc(a, b, x, 1 - x)


@dataclass
class Family:
    functions: dict[str, Callable]
    exact: Callable
    points: Callable

    def errors(self, count, compiled=False):
        """The points, and the relative errors there by function and axes of the derivative."""
        points = self.points(np.random.default_rng(0), count)
        exact = [self.exact(*map(mp.mpf, row)) for row in zip(*points, strict=True)]
        errors = {}
        for place, (name, f) in enumerate(self.functions.items()):
            for axes in exact[0]:
                slope = functools.reduce(partial, axes, f)
                runs = [np.asarray(g(*points)) for g in [slope, pb.jit(slope)][: 1 + compiled]]
                errors[name, axes] = np.array(
                    [
                        max(error(run[k], own, place, axes, row) for run in runs)
                        for k, (own, *row) in enumerate(zip(exact, *points, strict=True))
                    ]
                )
        return points, errors


def partial(f, i):
    along = lambda *x: lambda u: f(*x[:i], u, *x[i + 1 :])
    return lambda *x: pb.jvp(along(*x), [x[i]], [pb.ones_like(x[i])])[1]


def error(got, exact, place, axes, point):
    """A second derivative passes through zero, so it may count against a first one over the size
    of the other argument: the smaller of those two for a logarithm, and otherwise the larger."""
    true = exact[axes][place]
    size = max(abs(true), sys.float_info.min * 2**53)
    if len(axes) == 2:
        nearby = [abs(exact[i,][place] / point[j]) for i, j in (axes, axes[::-1])]
        size = max(size, min(nearby) if place % 2 else max(nearby))
    if size > sys.float_info.max / 4:
        return 0.0
    return float(abs(mp.mpf(got) - true) / size) if np.isfinite(got) else np.inf


special = pb.special
FAMILIES = {
    "gamma": Family(
        {
            name: getattr(_core, name)
            for name in ("gammainc", "log_gammainc", "gammaincc", "log_gammaincc")
        },
        functools.partial(exact_tails, gamma_tail),
        gamma_points,
    ),
    "beta": Family(
        {"betainc": special.betainc, "log_betainc": log_betainc, "betaincc": special.betaincc},
        functools.partial(exact_tails, beta_tail),
        beta_points,
    ),
    "student": Family(
        {"stdtr": special.stdtr, "log_stdtr": _core.log_stdtr},
        functools.partial(exact_tails, student_tail),
        student_points,
    ),
    "bessel": Family({"kv": special.kv, "kve": special.kve}, exact_k, k_points),
}


def by_order(errors, name, order):
    return np.max([e for (own, axes), e in errors.items() if (own, len(axes)) == (name, order)], 0)


if __name__ == "__main__":
    print("| function | value | first derivatives | second derivatives |\n|---|---|---|---|")
    for family in sys.argv[2:] or FAMILIES:
        _, errors = FAMILIES[family].errors(int(sys.argv[1]), compiled=True)
        for name in FAMILIES[family].functions:
            orders = (by_order(errors, name, order) for order in range(3))
            cells = " | ".join(f"{np.median(e):.0e}, {e.max():.0e}" for e in orders)
            print(f"| `{name}` | {cells} |", flush=True)
