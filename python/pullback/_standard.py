"""What the array API standard says about dtypes, devices and the namespace."""

import sys
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core, _for_scipy
from pullback._convert import DTYPES, check_device
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located

__all__ = [
    "__array_api_version__",
    "__array_namespace_info__",
    "can_cast",
    "finfo",
    "from_dlpack",
    "iinfo",
    "isdtype",
    "result_type",
]

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")
__array_api_version__ = _VERSIONS[-1]


class FloatInfo(NamedTuple):
    """What `finfo` returns. The numbers are Python's, so they are weak."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    tiny: float
    dtype: np.dtype[Any]


def _dtype_of(x: Any) -> np.dtype[Any]:
    is_array = isinstance(x, Array | np.ndarray | np.generic)
    return _core.asarray(x).dtype if is_array else _core.astype(0, x).dtype


def _of_kind(caller: str, x: Any, *kinds: str) -> np.dtype[Any]:
    dtype = _dtype_of(x)
    if not np.isdtype(dtype, kinds):
        raise located(InvalidValueError, f"{caller}: {dtype} is not {' or '.join(kinds)}.")
    return dtype


def finfo(type: Array | DTypeLike, /) -> FloatInfo:
    """The limits of a floating dtype, or of an array's. Those of a complex one are its parts'.

    Raises ValueError for any other.
    """
    info = np.finfo(_of_kind("finfo", type, "real floating", "complex floating"))
    numbers = (info.eps, info.max, info.min, info.smallest_normal, info.tiny)
    eps, largest, lowest, smallest_normal, tiny = map(float, numbers)
    return FloatInfo(info.bits, eps, largest, lowest, smallest_normal, tiny, info.dtype)


def iinfo(type: Array | DTypeLike, /) -> "np.iinfo[Any]":
    """The limits of an integer dtype, or of an array's. Raises ValueError for any other."""
    return np.iinfo(_of_kind("iinfo", type, "integral"))


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as "real floating", or a tuple of those.

    Raises ValueError for a name that is no kind.
    """
    try:
        return np.isdtype(np.dtype(dtype), kind)
    except (TypeError, ValueError) as error:
        message = f"isdtype: cannot compare `dtype` {dtype!r:.60} with `kind` {kind!r:.60}: {error}"
        wrong = InvalidTypeError if isinstance(error, TypeError) else InvalidValueError
        raise located(wrong, message) from None


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether promotion takes the dtype, or the array's, to `to`."""
    return np.can_cast(_dtype_of(from_), _dtype_of(to))


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype of an operation on these. Python's scalars count only by their kind."""
    operands = [
        x if isinstance(x, Array | int | float | complex) else np.zeros((), _dtype_of(x))
        for x in arrays_and_dtypes
    ]
    if not operands:
        raise located(InvalidValueError, "result_type: there must be an array or a dtype.")
    return _core.result_type(operands)


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """A copy of any array in main memory that supports DLPack.

    Raises ValueError for `copy=False`, since sharing memory would let the result change.
    """
    if not hasattr(x, "__dlpack__") or (isinstance(x, np.ndarray) and x.dtype.kind not in "biufc"):
        message = f"from_dlpack: `x` must support DLPack, but is {x!r:.60}. Use `asarray`."
        raise located(InvalidTypeError, message)
    return _core.asarray(x if isinstance(x, Array) else np.from_dlpack(x), device=device, copy=copy)


class __array_namespace_info__:
    """The standard's description of the namespace."""

    def capabilities(self) -> dict[str, Any]:
        """Masks and data-dependent sizes work, under `jit` too."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        """The only device."""
        return "cpu"

    def devices(self) -> list[str]:
        """The only device, in a list."""
        return [self.default_device()]

    def default_dtypes(self, *, device: str | None = None) -> dict[str, Any]:
        """The dtype for each kind."""
        dtypes = self.dtypes(device=device)
        return {
            "real floating": dtypes["float64"],
            "complex floating": dtypes["complex128"],
            "integral": dtypes["int64"],
            "indexing": dtypes["int64"],
        }

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, Any]:
        """The dtypes by name: all, or those of `kind`, which `isdtype` reads."""
        check_device(device)
        return {dtype.name: dtype for dtype in DTYPES if kind is None or isdtype(dtype, kind)}


def namespace(api_version: str | None) -> ModuleType:
    """`Array.__array_namespace__`."""
    if api_version is not None and api_version not in _VERSIONS:
        message = f"The array API version must be one of {_VERSIONS}, not {api_version!r}."
        raise located(InvalidValueError, message)
    return _for_scipy.namespace(sys._getframe(1)) or sys.modules["pullback"]
