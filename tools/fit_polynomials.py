"""Writes the polynomials behind the maths functions: `python tools/fit_polynomials.py`.

Each is the Chebyshev interpolant of its function, which is within a bit or two of the minimax
polynomial. Needs mpmath and clang-format.
"""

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
        fits = [mp.chebyfit(self.function, self.interval, n, error=True) for n in self.terms]
        errors = " and ".join(f"{float(error):.0e}" for _, error in fits)
        lists = ", ".join(
            f"std::array{{{', '.join(repr(float(c)) for c in reversed(coefficients))}}}"
            for coefficients, _ in fits
        )
        low, high = self.interval
        return (
            f"// {self.meaning}, on [{low:.4g}, {high:.4g}]. Errors: {errors}.\n"
            f"inline constexpr Polynomial {self.name}{{{lists}}};\n"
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


def write_header(path: Path, fits: list[Fit]) -> None:
    """Writes and formats one header."""
    path.write_text(
        "// Written by tools/fit_polynomials.py. Edit that, not this.\n#pragma once\n\n"
        '#include "pullback/graph/polynomial.h"\n\n'
        "namespace pullback::detail::fits {\n\n"
        + "\n".join(fit.declaration() for fit in fits)
        + "\n}  // namespace pullback::detail::fits\n"
    )
    subprocess.run(["clang-format", "-i", path], check=True)


if __name__ == "__main__":
    write_header(SOURCE / "codegen" / "maths_fits.h", ELEMENTARY)
