"""What an array answers to SciPy's own code, which takes it for one that can be written to.

SciPy knows a few libraries as immutable, by name, and no other can declare itself so.
`scipy_calls.cpp` sends three methods here when SciPy calls them, each with the usual method.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array

_Method = Callable[..., Any]
# By module, more that need NumPy's arrays, though SciPy 1.17's table does not say so. They write to
# arrays, use narrow integers, or take what another has returned from NumPy. `*` is every function.
_UNLISTED = {
    "scipy._lib._util": "_apply_over_batch",
    "scipy.integrate._cubature": "cubature",
    "scipy.interpolate._cubic": "PchipInterpolator",
    "scipy.signal._delegators": "*",
    "scipy.signal._filter_design": "*",
    "scipy.signal._fir_filter_design": "*",
    "scipy.signal._signaltools": "envelope lfiltic sosfilt_zi",
    "scipy.signal._spectral_py": "lombscargle",
}
_NEEDING_COPIES = ("scipy.signal.", "scipy.spatial.transform.")


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_scipys(frame: FrameType) -> bool:
    """Whether it runs SciPy's code."""
    return _module_of(frame).startswith("scipy.")


def _running(frame: FrameType | None) -> Iterator[tuple[str, str]]:
    """The module and the name of each of SciPy's functions or classes that led to this frame."""
    while frame is not None and is_scipys(frame):
        yield _module_of(frame), frame.f_code.co_qualname.partition(".")[0]
        frame = frame.f_back


@functools.lru_cache(1)
def _needing_numpy(count: int) -> frozenset[tuple[str, str]]:
    """Of SciPy's first `count` functions, those that it does not offer for JAX's immutable arrays.

    Its table of them grows with each import.
    """
    found = {(module, name) for module, names in _UNLISTED.items() for name in names.split()}
    for function, support in list(_support_table().items())[:count]:
        refused = [*support.get("skip_backends", ()), *support.get("xfail_backends", ())]
        if support.get("np_only") or any(backend == "jax.numpy" for backend, *_ in refused):
            own = inspect.unwrap(function)
            found.add((getattr(own, "__module__", ""), getattr(own, "__name__", "")))
    return frozenset(found)


def _support_table() -> dict[Any, dict[str, Any]]:
    return getattr(sys.modules.get("scipy._lib._array_api"), "xp_capabilities_table", {})


def numpy_namespace(caller: FrameType) -> Any:
    """NumPy's, if SciPy asks inside a function that needs NumPy's arrays. Otherwise None."""
    running = {(module, each) for module, name in _running(caller) for each in (name, "*")}
    if not running or running.isdisjoint(_needing_numpy(len(_support_table()))):
        return None
    return sys.modules["scipy._lib._array_api"].array_namespace(np.empty(0))


def set_item(usual: _Method, x: Array, key: Any, value: Any) -> None:
    """Serves `at(x, key).set(value)`, SciPy's update for arrays of any library.

    That takes an array which SciPy has made for itself, and returns the one to go on with. So the
    object may come to stand for the new array. The old numbers stay as they are.
    """
    if not _module_of(sys._getframe(1)).endswith("array_api_extra._lib._at"):
        usual(x, key, value)
    _core.rebind(x, x.at[key].set(_core.astype(value, x.dtype)))


def as_numpy(usual: _Method, x: Array, dtype: Any = None, copy: bool | None = None) -> Any:
    """A copy for the packages whose compiled code refuses memory that is read-only.

    The others get the usual view, so that one which is asked to write to an array raises.
    """
    callers = (module for module, _ in _running(sys._getframe(1)))
    if copy is None and any(module.startswith(_NEEDING_COPIES) for module in callers):
        copy = True
    return usual(x, dtype, copy)


def copy(usual: _Method, x: Array, order: str = "C") -> Array:
    """Another object, which `set_item` may take."""
    return _core.asarray(usual(x))
