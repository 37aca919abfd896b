"""SciPy's interpolators that we have under the same name, and their use with traced points."""

from typing import Any

import numpy as np

from pullback import interpolate
from pullback._counterparts._registry import Function, converts, floats, register, register_methods

_MODULE = "scipy.interpolate"


def doubles(x: Any) -> Any:
    """In double precision, in which SciPy's interpolators compute."""
    return x * np.float64(1) if hasattr(x, "dtype") else x


def _in_doubles(kind: Function) -> Function:
    """The precision of the first argument reaches the others."""

    def build(*args: Any, **kwargs: Any) -> Any:
        arrays = {key: doubles(kwargs[key]) for key in kwargs.keys() & {"t", "x"}}
        return kind(*map(doubles, args[:1]), *args[1:], **{**kwargs, **arrays})

    return build


def _methods(convert: Function) -> dict[str, Function]:
    return {
        "__call__": lambda self, *args, **kwargs: convert(self)(*args, **kwargs),
        "integrate": lambda self, *args, **kwargs: convert(self).integrate(*args, **kwargs),
    }


def _of_ppoly(theirs: Any) -> interpolate.PPoly:
    c = np.moveaxis(theirs.c, [0, 1], [theirs.axis, theirs.axis + 1])
    return interpolate.PPoly(c, theirs.x, theirs.extrapolate, theirs.axis)


def of_bspline(theirs: Any) -> interpolate.BSpline:
    """Ours for SciPy's."""
    c = np.moveaxis(theirs.c, 0, theirs.axis)
    return interpolate.BSpline(floats(theirs.t), c, theirs.k, theirs.extrapolate, theirs.axis)


@converts(_MODULE)
def _pchip_interpolate(xi: Any, yi: Any, x: Any, der: Any = 0, axis: int = 0) -> Any:
    pchip = interpolate.PchipInterpolator(floats(xi), yi, axis)
    return [pchip(x, nu) for nu in np.ravel(der).tolist()] if np.ndim(der) else pchip(x, der)


_KINDS = (
    interpolate.Akima1DInterpolator,
    interpolate.BSpline,
    interpolate.CubicHermiteSpline,
    interpolate.CubicSpline,
    interpolate.PchipInterpolator,
    interpolate.PPoly,
)
register(_MODULE, **{kind.__name__: _in_doubles(kind) for kind in _KINDS})
register_methods(_MODULE, "PPoly", **_methods(_of_ppoly))
register_methods(_MODULE, "BSpline", **_methods(of_bspline))
