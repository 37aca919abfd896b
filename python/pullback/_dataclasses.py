"""A dataclass as a node of a tree.

Its fields are children, except those with `metadata={"static": True}`. Those, and the attributes
that are no fields, go to each copy as they are. A copy has other numbers in its fields, so an
attribute that was computed from them cannot go with it.
"""

import contextvars
import dataclasses
import functools
import inspect
import itertools
import operator
import types
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NoReturn

from pullback._bytecode import Step, steps_of
from pullback._errors import TraceError, located
from pullback._fingerprint import EXACT, fingerprint, fingerprints

_SETTERS = ("setattr", "__setattr__")
_ANY = "*"  # Among computed attributes: whichever the class does not set by name.
_CONSTRUCTORS = ("__init__", "__post_init__")


class Settings:
    """What a node has besides its children. Only static fields count in comparing structures."""

    __slots__ = ("exact_key", "others", "static")

    def __init__(self, static: tuple[Any, ...], others: dict[str, Any]) -> None:
        self.static = static
        self.others = others
        self.exact_key: Hashable = None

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
        if self.exact_key is not None:
            return self.exact_key
        others = fingerprint(self.others, objects) if self.others else None
        return fingerprints(self.static, objects), others


@functools.lru_cache(1024, typed=True)
def _exact_settings(*values: Any) -> Settings:
    """Integers and strings are the usual static fields. One object for them compares quickly."""
    settings = Settings(values, {})
    settings.exact_key = settings.key([])
    return settings


NO_SETTINGS = _exact_settings()
# If it is set, it gains the settings of each dataclass that is taken apart. Finding
# them in the structure afterwards would double the cost of a compiled call.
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
            function = member.func if isinstance(member, functools.cached_property) else function
            function = inspect.unwrap(function) if callable(function) else function
            if isinstance(function, types.FunctionType) and function.__code__.co_argcount:
                yield function.__code__


def _statements(code: types.CodeType) -> Iterator[list[Step]]:
    """The condition of an `if` or a loop goes with the first statement under it."""
    statement = []
    for step in steps_of(code):
        statement.append(step)
        if step.kind in ("discard", "end") or step.kind.startswith("store_"):
            yield statement
            statement = []


def _names_in(statement: list[Step], *kinds: str) -> set[str]:
    return {s.argument for s in statement if s.kind in kinds and isinstance(s.argument, str)}


def _assigned(statement: list[Step]) -> set[str]:
    """The attributes that it sets by name, as `a.b = x` and `setattr(a, "b", x)` do."""
    if _names_in(statement, "attribute", "global").isdisjoint(_SETTERS):
        return _names_in(statement, "store_attribute")
    return _names_in(statement, "constant")


def _computed_in(code: types.CodeType, tainted: set[str]) -> set[str]:
    """The attributes that a method sets from those in `tainted`, or from all of `self`."""
    this, computed = code.co_varnames[0], set()
    variables = tainted & set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    depends = False
    for statement in _statements(code):
        last, assigned = statement[-1], _assigned(statement)
        attributes = _names_in(statement, "attribute").difference(_SETTERS)
        loaded = _names_in(statement, "variable", "other")
        whole_uses = sum(
            step.kind in ("variable", "other") and step.argument == this
            for step, after in itertools.pairwise(statement)
            if not after.kind.endswith("attribute") or after.argument == "__dict__"
        )
        is_whole = whole_uses > (last.kind == "discard" and bool(assigned))  # `setattr` takes one.
        is_unpacking = depends and len(statement) <= 2 and not _names_in(statement, "global")
        depends = is_whole or is_unpacking or bool(attributes & tainted or loaded & variables)
        if not depends:
            continue
        variables |= _names_in(statement, "store_variable")
        computed |= assigned
        if last.kind in ("discard", "store_item") and not assigned:  # It may fill what it names.
            variables |= loaded - {this}
            computed |= attributes
            if is_whole and code.co_name in _CONSTRUCTORS:
                computed.add(_ANY)
    return computed


class _Origins:
    """Which attributes of a class's instances may depend on their `dynamic` fields."""

    def __init__(self, kind: type, dynamic: tuple[str, ...]) -> None:
        methods = list(_methods(kind))
        self._computed, count = set(dynamic), -1
        while count < (count := len(self._computed)):
            for code in methods:
                if self._computed.intersection(code.co_names):
                    self._computed.add(code.co_name)
                self._computed |= _computed_in(code, self._computed)
        constructors = [code for code in methods if code.co_name in _CONSTRUCTORS]
        self._constructed = set().union(*(_computed_in(c, self._computed) for c in constructors))
        self._named = set().union(*(_assigned(s) for code in methods for s in _statements(code)))

    def is_computed(self, name: str) -> bool:
        return name in self._computed or (_ANY in self._computed and name not in self._named)

    def is_cache(self, name: str) -> bool:
        """Whether a method sets it, and no constructor."""
        return name in self._named and name not in self._constructed


def _getter(names: tuple[str, ...]) -> Callable[[Any], tuple[Any, ...]]:
    if len(names) > 1:
        return operator.attrgetter(*names)
    return (lambda node: (getattr(node, names[0]),)) if names else lambda _: ()


def node_functions(kind: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The pair that optree takes a dataclass apart with, and puts it together."""
    fields = dataclasses.fields(kind)
    static = tuple(field.name for field in fields if field.metadata.get("static"))
    dynamic = tuple(field.name for field in fields if field.name not in static)
    names = frozenset(static + dynamic)
    static_of, children_of = _getter(static), _getter(dynamic)
    has_dict = kind.__dictoffset__ != 0
    origins = functools.cache(lambda: _Origins(kind, dynamic))
    outdated = functools.cache(lambda name: Outdated(f"{kind.__name__}.{name}"))

    def others_of(node: Any) -> dict[str, Any]:
        others = {}
        for name, value in vars(node).items():
            default = getattr(kind, name, None)
            if name in names or isinstance(default, functools.cached_property):
                continue
            if value is None or not origins().is_computed(name):
                others[name] = value
            elif default is not None or not origins().is_cache(name):
                others[name] = outdated(name)
            # Otherwise the copy will fill it for itself.
        return others

    def take_apart(node: Any) -> tuple[tuple[Any, ...], Settings, tuple[str, ...]]:
        others = others_of(node) if has_dict and not names.issuperset(node.__dict__) else {}
        settings = NO_SETTINGS
        if static or others:
            values = static_of(node)
            is_exact = not others and EXACT.issuperset(map(type, values))
            settings = _exact_settings(*values) if is_exact else Settings(values, others)
        if (so_far := met.get()) is not None:
            so_far.append(settings)
        return children_of(node), settings, dynamic

    def put_together(settings: Settings, children: Iterable[Any]) -> Any:
        # Without __init__, whose checks would refuse a gradient or a traced value.
        node = object.__new__(kind)
        for name, value in zip(static + dynamic, (*settings.static, *children), strict=True):
            object.__setattr__(node, name, value)
        if settings.others:
            vars(node).update(settings.others)
        return node

    return take_apart, put_together
