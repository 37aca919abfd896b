"""A dataclass as a node of a tree.

Its fields are children, except those with `metadata={"static": True}`. Those, and the attributes
that are no fields, go to each copy as they are. A copy has other numbers in its fields, so an
attribute that was computed from them cannot go with it.
"""

import contextvars
import dataclasses
import functools
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NoReturn

from pullback._bytecode import Step, steps_of
from pullback._errors import TraceError, located
from pullback._fingerprint import fingerprint, fingerprints

_SETTERS = ("setattr", "__setattr__")
_CONSTRUCTORS = ("__init__", "__post_init__")


class Settings:
    """What a node has besides its children. Only static fields count in comparing structures."""

    __slots__ = ("others", "static")

    def __init__(self, static: tuple[Any, ...], others: dict[str, Any]) -> None:
        self.static = static
        self.others = others

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Settings):
            return NotImplemented
        try:
            return self.static == other.static
        except ValueError:  # Arrays compare by element.
            return fingerprint(self.static, []) == fingerprint(other.static, [])

    def __hash__(self) -> int:
        return len(self.static)

    def __repr__(self) -> str:
        return repr(self.static)

    def key(self, objects: list[Any]) -> Hashable:
        """The `fingerprint` of all of it."""
        others = fingerprint(self.others, objects) if self.others else None
        return fingerprints(self.static, objects), others


NO_SETTINGS = Settings((), {})
# If it is set, it gains the settings of each dataclass that is taken apart. Finding them in the
# structure afterwards would double the cost of a compiled call.
met: contextvars.ContextVar[list[Settings] | None] = contextvars.ContextVar("met", default=None)


class Outdated:
    """Stands in a copy for an attribute that was computed from fields, and raises if it is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"<{self._name}, which was computed from other values of the fields>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *_args: Any, **_kwargs: Any) -> NoReturn:
        message = (
            f"`{self._name}` is no field, and was computed from fields that have other values in"
            " this copy. Make it a property, so that it follows them, or declare it as a field."
        )
        raise located(TraceError, message)


for _operator in "add and floordiv matmul mod mul or pow sub truediv xor".split():  # noqa: SIM905
    setattr(Outdated, f"__{_operator}__", Outdated._refuse)
    setattr(Outdated, f"__r{_operator}__", Outdated._refuse)
for _use in "abs array bool call eq float ge getitem gt index iter le len lt ne neg".split():  # noqa: SIM905
    setattr(Outdated, f"__{_use}__", Outdated._refuse)


def _methods(kind: type) -> Iterator[types.CodeType]:
    for base in kind.__mro__:
        for member in vars(base).values():
            function = member.fget if isinstance(member, property) else member
            if isinstance(function, types.FunctionType) and function.__code__.co_argcount:
                yield function.__code__


def _statements(code: types.CodeType) -> Iterator[list[Step]]:
    """The condition of an `if` or a loop goes with the first statement under it."""
    statement = []
    for step in steps_of(code):
        statement.append(step)
        if step.kind == "end" or step.kind.startswith("store_"):
            yield statement
            statement = []


def _computed_in(code: types.CodeType, tainted: set[str]) -> set[str]:
    """The attributes that a method sets from those in `tainted`, or from all of `self`."""
    this, computed = code.co_varnames[0], set()
    variables = tainted & set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    previous_depends = False
    for statement in _statements(code):
        last = statement[-1]
        is_setter = any(isinstance(s.argument, str) and s.argument in _SETTERS for s in statement)
        whole_uses, depends = (
            -is_setter,
            len(statement) <= 2 and last.growth < 0 and previous_depends,
        )
        for step, after in zip(statement, [*statement[1:], last], strict=True):
            if step.kind == "attribute":
                depends |= step.argument in tainted
            elif step.kind in ("variable", "other") and isinstance(step.argument, str):
                depends |= step.argument in variables
                whole_uses += step.argument == this and not after.kind.endswith("attribute")
        previous_depends = depends = depends or whole_uses > 0
        if depends and last.kind == "store_variable":
            variables.add(last.argument)
        elif depends and last.kind == "store_attribute":
            computed.add(last.argument)
        elif depends and is_setter:
            computed.update(
                s.argument
                for s in statement
                if s.kind == "constant" and isinstance(s.argument, str)
            )
    return computed


def _computed_attributes(kind: type, dynamic: tuple[str, ...]) -> tuple[set[str], set[str]]:
    """Those that may depend on the `dynamic` fields, and which of them a constructor sets."""
    methods = list(_methods(kind))
    tainted, count = set(dynamic), -1
    while count < (count := len(tainted)):
        for code in methods:
            if tainted.intersection(code.co_names):
                tainted.add(code.co_name)
            tainted |= _computed_in(code, tainted)
    constructors = [code for code in methods if code.co_name in _CONSTRUCTORS]
    return tainted, set().union(*(_computed_in(code, tainted) for code in constructors))


def node_functions(kind: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The pair that optree takes a dataclass apart with, and puts it together."""
    fields = dataclasses.fields(kind)
    static = tuple(field.name for field in fields if field.metadata.get("static"))
    dynamic = tuple(field.name for field in fields if field.name not in static)
    names = frozenset(static + dynamic)
    has_dict = kind.__dictoffset__ != 0
    analysis = functools.cache(lambda: _computed_attributes(kind, dynamic))
    outdated = functools.cache(lambda name: Outdated(f"{kind.__name__}.{name}"))

    def others_of(node: Any) -> dict[str, Any]:
        computed, constructed = analysis()
        others = {}
        for name, value in vars(node).items():
            default = getattr(kind, name, None)
            if name in names or isinstance(default, functools.cached_property):
                continue
            if name not in computed or value is None:
                others[name] = value
            elif name in constructed or default is not None:
                others[name] = outdated(name)
            # Otherwise it is a cache, which the copy will fill for itself.
        return others

    def take_apart(node: Any) -> tuple[list[Any], Settings, tuple[str, ...]]:
        children = [getattr(node, name) for name in dynamic]
        others = others_of(node) if has_dict and not names.issuperset(node.__dict__) else {}
        settings = NO_SETTINGS
        if static or others:
            settings = Settings(tuple([getattr(node, name) for name in static]), others)
        if (so_far := met.get()) is not None:
            so_far.append(settings)
        return children, settings, dynamic

    def put_together(settings: Settings, children: Iterable[Any]) -> Any:
        # Without __init__, whose checks would refuse a gradient or a traced value.
        node = object.__new__(kind)
        for name, value in zip(static + dynamic, (*settings.static, *children), strict=True):
            object.__setattr__(node, name, value)
        if settings.others:
            vars(node).update(settings.others)
        return node

    return take_apart, put_together
