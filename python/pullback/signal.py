"""Convolutions and filters, with the signatures of `scipy.signal`.

A convolution takes direct sums or Fourier transforms, whichever is cheaper, and so do its
derivatives. Either way integers are exact, and NaN and inf reach only the outputs of which they are
terms. An empty operand raises ValueError.
"""

from typing import Literal, TypeAlias, overload

from pullback import _core
from pullback._core import Array
from pullback._typing import ArrayLike, AxesLike

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve", "lfilter"]

_Mode: TypeAlias = Literal["full", "same", "valid"]
_Method: TypeAlias = Literal["auto", "direct", "fft"]
_Boundary: TypeAlias = Literal["fill", "wrap", "symm"]


def convolve(
    in1: ArrayLike, in2: ArrayLike, mode: _Mode = "full", method: _Method = "auto"
) -> Array:
    """For each shift k along all the axes, the sum over j of in1[k - j] in2[j].

    Args:
        in1: An array of any rank.
        in2: One of the same rank.
        mode: Keeps every overlap ("full"), the shape of `in1` ("same"), or the complete overlaps.
        method: With "auto" and "direct" each output is accurate beside its own terms. With "fft"
            it is so only beside the largest, which costs less where there are long tails.

    Raises:
        ShapeError: The ranks differ, or for "valid" neither fits inside the other.
    """
    return _core.signal_convolve(in1, in2, mode, method)


def correlate(
    in1: ArrayLike, in2: ArrayLike, mode: _Mode = "full", method: _Method = "auto"
) -> Array:
    """`convolve` with `in2` reversed and conjugated: the sums of in1[k + j] conj(in2[j])."""
    return _core.signal_correlate(in1, in2, mode, method)


def fftconvolve(
    in1: ArrayLike, in2: ArrayLike, mode: _Mode = "full", axes: AxesLike | None = None
) -> Array:
    """`convolve` with the method "fft", along `axes` or all. Integers become float64.

    The other axes broadcast.
    """
    return _core.signal_fftconvolve(in1, in2, mode, axes)


def convolve2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: _Mode = "full",
    boundary: _Boundary = "fill",
    fillvalue: ArrayLike = 0,
) -> Array:
    """`convolve` of matrices. Around `in1` lies `fillvalue`, its other side or its mirror image."""
    return _core.signal_convolve2d(in1, in2, mode, boundary, fillvalue)


def correlate2d(
    in1: ArrayLike,
    in2: ArrayLike,
    mode: _Mode = "full",
    boundary: _Boundary = "fill",
    fillvalue: ArrayLike = 0,
) -> Array:
    """`correlate` of matrices, with the boundaries of `convolve2d`."""
    return _core.signal_correlate2d(in1, in2, mode, boundary, fillvalue)


@overload
def lfilter(b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1, zi: None = None) -> Array: ...
@overload
def lfilter(
    b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int, zi: ArrayLike
) -> tuple[Array, Array]: ...
@overload
def lfilter(
    b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1, *, zi: ArrayLike
) -> tuple[Array, Array]: ...
def lfilter(
    b: ArrayLike, a: ArrayLike, x: ArrayLike, axis: int = -1, zi: ArrayLike | None = None
) -> Array | tuple[Array, Array]:
    """The y for which the sum over j of a[j] y[k - j] is that of b[j] x[k - j], along `axis`.

    It starts from rest, or else from the state `zi` and then returns (y, the last state). A state
    has the shape of `x`, but max(len(a), len(b)) - 1 elements along `axis`.

    Raises:
        ValueError: `a` or `b` is empty or no vector, a[0] is zero, or `zi` has the wrong shape.
    """
    y, *state = _core.signal_lfilter(b, a, x, axis, zi)
    return (y, state[0]) if state else y
