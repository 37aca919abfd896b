"""The uncommon ways from Python's objects to arrays. The engine has the common ones."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pullback import _core
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located

# In the order of the engine's enumeration.
DTYPES = tuple(np.dtype(name) for name in ("bool", "int32", "int64", "float32", "float64"))
_SUPPORTED = "bool, int32, int64, float32 and float64"


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest of our dtypes that holds `dtype`."""
    for ours in DTYPES:
        if (ours.kind == "f") == (dtype.kind == "f") and np.can_cast(dtype, ours):
            return ours
    raise located(InvalidTypeError, f"The dtype {dtype} is not supported: use {_SUPPORTED}.")


def dtype_index(dtype: DTypeLike) -> int:
    """The position in `DTYPES` of a dtype that was asked for, which is never widened."""
    try:
        return DTYPES.index(np.dtype(dtype).newbyteorder("="))
    except (TypeError, ValueError):
        message = f"The dtype {dtype!r} is not supported: use {_SUPPORTED}."
        raise located(InvalidTypeError, message) from None


def check_device(device: object) -> None:
    """Raises unless `device` is the only one, or None."""
    if not (device is None or (isinstance(device, str) and device == "cpu")):
        message = f'`device` is {device!r:.60}, but the only device is "cpu".'
        raise located(InvalidValueError, message)


def supported_ndarray(value: object) -> NDArray[Any]:
    """`value` as an aligned NumPy array of one of our dtypes."""
    if hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray):
        raise located(InvalidTypeError, "A masked array would lose its mask: call `.filled` on it.")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise located(ShapeError, f"The lists are ragged ({error})") from None
    if array.dtype.kind in "OUS" and not isinstance(value, np.ndarray):
        message = f"Expected an array or numbers, but got the {type(value).__name__} {value!r:.60}."
        raise located(InvalidTypeError, message)
    return np.array(array, dtype=widened(array.dtype).char, order="C")


def unpickle_array(version: int, values: NDArray[Any], *slices: Any) -> _core.Array:
    """Rebuilds a pickled array. Stored pickles name this function, so it may never move."""
    if version != 1:
        raise InvalidValueError(f"This array was pickled in format {version}: upgrade pullback.")
    if not slices:
        return _core.asarray(values)
    indices, axis, size = slices
    return _core.from_slices(axis, indices, values, size)
