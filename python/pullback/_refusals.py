"""Names the argument that made a call of the engine fail. `refusals.cpp` calls this."""

import ast
import dataclasses
import inspect
import math
import operator
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, TypeAlias

from pullback import _core, _errors, _outside
from pullback._errors import Error, InvalidTypeError, InvalidValueError, located

Named: TypeAlias = list[tuple[str, Any]]

# Leaves of trees that are deeper than this are named by their argument alone.
_DEEPEST = 8
_CALLERS = {"Jitted.__call__": "jit"}
_BAD_AXIS = re.compile(r"[Aa]xis -?\d+ is out of range|has no axis -?\d")
_NO_NUMBERS = re.compile("would drop the derivative|needs the numbers of a value")
_PLAIN_PYTHON = re.compile(f"{_NO_NUMBERS.pattern}|An array never changes")
# What each of these types needs, and a function that raises for anything that nanobind refuses.
_KINDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "bool": ("True or False", bool),
    "str": ("a string", str.encode),
    "int": ("an integer", operator.index),
    "float": ("a number", math.isnan),
    "pullback._typing.ArrayLike": ("an array or numbers", _core.asarray),
}


def _fits(value: Any, kind: str) -> bool:
    if kind == "bool":
        return isinstance(value, bool)
    try:
        if kind in _KINDS:
            _KINDS[kind][1](value)
    except (TypeError, ValueError, OverflowError):
        return False
    return value is not None


def from_engine(kind: str, message: str) -> Error:
    """The engine's error of the class named `kind`, as Python's users should get it."""
    if kind == "ShapeError" and _BAD_AXIS.search(message):
        return _errors.AxisError(message)
    if kind == "TraceError" and _NO_NUMBERS.search(message) and (text := _outside.complaint()):
        return located(_errors.TraceError, text + _outside.traceable_hint())
    if _PLAIN_PYTHON.search(message):
        head, called, line = message.rpartition(" Called at")
        message = f"{head or line}{_outside.traceable_hint()}{called and called + line}"
    return getattr(_errors, kind)(message)


def blame(error: BaseException, value: object) -> None:
    """Notes that converting `value` raised `error`. A container comes after its items."""
    if isinstance(error, Error):
        vars(error).setdefault("_blamed", []).append(id(value))


def explained(error: Exception, function: Any, values: list[Any], keywords: tuple[str, ...]) -> Any:
    """A better error than `function` raised, or None. The keywords' values come last."""
    blamed = vars(error).pop("_blamed", None)
    if not (blamed or str(error).startswith(f"{function.__name__}(): incompatible function")):
        return None
    count = len(values) - len(keywords)
    caller, parameters = _public_call(sys._getframe(1)) or (function.__name__, [])
    named = dict(zip(keywords, values[count:], strict=True))
    complaints = []
    for overload in range(len(function.__nb_signature__)):
        signature = signature_of(function, overload)
        try:
            given = signature.bind(*values[:count], **named)
            break
        except TypeError as complaint:
            complaints.append(complaint)
    else:
        return located(InvalidTypeError, f"{caller}: {complaints[0]}.")
    own = list(given.arguments.items())
    if blamed:
        if not (name := _name_of(blamed, own)):  # It is what the user's function returned.
            return None
        name = _name_of(blamed, parameters) or name
        return type(error)(f"{caller}: cannot use `{name}`. {error}")
    for name, value, kind, need in _misfits(own, signature):
        if not any(name == other and value is same for other, same in parameters):
            name = _name_of([id(value)], parameters) or name
        return located(kind, f"{caller}: `{name}` must be {need}, but is {value!r:.60}.")
    return located(InvalidTypeError, str(error))


def signature_of(function: Any, overload: int = 0) -> inspect.Signature:
    """That of a function of the engine, with its annotations as text."""
    text = re.sub(r"\\=?\d+", "...", function.__nb_signature__[overload][0])
    definition: Any = ast.parse(f"{text}: ...").body[0]
    names, kinds = definition.args, inspect.Parameter
    positional: list[tuple[Any, Any]] = [
        (name, kinds.POSITIONAL_ONLY) for name in names.posonlyargs
    ]
    positional += [(name, kinds.POSITIONAL_OR_KEYWORD) for name in names.args]
    defaults = [None] * (len(positional) - len(names.defaults)) + names.defaults
    rows = [(*each, default) for each, default in zip(positional, defaults, strict=True)]
    rows.append((names.vararg, kinds.VAR_POSITIONAL, None))
    for name, default in zip(names.kwonlyargs, names.kw_defaults, strict=True):
        rows.append((name, kinds.KEYWORD_ONLY, default))
    rows.append((names.kwarg, kinds.VAR_KEYWORD, None))
    return inspect.Signature(
        [
            inspect.Parameter(
                name.arg,
                kind,
                default=kinds.empty if default is None else ...,
                annotation=ast.unparse(name.annotation) if name.annotation else "",
            )
            for name, kind, default in rows
            if name is not None
        ]
    )


def _misfits(given: Named, signature: inspect.Signature) -> Iterator[tuple[str, Any, Any, str]]:
    """The arguments that nanobind may have refused, the likeliest first, and what each must be."""
    integers = []
    for name, value in given:
        wanted, *others = signature.parameters[name].annotation.split(" | ")
        if value is None and "None" in others:
            continue
        if not _fits(value, wanted):
            yield name, value, InvalidTypeError, _KINDS.get(wanted, ("given", None))[0]
        elif wanted == "int":
            integers.append((name, value))
    for name, value in sorted(integers, key=lambda each: -abs(int(each[1]))):
        if abs(int(value)) >= 2**31:
            yield name, value, InvalidValueError, "a smaller integer"


def _public_call(frame: FrameType | None) -> tuple[str, Named] | None:
    """The Python function of ours that the user called, and the arguments that they gave it."""
    outermost = None
    while frame is not None and str(frame.f_globals.get("__name__")).startswith("pullback."):
        outermost, frame = _call_in(frame) or outermost, frame.f_back
    return outermost


def _call_in(entry: FrameType) -> tuple[str, Named] | None:
    """None for a private function. Arguments that have their defaults are left out."""
    path, *inner = entry.f_code.co_qualname.split(".<locals>.")
    package = [part for part in entry.f_globals["__name__"].split(".") if part[0] != "_"]
    function: Any = sys.modules[".".join(package)]
    for part in path.split("."):
        function = getattr(function, part, None)
    if function is None and path not in _CALLERS:
        return None
    declared = inspect.signature(function).parameters if function and not inner else {}
    found = inspect.getargvalues(entry)
    names = [name for name in (*found.args, found.varargs, found.keywords) if name in found.locals]
    given = [
        (name, found.locals[name])
        for name in filter(None, names)
        if name not in declared or declared[name].default is not found.locals[name]
    ]
    return ".".join([*package[1:], _CALLERS.get(path, path).removesuffix(".__init__")]), given


def _name_of(identities: list[int], arguments: Named) -> str | None:
    """How the outermost of the objects is reached from the arguments."""
    for _ in range(_DEEPEST):
        for name, value in arguments:
            if id(value) in identities:
                return name
        arguments = [
            (f"{name}[{key!r}]", item) for name, value in arguments for key, item in _items(value)
        ]
    return None


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, dict):
        return value.items()
    if dataclasses.is_dataclass(type(value)):  # It may be a `self` that is still being made.
        return ((each.name, getattr(value, each.name, None)) for each in dataclasses.fields(value))
    return enumerate(value) if isinstance(value, list | tuple) else ()
