"""SciPy's Fourier transforms for the engine, which imports this module at first use.

`transform(kind, type, scaling, x, y)` writes to `y` the transform of `x` along its second axis. The
numbers are those of `core/fft.h`.
"""

import sys
from typing import Any

import scipy.fft

_FORWARD, _BACKWARD, _FROM_REAL, _TO_REAL, _COSINE, _SINE = range(6)
_AXES = (1,)
_NORMS = ("backward", "ortho", "forward")
_KERNELS: Any = sys.modules.get("scipy.fft._pocketfft.pypocketfft")


def by_kernels(kind: int, type: int, scaling: int, x: Any, y: Any) -> None:
    """Calls the kernels behind `scipy.fft`, which write in place and need no dispatch."""
    if kind == _FROM_REAL:
        _KERNELS.r2c(x, _AXES, True, scaling, y, 1)
    elif kind == _TO_REAL:
        _KERNELS.c2r(x, _AXES, y.shape[1], False, scaling, y, 1)
    elif kind in (_FORWARD, _BACKWARD):
        _KERNELS.c2c(x, _AXES, kind == _FORWARD, scaling, y, 1)
    else:
        (_KERNELS.dct if kind == _COSINE else _KERNELS.dst)(x, type, _AXES, scaling, y, 1, False)


def by_public_functions(kind: int, type: int, scaling: int, x: Any, y: Any) -> None:
    """Serves a SciPy that keeps its kernels elsewhere."""
    norm = _NORMS[2 - scaling if kind in (_BACKWARD, _TO_REAL) else scaling]
    function = getattr(scipy.fft, ("fft", "ifft", "rfft", "irfft", "dct", "dst")[kind])
    options = {"type": type, "orthogonalize": False} if kind >= _COSINE else {}
    n = max(x.shape[1], y.shape[1])
    y[...] = function(x, n=n, axis=1, norm=norm, workers=1, **options)


transform = by_public_functions if _KERNELS is None else by_kernels
