"""What an array answers to SciPy's own code, which takes it for one that can be written to.

SciPy knows a few libraries as immutable, by name, and no other can declare itself so.
`scipy_calls.cpp` sends two methods here when SciPy calls them, each with the usual method.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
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
    "scipy.special._spherical_bessel": "*",
    "scipy.stats._wilcoxon": "*",
}
# These assign to items of an array that they have made, and of which there is no view.
_WRITING_TO_THEIR_OWN = {("scipy.stats._stats_py", "rankdata")}


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def is_scipys(frame: FrameType) -> bool:
    """Whether it runs SciPy's code."""
    return _module_of(frame).startswith("scipy.")


def _frames(frame: FrameType | None) -> Iterator[FrameType]:
    """This one and those that led to it, as long as they are SciPy's."""
    while frame is not None and is_scipys(frame):
        yield frame
        frame = frame.f_back


def _place_of(frame: FrameType) -> tuple[str, str]:
    """The module, and the name of the function or the class."""
    return _module_of(frame), frame.f_code.co_qualname.partition(".")[0]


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


def _special_function(name: str) -> _Method:
    """SciPy's own, with our arrays for its arguments and its result."""

    def function(*args: Any, **kwargs: Any) -> Array:
        plain = (np.asarray(x) if isinstance(x, Array) else x for x in args)
        return _core.asarray(getattr(sys.modules["scipy.special"], name)(*plain, **kwargs))

    return function


# `scipy.special` would call our function of the same name, which may take less than its own.
_SPECIAL_WRAPPERS = "scipy.special._support_alternative_backends"
_FOR_SPECIAL = ModuleType("pullback")
vars(_FOR_SPECIAL)["special"] = ModuleType("pullback.special")
vars(_FOR_SPECIAL.special)["__getattr__"] = _special_function


def _has_nans_in_rows(frame: FrameType) -> bool:
    """Whether a statistic would ignore its `nan_policy`, as it does for such arrays of ours."""
    if frame.f_code.co_name != "axis_nan_policy_wrapper":
        return False
    samples = frame.f_locals.get("samples", ())
    known = [x for x in samples if isinstance(x, Array) and _core.has_value(x)]
    return any(x.ndim > 1 for x in known) and any(_core.isnan(x).any() for x in known)


def namespace(caller: FrameType) -> Any:
    """The one in which SciPy should compute, or None for ours."""
    frames = list(_frames(caller))
    asking = next((each for each in frames if not _module_of(each).startswith("scipy._lib.")), None)
    needs_numpy = asking is not None and _has_nans_in_rows(asking)  # A traced array then raises.
    if frames and not needs_numpy and not _core.trace_depth():
        running = {
            (module, each) for module, name in map(_place_of, frames) for each in (name, "*")
        }
        needs_numpy = not running.isdisjoint(_needing_numpy(len(_support_table())))
        if not needs_numpy and asking and _module_of(asking) == _SPECIAL_WRAPPERS:
            return _FOR_SPECIAL
    if needs_numpy:
        return sys.modules["scipy._lib._array_api"].array_namespace(np.empty(0))
    return None


def set_item(usual: _Method, x: Array, key: Any, value: Any) -> None:
    """Serves `at(x, key).set(value)`, SciPy's update for arrays of any library.

    That takes an array which SciPy has made for itself, and returns the one to go on with. So the
    object may come to stand for the new array. The old numbers stay as they are.
    """
    place = _place_of(sys._getframe(1))
    if not (place[0].endswith("array_api_extra._lib._at") or place in _WRITING_TO_THEIR_OWN):
        usual(x, key, value)
    _core.rebind(x, x.at[key].set(_core.astype(value, x.dtype)))


def is_output(x: Array) -> bool:
    """Whether SciPy has been asked to fill it. Its copy is then read-only, so that SciPy raises."""
    for frame in _frames(sys._getframe(1)):
        code = frame.f_code
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        if any(name in parameters and frame.f_locals.get(name) is x for name in ("out", "output")):
            return True
    return False


def copy(usual: _Method, x: Array, order: str = "C") -> Array:
    """Another object, which `set_item` may take."""
    return _core.asarray(usual(x))
