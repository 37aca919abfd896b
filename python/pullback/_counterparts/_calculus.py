"""SciPy's integrals and distances, and the Laplacian from `scipy.ndimage`."""

from typing import Any

import numpy as np

import pullback as pb
from pullback import integrate, spatial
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
from pullback.spatial import distance

_MODULE = "scipy.integrate"
_PADDING = {
    "constant": "constant",
    "mirror": "reflect",
    "nearest": "edge",
    "reflect": "symmetric",
    "wrap": "wrap",
}


def as_arguments(args: Any) -> tuple[Any, ...]:
    """SciPy's reading of `args`: anything but a tuple is one argument."""
    return args if isinstance(args, tuple) else (args,)


@converts(_MODULE)
def _cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None
) -> Array:
    require_plain(initial=initial)
    require(initial in (None, 0), "with an `initial` other than 0")
    return pb.cumulative_trapezoid(y, x, dx, axis, initial)


@converts(_MODULE)
def _fixed_quad(func: Function, a: Any, b: Any, args: Any = (), n: int = 5) -> tuple[Array, None]:
    nodes, weights = np.polynomial.legendre.leggauss(n)
    half = pb.subtract(b, a) / 2
    return half * pb.sum(pb.multiply(weights, func(a + half * (nodes + 1), *args)), -1), None


@converts(_MODULE)
def _quad(
    func: Function,
    a: Any,
    b: Any,
    args: Any = (),
    full_output: int = 0,
    epsabs: float = 1.49e-8,
    epsrel: float = 1.49e-8,
    limit: int = 50,
    points: Any = None,
    weight: str | None = None,
    wvar: Any = None,
    wopts: Any = None,
    maxp1: int = 50,
    limlst: int = 50,
    complex_func: bool = False,
) -> tuple[Array, Array]:
    require_unset(full_output=full_output, weight=weight)
    require_plain(epsabs=epsabs, epsrel=epsrel, limit=limit)
    settings = epsabs, epsrel, limit, points
    return integrate.quad(func, floats(a), b, args, 0, *settings, complex_func=complex_func)


@converts("scipy.ndimage")
def _laplace(
    input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *, axes: Any = None
) -> Array:
    require_unset(output=output)
    require(isinstance(mode, str) and mode in _PADDING, f"with `mode={mode!r}`")
    x = pb.asarray(input)
    require(x.dtype.kind in "fc", "that are not floats")
    outside = {"constant_values": cval} if mode == "constant" else {}
    total = pb.zeros_like(x)
    for axis in range(x.ndim) if axes is None else np.atleast_1d(axes).tolist():
        widths = [(int(each == axis % x.ndim),) * 2 for each in range(x.ndim)]
        total = total + pb.diff(pb.pad(x, widths, _PADDING[mode], **outside), n=2, axis=axis)
    return total


register(_MODULE, simpson=integrate.simpson)
register("scipy.spatial", distance_matrix=spatial.distance_matrix)
register("scipy.spatial.distance", **{name: getattr(distance, name) for name in distance.__all__})
