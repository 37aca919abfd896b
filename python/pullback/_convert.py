"""The uncommon ways from Python's objects to arrays. The engine has the common ones."""

import collections
import contextvars
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pullback import _core
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located

# In the order of the engine's enumeration.
_NAMES = ("bool", "int32", "int64", "float32", "float64", "complex64", "complex128")
DTYPES = tuple(map(np.dtype, _NAMES))
_SUPPORTED = f"{', '.join(_NAMES[:-1])} or {_NAMES[-1]}"
SPARSE_REMEDY = "Call `pb.sparse.asmatrix` on it."

# Set while a bridge traces. It is shown each object of another library that is read as numbers.
watcher: contextvars.ContextVar[Callable[[object], None] | None] = contextvars.ContextVar(
    "watcher", default=None
)


class Holder:
    """An array of `traceable` code, which can change."""

    def held(self) -> NDArray[Any] | _core.Array:
        """The numbers that it has now."""
        raise NotImplementedError


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest of our dtypes that holds `dtype`."""
    for ours in DTYPES:
        is_akin = ours.kind == dtype.kind or {ours.kind, dtype.kind} == {"i", "u"}
        if is_akin and np.can_cast(dtype, ours):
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


def is_scipy_sparse(x: object) -> bool:
    """Whether it is one of SciPy's sparse matrices. It does not import SciPy."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(x)


def _of_objects(array: NDArray[Any]) -> NDArray[Any]:
    """A data frame gives objects for columns of several dtypes, such as bools beside floats."""
    is_number = (bool, complex, float, int, np.bool_, np.number)
    if all(issubclass(kind, is_number) for kind in set(map(type, array.flat))):
        return np.array(array.tolist()).reshape(array.shape)
    return array


def supported_array(value: Any) -> NDArray[Any] | _core.Array:
    """`value` as an aligned NumPy array of one of our dtypes, or as the array that it wraps."""
    if isinstance(value, Holder) and isinstance(value := value.held(), _core.Array):
        return value
    if (watch := watcher.get()) is not None:
        watch(value)
    if hasattr(value, "_mask") and isinstance(value, np.ma.MaskedArray):
        raise located(InvalidTypeError, "A masked array would lose its mask: call `.filled` on it.")
    if hasattr(type(value), "dims") and isinstance(getattr(value, "data", None), _core.Array):
        return value.data  # One of xarray's.
    if is_scipy_sparse(value):
        raise located(InvalidTypeError, f"A SciPy sparse matrix is no array. {SPARSE_REMEDY}")
    if isinstance(value, collections.deque | collections.UserList):
        return _core.asarray(list(value))
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise located(ShapeError, f"The lists are ragged ({error})") from None
    if array.dtype == object and hasattr(value, "__array__"):
        array = _of_objects(array)
    if array.dtype.kind in "OUS" and not isinstance(value, np.ndarray):
        message = f"Expected an array or numbers, but got the {type(value).__name__} {value!r:.60}."
        raise located(InvalidTypeError, message)
    if array.dtype.kind == "u" and array.itemsize == 8:
        if array.size and (largest := array.max()) > np.iinfo(np.int64).max:
            raise located(InvalidValueError, f"The uint64 {largest} does not fit in int64.")
        return array.astype(np.int64, order="C")
    return np.array(array, dtype=widened(array.dtype).char, order="C")


def unpickle_array(version: int, values: NDArray[Any], *slices: Any) -> _core.Array:
    """Rebuilds a pickled array. Stored pickles name this function, so it may never move."""
    if version != 1:
        raise InvalidValueError(f"This array was pickled in format {version}: upgrade pullback.")
    if not slices:
        return _core.asarray(values)
    indices, axis, size = slices
    return _core.from_slices(axis, indices, values, size)
