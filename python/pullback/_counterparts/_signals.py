"""Counterparts for transforms, filters and images."""

from typing import Any

import pullback as pb
from pullback._core import Array
from pullback._counterparts._registry import Function, register, require_unset


def _fourier(ours: Function) -> Function:
    """SciPy's signature, whose hints change no result."""

    def call(
        x: Any,
        *args: Any,
        overwrite_x: Any = False,
        workers: Any = None,
        plan: Any = None,
        **options: Any,
    ) -> Array:
        require_unset(plan=plan)
        result: Array = ours(x, *args[:3], **options)
        return result

    return call


for _name in pb.fft.__all__:
    _ours = getattr(pb.fft, _name)
    _is_fourier = "fft" in _name and not _name.endswith(("freq", "shift"))
    register("scipy.fft", **{_name: _fourier(_ours) if _is_fourier else _ours})

register("numpy.fft", fftfreq=pb.fft.fftfreq, rfftfreq=pb.fft.rfftfreq)
register("scipy.signal", oaconvolve=pb.signal.fftconvolve)
register("scipy.signal", **{name: getattr(pb.signal, name) for name in pb.signal.__all__})
register("scipy.ndimage", **{name: getattr(pb.ndimage, name) for name in pb.ndimage.__all__})
