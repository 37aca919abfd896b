"""Names the function of another library that the user gave a traced value to.

The error arises deep inside it, at some conversion that the user never wrote.
"""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from pullback import _core

# Ours, where it does not have the same name.
_COUNTERPARTS = {
    "brentq": "root",
    "cho_factor": "linalg.cholesky",
    "curve_fit": "optim.least_squares",
    "fsolve": "root",
    "interp1d": "interp",
    "CubicSpline": "cubic_spline",
    "newton": "root",
    "odeint": "ode.solve",
    "quad": "ode.solve",
    "root_scalar": "root",
    "solve_ivp": "ode.solve",
}
_OUR_MODULES = {"linalg": "linalg.", "integrate": "", "optimize": "", "special": ""}


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _library_frames() -> list[FrameType]:
    """Those between the user's code and this call of ours, the outermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and _package(frame) == "pullback":
        frame = frame.f_back
    frames = []
    while frame is not None and _package(frame) != "pullback" and _core.is_library(_package(frame)):
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def _public_names(module: str, thing: Any) -> Iterator[str]:
    parts = module.split(".")
    for end in range(1, len(parts) + 1):
        if parts[end - 1].startswith("_"):
            return
        path = ".".join(parts[:end])
        members = getattr(sys.modules.get(path), "__dict__", {})
        names = [name for name, member in members.items() if member is thing and name[0] != "_"]
        yield from (
            f"{path}.{name}"
            for name in sorted(names, key=lambda n: n != getattr(thing, "__name__", n))
        )


def _names_of(frame: FrameType) -> Iterator[str]:
    """The public names by which the code in `frame` may have been called."""
    code, module = frame.f_code, frame.f_globals["__name__"]
    variables = frame.f_locals
    if code.co_varnames[:1] == ("self",) and "self" in variables:
        owner = variables["self"]
        method = "" if code.co_name in ("__call__", "__init__") else f".{code.co_name}"
        for thing in (owner, type(owner)):
            yield from (name + method for name in _public_names(type(owner).__module__, thing))
    if code.co_qualname in frame.f_globals:
        yield from _public_names(module, frame.f_globals[code.co_qualname])
    for name in code.co_freevars:  # It is a decorator's wrapper.
        inner = variables.get(name)
        home = sys.modules.get(getattr(inner, "__module__", ""))
        if callable(inner) and (outer := getattr(home, getattr(inner, "__name__", ""), None)):
            yield from _public_names(inner.__module__, outer)


def _counterpart(name: str) -> str | None:
    library, *modules, function = name.split(".")
    if library != "scipy" or len(modules) != 1:
        return None
    if function in _COUNTERPARTS:
        return _COUNTERPARTS[function]
    if modules[0] not in _OUR_MODULES:
        return None
    path = _OUR_MODULES[modules[0]] + function
    found: Any = sys.modules["pullback"]
    for part in path.split("."):
        found = getattr(found, part, None)
    return path if callable(found) else None


def complaint() -> str | None:
    """What to say in place of a TraceError that arises inside such a function, if this one does."""
    frames = _library_frames()
    if not frames or _package(frames[0]) in ("contextlib", "numpy", "optree"):
        return None
    code = frames[0].f_code
    name = next((name for frame in frames[:3] for name in _names_of(frame)), None)
    name = name or f"{frames[0].f_globals['__name__']}.{code.co_qualname}"
    ours = _counterpart(name)
    return (
        f"`{name}` cannot take a traced value, since it computes on plain numbers. "
        + (f"Use `pb.{ours}`" if ours else "Write it in pullback's functions")
        + ", or call it through `pb.callback`: with its derivative in a `pb.custom_jvp` rule, or on"
        " `pb.stop_gradient(x)` if none is wanted."
    )
