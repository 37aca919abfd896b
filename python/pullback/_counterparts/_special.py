"""`scipy.special`, beyond the ufuncs that reach us by themselves, and a few other formulas."""

from typing import Any

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._counterparts._registry import (
    Function,
    converts,
    floats,
    register,
    require,
    require_plain,
    require_unset,
)

_SPECIAL = "scipy.special"


def _real(x: Any) -> Array:
    array = pb.asarray(x)
    return array if array.dtype.kind == "f" else floats(array)


def _ufunc(function: Function) -> Function:
    """It computes in float64, and rounds to float32 if that is what it was given."""

    def call(*args: Any, **options: Any) -> Array:
        require_unset(**options)
        dtype = pb.result_type(*(x if type(x) in (int, float) else _real(x) for x in args))
        return function(*map(floats, args)).astype(dtype)

    return call


def _huber(delta: Array, r: Array) -> Array:
    loss = pb.where(pb.abs(r) <= delta, r * r / 2, delta * (pb.abs(r) - delta / 2))
    return pb.where(delta < 0, np.inf, loss)


@converts(_SPECIAL)
def _polygamma(n: Any, x: Any) -> Array:
    require_plain(n=n)
    require(np.ndim(n) == 0, "with an array for `n`")
    return pb.polygamma(n, x)


@converts(_SPECIAL)
def _softplus(x: Any, **options: Any) -> Array:
    require_unset(**options)
    return pb.softplus(x)


register(
    _SPECIAL,
    comb=pb.special.comb,
    exp10=_ufunc(lambda x: 10.0**x),
    exp2=_ufunc(pb.exp2),
    cbrt=_ufunc(pb.cbrt),
    expm1=_ufunc(pb.expm1),
    factorial=pb.special.factorial,
    huber=_ufunc(_huber),
    lambertw=pb.special.lambertw,
    log1p=_ufunc(pb.log1p),
    log_softmax=lambda x, axis=None: pb.log_softmax(x, axis),
    logsumexp=pb.special.logsumexp,
    multigammaln=pb.special.multigammaln,
    softmax=lambda x, axis=None: pb.softmax(x, axis),
)


def _phase(t: Any, fraction: Any) -> tuple[Array, Array, Array]:
    """The time within a period of 2 pi, the fraction, and whether that lies outside [0, 1]."""
    fraction = floats(fraction)
    return floats(t) % (2 * np.pi), fraction, (fraction < 0) | (fraction > 1)


@converts("scipy.signal")
def _square(t: Any, duty: Any = 0.5) -> Array:
    phase, duty, is_invalid = _phase(t, duty)
    return pb.where(is_invalid, np.nan, pb.where(phase < duty * 2 * np.pi, 1.0, -1.0))


@converts("scipy.signal")
def _sawtooth(t: Any, width: Any = 1) -> Array:
    phase, width, is_invalid = _phase(t, width)
    is_rising = phase < width * 2 * np.pi
    travelled = pb.where(is_rising, phase, 2 * np.pi - phase)
    wave = travelled / (np.pi * pb.where(is_rising, width, 1 - width)) - 1
    return pb.where(is_invalid, np.nan, wave)
