"""Finds SciPy's BLAS and LAPACK for the engine, which imports this module at first use."""

import ctypes
from typing import Any, NamedTuple

import threadpoolctl
from scipy.linalg import cython_blas, cython_lapack

# The C functions that read and set the thread count, by threadpoolctl's name for the library.
_THREAD_FUNCTIONS = {
    "openblas": [
        (f"{prefix}openblas_get_num_threads{suffix}", f"{prefix}openblas_set_num_threads{suffix}")
        for prefix in ("scipy_", "")
        for suffix in ("", "64_", "_64")
    ],
    "mkl": [("MKL_Get_Max_Threads", "MKL_Set_Num_Threads")],
    "flexiblas": [("flexiblas_get_num_threads", "flexiblas_set_num_threads")],
}


class Library(NamedTuple):
    """The routines as capsules by name, and the addresses (or 0) of the thread controls."""

    routines: dict[str, Any]
    integer_bytes: int
    get_threads: int
    set_threads: int


def _address(library: ctypes.CDLL, name: str) -> int:
    function = getattr(library, name, None)
    return 0 if function is None else ctypes.cast(function, ctypes.c_void_p).value or 0


def _linked_library() -> tuple[Any, int, int]:
    """The library that SciPy links, and its thread controls. NumPy may have loaded another."""
    linked = ctypes.CDLL(cython_blas.__file__)
    for library in threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers:
        for getter, setter in _THREAD_FUNCTIONS.get(library.internal_api, []):
            address = _address(library.dynlib, getter)
            if address and address == _address(linked, getter):
                return library, address, _address(library.dynlib, setter)
    return None, 0, 0


def load() -> Library:
    """Returns what the engine needs to call SciPy's BLAS and LAPACK without the GIL."""
    routines = {**cython_blas.__pyx_capi__, **cython_lapack.__pyx_capi__}
    integer_bytes = getattr(cython_blas, "_blas_int_size", lambda: 4)()
    _, get_threads, set_threads = _linked_library()
    return Library(routines, integer_bytes, get_threads, set_threads)


def describe() -> str:
    """The name and version of the library, and the CPU whose kernels it has chosen."""
    library, _, _ = _linked_library()
    if library is None:
        return "a library whose threads pullback cannot limit"
    architecture = getattr(library, "architecture", None)
    return f"{library.internal_api} {library.version}" + (
        f" ({architecture})" if architecture else ""
    )
