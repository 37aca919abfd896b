"""Complex numbers."""

from numpy import complex64, complex128

from pullback import _core
from pullback._core import Array, make_complex
from pullback._options import flag
from pullback._typing import ArrayLike

__all__ = ["angle", "complex64", "complex128", "make_complex"]


def angle(z: ArrayLike, deg: bool = False) -> Array:
    """The phase of `z`, from -pi to pi, or in degrees. Its derivative at 0 is NaN."""
    phase = _core.angle(z)
    return _core.rad2deg(phase) if flag("angle", "deg", deg) else phase
