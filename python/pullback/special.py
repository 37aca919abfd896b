"""Special functions, under the names of `scipy.special`."""

from typing import Any

import numpy as np

import pullback as pb
from pullback import _core
from pullback._core import (
    Array,
    beta,
    betainc,
    betaincc,
    betainccinv,
    betaincinv,
    betaln,
    boxcox,
    boxcox1p,
    dawsn,
    digamma,
    ellipe,
    ellipk,
    entr,
    erf,
    erfc,
    erfcinv,
    erfcx,
    erfinv,
    exp1,
    expi,
    exprel,
    gamma,
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
    gammasgn,
    i0,
    i0e,
    i1,
    i1e,
    iv,
    ive,
    j0,
    j1,
    jv,
    k0,
    k0e,
    k1,
    k1e,
    kv,
    kve,
    log_ndtr,
    log_softmax,
    logit,
    ndtr,
    ndtri,
    polygamma,
    rel_entr,
    softmax,
    softplus,
    stdtr,
    voigt_profile,
    wofz,
    xlog1py,
    xlogy,
    y0,
    y1,
    yv,
)
from pullback._errors import InvalidTypeError, InvalidValueError, TraceError, located
from pullback._foreign import is_traced
from pullback._options import flag, to_number
from pullback._special import expit, gammaln, log_expit, psi

__all__ = [
    "beta",
    "betainc",
    "betaincc",
    "betainccinv",
    "betaincinv",
    "betaln",
    "boxcox",
    "boxcox1p",
    "comb",
    "dawsn",
    "digamma",
    "ellipe",
    "ellipk",
    "entr",
    "erf",
    "erfc",
    "erfcinv",
    "erfcx",
    "erfinv",
    "exp1",
    "expi",
    "expit",
    "exprel",
    "factorial",
    "gamma",
    "gammainc",
    "gammaincc",
    "gammainccinv",
    "gammaincinv",
    "gammaln",
    "gammasgn",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "iv",
    "ive",
    "j0",
    "j1",
    "jv",
    "k0",
    "k0e",
    "k1",
    "k1e",
    "kv",
    "kve",
    "lambertw",
    "log_expit",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "multigammaln",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "rel_entr",
    "softmax",
    "softplus",
    "stdtr",
    "voigt_profile",
    "wofz",
    "xlog1py",
    "xlogy",
    "y0",
    "y1",
    "yv",
]


def _exactly(name: str, *args: Any, **options: Any) -> Any:
    """Python's unbounded integers are no array of ours, so SciPy counts them."""
    if any(map(is_traced, pb.tree.leaves(args))):
        message = f"special.{name}: `exact=True` cannot take a traced value. Leave it out."
        raise located(TraceError, message)
    import scipy.special

    plain = (np.asarray(x)[()] if isinstance(x, Array) else x for x in args)
    try:
        return getattr(scipy.special, name)(*plain, exact=True, **options)
    except (TypeError, ValueError, OverflowError) as error:
        kind = InvalidTypeError if isinstance(error, TypeError) else InvalidValueError
        message = f"special.{name}: with `exact=True`, SciPy refuses these arguments: {error}"
        raise located(kind, message) from None


def factorial(n: Any, exact: bool = False, extend: str = "zero") -> Any:
    """gamma(n + 1). Below 0 it is 0, unless `extend` is "complex", which still takes a real n.

    With `exact`, the result is SciPy's integers, and a traced n raises TraceError.
    """
    if not isinstance(extend, str) or extend not in ("zero", "complex"):
        message = f'special.factorial: `extend` must be "zero" or "complex", but is {extend!r}.'
        raise located(InvalidValueError, message)
    if flag("special.factorial", "exact", exact):
        return _exactly("factorial", n, extend=extend)
    return _core.factorial(n) if extend == "zero" else gamma(pb.add(n, 1.0))


def comb(N: Any, k: Any, *, exact: bool = False, repetition: bool = False) -> Any:
    """The ways to choose k of N things, or 0 if there are too few or either is negative.

    Neither need be whole. With `exact`, the result is a Python integer, and a traced argument
    raises TraceError.
    """
    repetition = flag("special.comb", "repetition", repetition)
    if flag("special.comb", "exact", exact):
        return _exactly("comb", N, k, repetition=repetition)
    return _core.comb(N, k, repetition)


def multigammaln(a: Any, d: Any) -> Array:
    """The logarithm of the gamma function in d dimensions.

    Raises ValueError unless d is a positive integer and all of `a` is above (d - 1) / 2.
    """
    if pb.ndim(d) != 0 or not to_number("special.multigammaln", "d", d).is_integer():
        message = f"special.multigammaln: the dimension d must be an integer, but is {d}."
        raise located(InvalidValueError, message)
    return _core.multigammaln(a, int(d))


def lambertw(z: Any, k: Any = 0, tol: float = 1e-8) -> Array:
    """The w with w exp(w) = z on the branch k. It is complex even for a real z: take `.real`.

    `tol` is unused, since the result always has full precision.
    """
    return _core.lambertw(z, k)


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """log(sum(b * exp(a))) over `axis`, or all axes, without overflow.

    With `return_sign`, it gives the logarithm of the sum's size, and the sum's sign.
    """
    return_sign = flag("special.logsumexp", "return_sign", return_sign)
    a = pb.atleast_1d(pb.asarray(a))
    if a.dtype.kind == "c" or (b is not None and pb.asarray(b).dtype.kind == "c"):
        raise located(InvalidTypeError, "special.logsumexp takes real arguments only.")
    a = a if a.dtype.kind == "f" else a.astype(np.float64)
    if b is None:
        value = pb.logsumexp(a, axis, keepdims=keepdims)
        if not return_sign:
            return value
        return value, pb.where(pb.isnan(value), np.nan, (value > -np.inf).astype(value.dtype))
    a, b = pb.broadcast_arrays(a, b)
    # An element of weight 0 sets no scale, but keeps its derivative in the weight while it can.
    largest = pb.max(pb.where(b == 0, -np.inf, pb.stop_gradient(a)), axis, keepdims=True)
    shift = pb.where(pb.isfinite(largest), largest, 0.0)
    is_dropped = (b == 0) & ~pb.isfinite(pb.exp(a - shift))
    total = pb.sum(b * pb.exp(pb.where(is_dropped, -np.inf, a - shift)), axis, keepdims=keepdims)
    value = pb.log(pb.abs(total) if return_sign else total) + shift.reshape(total.shape)
    return (value, pb.sign(total)) if return_sign else value
