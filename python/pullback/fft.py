"""Fourier transforms, with NumPy's names, and SciPy's cosine and sine transforms.

Any length takes n log n steps. float32 is kept, and integers become float64. The input is cut or
padded with zeros to the length `n`, or to the lengths `s`; one below 1 raises ValueError. `norm`
names the direction that divides by the length, and with "ortho" each divides by its root. SciPy's
hints `overwrite_x` and `workers` have no effect.
"""

from typing import Literal, TypeAlias

from numpy.typing import DTypeLike

import pullback as pb
from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._typing import ArrayLike, AxesLike, ShapeLike, SizeLike

__all__ = [
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Length: TypeAlias = SizeLike | None
_Lengths: TypeAlias = ShapeLike | None
_Axes: TypeAlias = AxesLike | None


def fft(a: ArrayLike, n: _Length = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The discrete Fourier transform: the sum over j of a[j] exp(-2 pi i j k / n)."""
    return _core.fft_fft(a, n, axis, norm)


def ifft(a: ArrayLike, n: _Length = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _core.fft_ifft(a, n, axis, norm)


def rfft(a: ArrayLike, n: _Length = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The first n // 2 + 1 frequencies of `fft`. Raises TypeError for a complex signal."""
    return _core.fft_rfft(a, n, axis, norm)


def irfft(a: ArrayLike, n: _Length = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `rfft`. Give `n` if it is odd: the default is 2 (a.shape[axis] - 1)."""
    return _core.fft_irfft(a, n, axis, norm)


def hfft(a: ArrayLike, n: _Length = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The real spectrum of the Hermitian signal whose first half is `a`. `n` is as for `irfft`."""
    return _core.fft_hfft(a, n, axis, norm)


def ihfft(a: ArrayLike, n: _Length = None, axis: int = -1, norm: _Norm = "backward") -> Array:
    """The inverse of `hfft`. Raises TypeError for a complex spectrum."""
    return _core.fft_ihfft(a, n, axis, norm)


def fftn(a: ArrayLike, s: _Lengths = None, axes: _Axes = None, norm: _Norm = "backward") -> Array:
    """`fft` along several axes, by default all."""
    return _core.fft_fftn(a, s, axes, norm)


def ifftn(a: ArrayLike, s: _Lengths = None, axes: _Axes = None, norm: _Norm = "backward") -> Array:
    """`ifft` along several axes, by default all."""
    return _core.fft_ifftn(a, s, axes, norm)


def rfftn(a: ArrayLike, s: _Lengths = None, axes: _Axes = None, norm: _Norm = "backward") -> Array:
    """`rfft` along the last of several axes, by default all, and `fft` along the rest."""
    return _core.fft_rfftn(a, s, axes, norm)


def irfftn(a: ArrayLike, s: _Lengths = None, axes: _Axes = None, norm: _Norm = "backward") -> Array:
    """`irfft` along the last of several axes, by default all, and `ifft` along the rest."""
    return _core.fft_irfftn(a, s, axes, norm)


def fft2(
    a: ArrayLike, s: _Lengths = None, axes: _Axes = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`fft` along two axes."""
    return _core.fft_fftn(a, s, axes, norm)


def ifft2(
    a: ArrayLike, s: _Lengths = None, axes: _Axes = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`ifft` along two axes."""
    return _core.fft_ifftn(a, s, axes, norm)


def rfft2(
    a: ArrayLike, s: _Lengths = None, axes: _Axes = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`rfft` along the last of two axes, and `fft` along the rest."""
    return _core.fft_rfftn(a, s, axes, norm)


def irfft2(
    a: ArrayLike, s: _Lengths = None, axes: _Axes = (-2, -1), norm: _Norm = "backward"
) -> Array:
    """`irfft` along the last of two axes, and `ifft` along the rest."""
    return _core.fft_irfftn(a, s, axes, norm)


def dct(
    x: ArrayLike,
    type: int = 2,
    n: _Length = None,
    axis: int = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The discrete cosine transform of type 1, 2, 3 or 4, as in SciPy."""
    return _core.fft_dct(x, type, n, axis, norm, orthogonalize)


def idct(
    x: ArrayLike,
    type: int = 2,
    n: _Length = None,
    axis: int = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The inverse of `dct` of the same type."""
    return _core.fft_idct(x, type, n, axis, norm, orthogonalize)


def dst(
    x: ArrayLike,
    type: int = 2,
    n: _Length = None,
    axis: int = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The discrete sine transform of type 1, 2, 3 or 4, as in SciPy."""
    return _core.fft_dst(x, type, n, axis, norm, orthogonalize)


def idst(
    x: ArrayLike,
    type: int = 2,
    n: _Length = None,
    axis: int = -1,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The inverse of `dst` of the same type."""
    return _core.fft_idst(x, type, n, axis, norm, orthogonalize)


def dctn(
    x: ArrayLike,
    type: int = 2,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """`dct` along several axes, by default all."""
    return _core.fft_dctn(x, type, s, axes, norm, orthogonalize)


def idctn(
    x: ArrayLike,
    type: int = 2,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """`idct` along several axes, by default all."""
    return _core.fft_idctn(x, type, s, axes, norm, orthogonalize)


def dstn(
    x: ArrayLike,
    type: int = 2,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """`dst` along several axes, by default all."""
    return _core.fft_dstn(x, type, s, axes, norm, orthogonalize)


def idstn(
    x: ArrayLike,
    type: int = 2,
    s: _Lengths = None,
    axes: _Axes = None,
    norm: _Norm = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """`idst` along several axes, by default all."""
    return _core.fft_idstn(x, type, s, axes, norm, orthogonalize)


def _frequencies(name: str, values: Array, dtype: DTypeLike | None, device: str | None) -> Array:
    result = pb.asarray(values, dtype=dtype, device=device)
    if result.dtype.kind not in "fc":
        raise located(InvalidTypeError, f"{name}: `dtype` must be floating, but is {result.dtype}.")
    return result


def fftfreq(
    n: SizeLike, d: ArrayLike = 1.0, device: str | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """The frequencies of `fft` for `n` samples that are `d` apart, in cycles per unit of `d`."""
    return _frequencies("fftfreq", _core.fft_fftfreq(n, d), dtype, device)


def rfftfreq(
    n: SizeLike, d: ArrayLike = 1.0, device: str | None = None, *, dtype: DTypeLike | None = None
) -> Array:
    """The frequencies of `rfft` for `n` samples that are `d` apart, in cycles per unit of `d`."""
    return _frequencies("rfftfreq", _core.fft_rfftfreq(n, d), dtype, device)


def fftshift(x: ArrayLike, axes: _Axes = None) -> Array:
    """Moves the frequency zero to the middle of each of `axes`, by default all."""
    return _core.fft_fftshift(x, axes)


def ifftshift(x: ArrayLike, axes: _Axes = None) -> Array:
    """The inverse of `fftshift`."""
    return _core.fft_ifftshift(x, axes)
