"""The functions of `cmath`, which compute on one complex128."""

from typing import Any

import numpy as np

import pullback as pb
from pullback._core import Array
from pullback._counterparts._math import scalar
from pullback._counterparts._registry import Function, register

_SAME_NAME = (
    "acos acosh asin asinh atan atanh cos cosh exp isfinite isinf isnan log10 sin sinh sqrt tan"
    " tanh"
)


def _on_complex(function: Function) -> Function:
    return lambda *args: function(*(scalar(x).astype(np.complex128) for x in args))


def _log(z: Array, base: Array | None = None) -> Array:
    return pb.log(z) if base is None else pb.log(z) / pb.log(base)


def _rect(length: Any, phase: Any) -> Array:
    length, phase = (scalar(x).astype(np.float64) for x in (length, phase))
    return pb.make_complex(length * pb.cos(phase), length * pb.sin(phase))


register(
    "cmath",
    log=_on_complex(_log),
    phase=_on_complex(pb.angle),
    polar=_on_complex(lambda z: (abs(z), pb.angle(z))),
    rect=_rect,
    **{name: _on_complex(getattr(pb, name)) for name in _SAME_NAME.split()},
)
