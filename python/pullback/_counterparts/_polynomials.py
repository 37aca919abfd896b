"""NumPy's polynomials."""

import dataclasses
import functools
from typing import Any

import pullback as pb
from pullback._core import Array
from pullback._counterparts._registry import (
    Function,
    converts,
    register,
    register_methods,
    require,
    require_unset,
)


@dataclasses.dataclass(frozen=True, eq=False)
class Poly1d:
    """`np.poly1d` of traced coefficients, the highest power's first."""

    coeffs: Array

    def __call__(self, val: Any) -> Array:
        return pb.polyval(self.coeffs, val)

    def deriv(self, m: int = 1) -> "Poly1d":
        """The derivative of order `m`."""
        slopes = pb.polyder(self.coeffs, m)
        return Poly1d(pb.polyadd(slopes, pb.zeros(1, slopes.dtype)))  # It keeps one coefficient.

    def integ(self, m: int = 1, k: Any = 0) -> "Poly1d":
        """The antiderivative of order `m`, with the constants `k`."""
        return Poly1d(pb.polyint(self.coeffs, m, k))

    def __getattr__(self, name: str) -> Array:
        if name in ("c", "coef", "coefficients"):
            return self.coeffs
        if name in ("r", "roots"):
            return pb.roots(self.coeffs)
        raise AttributeError(
            f"`numpy.poly1d` of traced coefficients has no `{name}`. It can be called, and has "
            "`coeffs`, `deriv`, `integ` and `roots`."
        )


@converts("numpy")
def _poly1d(c_or_r: Any, r: bool = False, variable: str | None = None) -> Poly1d:
    require_unset(r=r)
    coefficients = pb.atleast_1d(c_or_r)
    require(coefficients.ndim == 1, "that are not a vector")
    return Poly1d(coefficients)


def _series(recurrence: Function, x: Any, c: Any, tensor: bool = True) -> Array:
    """Clenshaw's sum of c[n] P[n](x), where P[n + 1] = a x P[n] - b P[n - 1], and P[0] = 1.

    `recurrence(n)` gives a and b.
    """
    x, c = pb.asarray(x), pb.atleast_1d(c)
    terms = pb.unstack(c[(..., *[None] * x.ndim)] if tensor else c)
    total, previous = terms[-1] + pb.zeros_like(x) * 1.0, 0.0
    for n in reversed(range(len(terms) - 1)):
        step, back = terms[n] + recurrence(n)[0] * x * total, recurrence(n + 1)[1]
        total, previous = step - back * previous if back else step, total
    return total


def _call_series(series: Any, arg: Any) -> Array:
    offset, scale = series.mapparms()
    return series._val(offset + scale * pb.asarray(arg), series.coef)  # It is only arithmetic.


register("numpy.polynomial.polynomial", polyval=functools.partial(_series, lambda _: (1, 0)))
register(
    "numpy.polynomial.chebyshev", chebval=functools.partial(_series, lambda n: (2 if n else 1, 1))
)
register(
    "numpy.polynomial.legendre",
    legval=functools.partial(_series, lambda n: ((2 * n + 1) / (n + 1), n / (n + 1))),
)
register_methods("numpy", "poly1d", __call__=lambda self, val: pb.polyval(self.coeffs, val))
for _kind in ("Chebyshev", "Hermite", "HermiteE", "Laguerre", "Legendre", "Polynomial"):
    register_methods("numpy.polynomial", _kind, __call__=_call_series)
