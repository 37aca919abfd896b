"""Writes the polynomials behind the maths functions: `python tools/fit_polynomials.py`.

Each is the Chebyshev interpolant of its function, which is within a bit or two of the minimax
polynomial. Needs mpmath and clang-format.
"""

import functools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
SOURCE = Path(__file__).parents[1] / "src" / "pullback"


@dataclass
class Fit:
    """A function to approximate on an interval, with the terms for float32 and for float64."""

    name: str
    meaning: str
    function: Callable[[mp.mpf], mp.mpf]
    interval: tuple[float, float]
    terms: tuple[int, int]

    def declaration(self) -> str:
        """The C++ constant, with the interpolation errors in its comment."""
        low, high = self.interval
        inside = (low + 1e-9, high - 2e-9)  # Many functions are 0 / 0 at an end or the middle.
        function = functools.cache(self.function)
        fits = [mp.chebyfit(function, inside, n, error=True, asc=True) for n in self.terms if n]
        errors = " and ".join(f"{float(error):.0e}" for _, error in fits)
        lists = ", ".join(
            f"std::array{{{', '.join(str(float(c)) for c in fit)}}}" for fit, _ in fits
        )
        kind = "Polynomial" if self.terms[0] else "WidePolynomial"
        return (
            f"// {self.meaning}, on [{low:.4g}, {high:.4g}]. Error: {errors}.\n"
            f"inline constexpr {kind} {self.name}{{{lists}}};\n"
        )


def of_square(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    """An even function of r as a function of r^2."""
    return lambda square: function(mp.sqrt(square))


def exp_tail(r: mp.mpf) -> mp.mpf:
    """(exp(r) - 1 - r) / r^2, without the cancellation at 0."""
    return mp.hyp1f1(1, 3, r) / 2


ELEMENTARY = [
    Fit("exp_tail", "(exp(r) - 1 - r) / r^2 in r", exp_tail, (-0.3467, 0.3467), (5, 11)),
    Fit(
        "log_tail",
        "(2 atanh(s) - 2 s) / s^3 in s^2",
        of_square(lambda s: 2 * (mp.atanh(s) - s) / s**3),
        (0, 0.02944),
        (3, 7),
    ),
    Fit(
        "long_log_tail",
        "(2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 in s^2",
        of_square(lambda s: 2 * (mp.atanh(s) - s - s**3 / 3) / s**5),
        (0, 0.02944),
        (4, 8),
    ),
    Fit(
        "sin_tail",
        "(sin(r) - r) / r^3 in r^2",
        of_square(lambda r: (mp.sin(r) - r) / r**3),
        (0, 0.63),
        (3, 6),
    ),
    Fit(
        "cos_tail",
        "(cos(r) - 1 + r^2 / 2) / r^4 in r^2",
        of_square(lambda r: (mp.cos(r) - 1 + r**2 / 2) / r**4),
        (0, 0.63),
        (3, 6),
    ),
    Fit(
        "atan_tail",
        "(atan(t) - t) / t^3 in t^2",
        of_square(lambda t: (mp.atan(t) - t) / t**3),
        (0, 0.1716),
        (5, 11),
    ),
    Fit(
        "asin_tail",
        "(asin(s) - s) / s^3 in s^2",
        of_square(lambda s: (mp.asin(s) - s) / s**3),
        (0, 0.25),
        (5, 13),
    ),
]


def scaled_erfc_tail(t: mp.mpf) -> mp.mpf:
    """P(t) in (1 + 2 a) exp(a^2) erfc(a) = 1 + u P(2 u - 1), with u = a / (a + 4)."""
    u = (t + 1) / 2
    a = 4 * u / (1 - u)
    return ((1 + 2 * a) * mp.exp(a * a) * mp.erfc(a) - 1) / u


def normal_curvature(a: mp.mpf) -> mp.mpf:
    """Minus the second derivative of log(ndtr(x)), at x = -a."""
    slope = mp.npdf(a) / mp.ncdf(-a)
    return slope * (slope - a)


def normal_quantile(w: mp.mpf) -> mp.mpf:
    """|ndtri(p)|, where w = -log(4 p (1 - p))."""
    return mp.findroot(lambda x: mp.log(4 * mp.ncdf(x) * mp.ncdf(-x)) + w, mp.sqrt(mp.pi / 2 * w))


def quantile_tail(log_w: mp.mpf) -> mp.mpf:
    """|ndtri(p)| / sqrt(w)."""
    return normal_quantile(mp.exp(log_w)) / mp.exp(log_w / 2)


def stirling_tail(x: mp.mpf) -> mp.mpf:
    """x times what Stirling's formula misses of lgamma(x)."""
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)

# Those without terms for float32 are always evaluated in float64.
SPECIAL = [
    Fit(
        "erf_tail", "erf(x) / x - 1 in x^2", of_square(lambda x: mp.erf(x) / x - 1), (0, 1), (7, 12)
    ),
    Fit(
        "scaled_erfc_tail",
        "((1 + 2 a) exp(a^2) erfc(a) - 1) / u in 2 u - 1, with u = a / (a + 4)",
        scaled_erfc_tail,
        (-1, 1),
        (12, 24),
    ),
    Fit(
        "normal_curvature_tail",
        "x^2 (1 + log_ndtr''(x)) in 1 / x^2, for x < 0",
        of_square(lambda r: (1 - normal_curvature(1 / r)) / r**2),
        (0, 0.0625),
        (0, 20),
    ),
    Fit(
        "quantile_centre",
        "ndtri(p) / (p - 1/2) in w - 3, with w = -log(4 p (1 - p))",
        lambda t: 2 * normal_quantile(t + 3) / mp.sqrt(-mp.expm1(-t - 3)),
        (-3, 3),
        (0, 26),
    ),
    Fit(
        "quantile_near_tail",
        "|ndtri(p)| / sqrt(w) in log(w) - 2.7",
        lambda t: quantile_tail(t + 2.7),
        (-0.91, 0.9),
        (0, 24),
    ),
    Fit(
        "quantile_far_tail",
        "|ndtri(p)| / sqrt(w) in log(w) - 5.1",
        lambda t: quantile_tail(t + 5.1),
        (-1.5, 1.52),
        (0, 20),
    ),
    Fit(
        "lgamma_between_zeros",
        "lgamma(x) / ((x - 1) (x - 2)) in x - 3/2",
        lambda t: mp.loggamma(t + 1.5) / (t * t - 0.25),
        (-0.5, 0.5),
        (0, 22),
    ),
    Fit(
        "lgamma_tail",
        "x (lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2) in 1 / x^2",
        of_square(lambda r: stirling_tail(1 / r)),
        (0, 1 / 64),
        (0, 6),
    ),
    Fit(
        "digamma_near_root",
        "digamma(x) / (x - its positive root) in x - 3/2",
        lambda t: mp.digamma(t + 1.5) / (t + 1.5 - DIGAMMA_ROOT),
        (-0.5, 0.5),
        (0, 22),
    ),
    Fit(
        "digamma_tail",
        "x^2 (log(x) - 1 / (2 x) - digamma(x)) in 1 / x^2",
        of_square(lambda r: (-mp.log(r) - r / 2 - mp.digamma(1 / r)) / r**2),
        (0, 1 / 64),
        (0, 6),
    ),
]


def beyond(edge: float, name: str, what: str, f: Callable[[mp.mpf], mp.mpf], terms: int) -> Fit:
    """The fit of f(x) from `edge` to infinity."""
    meaning = f"{what} in {2 * edge:g} / x - 1"
    return Fit(name, meaning, lambda t: f(2 * edge / (t + 1)), (-1, 1), (0, terms))


def hankel_factor(v: int, z: mp.mpc) -> mp.mpc:
    """sqrt(2 z / pi) exp(z) K_v(z). At z = -i x it is P + i Q, of Hankel's form of J and Y."""
    return (2 * z) ** (v + 0.5) * mp.hyperu(v + 0.5, 2 * v + 1, 2 * z)


def bessel_fits(v: int) -> list[Fit]:
    """The Bessel functions of order v, away from 0."""
    i = lambda x: mp.sqrt(x) * mp.exp(-x) * mp.besseli(v, x)
    k = lambda x: mp.sqrt(mp.pi / 2) * hankel_factor(v, x)
    p = lambda x: hankel_factor(v, -1j * x).real
    q = lambda x: x * hankel_factor(v, -1j * x).imag
    return [
        beyond(8, f"i{v}_far", f"sqrt(x) exp(-x) I{v}(x)", i, 25),
        beyond(1.5, f"k{v}_far", f"sqrt(x) exp(x) K{v}(x)", k, 26),
        beyond(3, f"hankel_p{v}", f"Hankel's P({v}, x)", p, 22),
        beyond(3, f"hankel_q{v}", f"x times Hankel's Q({v}, x)", q, 23),
    ]


BESSEL = [
    *bessel_fits(0),
    *bessel_fits(1),
    Fit(
        "reciprocal_gamma_even",
        "(1 / Gamma(1 - v) + 1 / Gamma(1 + v)) / 2 in v^2",
        of_square(lambda v: (mp.rgamma(1 - v) + mp.rgamma(1 + v)) / 2),
        (0, 0.25),
        (0, 8),
    ),
    Fit(
        "reciprocal_gamma_odd",
        "(1 / Gamma(1 - v) - 1 / Gamma(1 + v)) / (2 v) in v^2",
        of_square(lambda v: (mp.rgamma(1 - v) - mp.rgamma(1 + v)) / (2 * v)),
        (0, 0.25),
        (0, 8),
    ),
]


def scaled_ei(x: mp.mpf) -> mp.mpf:
    """x exp(-x) Ei(x), which tends to 1 at either infinity."""
    return x * mp.exp(-x) * mp.ei(x)


INTEGRALS = [
    Fit(
        "exp1_far",
        "(x + 1) exp(x) E1(x) in 6 / (x + 2) - 1",
        lambda t: (lambda x: (1 + 1 / x) * scaled_ei(-x))(6 / (t + 1) - 2),
        (-1, 1),
        (0, 27),
    ),
    Fit(
        "expi_middle",
        "x exp(-x) Ei(x) in (x - 11) / 5",
        lambda t: scaled_ei(11 + 5 * t),
        (-1, 1),
        (0, 26),
    ),
    beyond(16, "expi_far", "x exp(-x) Ei(x)", scaled_ei, 28),
]


def write_header(path: Path, fits: list[Fit]) -> None:
    """Writes and formats one header."""
    path.write_text(
        "// Written by tools/fit_polynomials.py. Edit that, not this.\n#pragma once\n\n"
        '#include "pullback/ir/polynomial.h"\n\n'
        "namespace pullback::detail::fits {\n\n"
        + "\n".join(fit.declaration() for fit in fits)
        + "\n}  // namespace pullback::detail::fits\n"
    )
    subprocess.run(["clang-format", "-i", path], check=True)


if __name__ == "__main__":
    write_header(SOURCE / "codegen" / "maths_fits.h", ELEMENTARY)
    write_header(SOURCE / "ops" / "elementwise" / "special_fits.h", SPECIAL)
    write_header(SOURCE / "ops" / "special" / "fits.h", BESSEL + INTEGRALS)
