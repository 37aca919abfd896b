"""Everything that a function can read besides its arguments, so that a change to it is seen.

The walk starts from the function's code. It follows each name along the attributes and constant
items that the code takes from it. Where the code does anything else with an object, all of that
object is watched: every item of a container, and every attribute that any of the code names.
Only the user's own code is followed. Of a library's objects, the data that they hold is watched.
"""

import collections
import contextlib
import dataclasses
import functools
import importlib.util
import inspect
import re
import sys
import types
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pullback import _core, _held_data
from pullback._fingerprint import fingerprint
from pullback._ownership import is_own, package_of
from pullback._reads import Route, reads_of

_MISSING: Any = object()
_ATOMS = frozenset(
    {bool, bytes, complex, float, int, range, str, type(None), _core.Array, np.ufunc}
    | {np.dtype(code).type for code in "?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]}
)
_CONTAINERS = (dict, list, tuple, set, frozenset, collections.deque)
_WRITERS = ("add", "append", "appendleft", "extend")
# In pandas, xarray and NumExpr, these look up the words of a string among the caller's names.
_EVALUATORS = frozenset({"eval", "evaluate", "query"})
_LAYOUT = ("dtype", "ndim", "shape", "size")
# Special methods that no formula calls on an object that exists already.
_NOT_FORMULAS = frozenset(
    f"__{name}__"
    for name in "del delattr getstate init new post_init reduce repr setstate str".split()  # noqa: SIM905
)


class Wrapper:
    """One of our functions that reads only what its `__wrapped__` does."""

    __wrapped__: Callable[..., Any]


def _is_a(value: object, kinds: Any) -> bool:
    """`isinstance` that runs no code of a proxy's."""
    return issubclass(type(value), kinds)


class _Walk:
    """It reads objects directly, so that none of the user's code runs."""

    def __init__(self, package: str | None) -> None:
        self.watch = _core.Watch()
        self._package = package
        self._seen: dict[tuple[Any, ...], Any] = {}  # The values keep the keys' addresses in use.
        self._tasks: list[Callable[[], None]] = []
        self._open: list[Any] = []  # Objects whose attributes any of the code may read.
        self._attributes: set[str] = set()
        self._optional: set[str] = set()
        self._is_reflective = False
        self._scopes: list[dict[str, Any]] = []  # The globals of code that calls an evaluator.
        self._unread: list[Iterable[Any]] = []  # Values among which its strings may be.
        self._words: set[str] = set()
        self._is_own: Callable[[Any], bool] = functools.cache(
            lambda x: package_of(x) == package or is_own(x)
        )

    def finish(self) -> None:
        """Does the tasks, which reach more code, which names more attributes of open objects."""
        known, done = None, 0
        while self._tasks:
            while self._tasks:
                self._tasks.pop()()
            self._follow_words()
            if known != (
                known := (len(self._attributes) + len(self._optional), self._is_reflective)
            ):
                done = 0
            for value in self._open[done:]:
                self._tasks.append(functools.partial(self._named_attributes, value))
            done = len(self._open)

    def _follow_words(self) -> None:
        while self._scopes and self._unread:
            for value in self._unread.pop():
                self._words.update(re.findall(r"\w+", value) if type(value) is str else ())
        self._attributes |= self._words
        for scope in self._scopes:
            for word in self._words.intersection(scope):
                self.use(self.entry(scope, word))

    def is_new(self, what: Any, *objects: Any) -> bool:
        """Whether this is the first time that `what` is asked of these objects."""
        key = (what, *map(id, objects))
        return key not in self._seen and self._seen.setdefault(key, objects) is objects

    def use(self, value: Any) -> None:
        """Watches what code can learn from `value` in any way."""
        if type(value) is str:
            self._unread.append([value])
        elif type(value) not in _ATOMS and value is not _MISSING and self.is_new("use", value):
            self._tasks.append(functools.partial(self._use, value))

    def use_all(self, values: Iterable[Any]) -> None:
        """The same for each."""
        values = list(values)
        if _ATOMS.issuperset(map(type, values)):
            self._unread.append(values)
        else:
            for value in values:
                self.use(value)

    def entry(self, owner: dict[Any, Any] | type, key: Any) -> Any:
        """Watches and returns what a dict, or a class itself, has for `key`."""
        if self.is_new(("entry", key), owner):
            self.watch.add_entry(owner, key)
        if isinstance(owner, type):
            return vars(owner).get(key, _MISSING)
        return dict.get(owner, key, _MISSING)

    def contents(self, value: Any) -> None:
        """Watches which objects `value` refers to."""
        if type(value) not in (tuple, frozenset) and self.is_new("contents", value):
            self.watch.add_contents(value)

    def _use(self, value: Any) -> None:
        if _is_a(value, types.FunctionType):
            self._function(value)
            if self._is_own(value):
                self._open.append(value)
        elif _is_a(value, types.MethodType):
            self._call(value.__func__, value.__self__)
        elif _is_a(value, Wrapper):
            self.use(value.__wrapped__)
        elif _is_a(value, functools.partial | functools.partialmethod):
            self.use_all([value.func, value.args, value.keywords or None])
        elif _is_a(value, types.BuiltinMethodType | types.MethodWrapperType):
            self.use(value.__self__)
        elif _is_a(value, weakref.ref):
            self.use(value())
        elif _is_a(value, types.ModuleType | type):
            if self._is_own(value):
                self._open.append(value)
        else:
            self._instance(value)

    def _instance(self, value: Any) -> None:
        for kind in _CONTAINERS:
            if _is_a(value, kind):
                self.contents(value)
                self.use_all(kind.__iter__(value))
                self.use_all(dict.values(value) if kind is dict else ())
                if type(value) is kind:
                    return
        kinds = type(value).__mro__
        if any(map(self._is_own, kinds)) or package_of(kinds[0]) == "pullback":
            self._open.append(value)
        if any(not self._is_own(kind) and _held_data.may_hold_data(kind) for kind in kinds):
            _held_data.watch_data(self, value)

    def is_code(self, value: Any) -> bool:
        """Whether a library that holds `value` would run the user's code through it."""
        if _is_a(value, types.FunctionType):
            return self._is_own(value) or package_of(value) == "pullback"
        return _is_a(value, types.MethodType | functools.partial | Wrapper) or self._is_own(
            type(value)
        )

    def _named_attributes(self, value: Any) -> None:
        is_class = _is_a(value, type)
        kinds = (value if is_class else type(value)).__mro__
        kinds = [kind for kind in kinds if self._is_own(kind) or package_of(kind) == "pullback"]
        own = {} if is_class else _held_data.attributes_of(value)
        present = {*own, *(name for kind in kinds for name in vars(kind))}
        special = {name for name in present if str(name).startswith("__") and name[-2:] == "__"}
        names = present - special if self._is_reflective else present & self._attributes - special
        if self._is_reflective and not is_class and hasattr(value, "__dict__"):
            self.contents(own)
        if dataclasses.is_dataclass(type(value)):  # It may be taken apart as a tree.
            names.update(field.name for field in dataclasses.fields(value))
        for name in names | self._optional:
            if self.is_new(("attribute", name), value):
                self._attribute(value, name, ())
        methods = names | (special if is_class else special - _NOT_FORMULAS)
        for kind in filter(self._is_own, kinds):  # `super()` reaches what is overridden.
            for name in methods.intersection(vars(kind)):
                if _is_a(vars(kind)[name], types.FunctionType | property | classmethod | Wrapper):
                    self._member(self.entry(kind, name), value, name, ())
        self.use_all(self._setters(value if is_class else type(value)))

    def _setters(self, kind: type) -> list[Any]:
        """The user's code that an assignment to an attribute or an item may run."""
        members = [
            item for base in filter(self._is_own, kind.__mro__) for item in vars(base).items()
        ]
        setters = [member.fset for _, member in members if _is_a(member, property) and member.fset]
        return setters + [
            member for name, member in members if name in ("__setattr__", "__setitem__")
        ]

    def _call(self, function: Any, first: Any) -> None:
        """For a method of `first`."""
        if _is_a(function, types.FunctionType):
            self._tasks.append(functools.partial(self._function, function, first))
        else:
            self.use_all([function, first])

    def _function(self, function: types.FunctionType, first: Any = _MISSING) -> None:
        if not self.is_new("function", function, first):
            return
        code = function.__code__
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        if not self._is_own(function):  # A decorator or a transformation holds its function so.
            self.use_all([first, *map(_contents_of, cells.values())])
            return
        if self.is_new("code", function):
            self.watch.add_function(function)
        reads, attributes, optional, is_reflective, texts = reads_of(code)
        self._unread.append(texts)
        if _EVALUATORS & (attributes | {read.name for read in reads}):
            self._scopes.append(function.__globals__)
        self._optional |= optional
        self._attributes |= attributes
        self._is_reflective |= is_reflective
        positional = code.co_varnames[: code.co_argcount]
        bound = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        for name in function.__kwdefaults__ or ():
            bound[name] = self.entry(function.__kwdefaults__ or {}, name)
        if first is not _MISSING and positional and "__class__" not in cells:
            bound[positional[0]] = first
        else:
            self.use(first)
        for scope, name, route in reads:
            if scope == "import":
                self._import(name, function.__globals__.get("__package__"))
            elif scope == "global" and name in ("eval", "globals"):
                self.use(function.__globals__)
            elif scope == "global":
                self._follow(self.entry(function.__globals__, name), route)
            elif name in cells:
                if self.is_new("cell", cells[name]):
                    self.watch.add_cell(cells[name])
                self._follow(_contents_of(cells[name]), route)
            elif name in bound:
                self._follow(bound[name], route)

    def _import(self, name: str, package: str | None) -> None:
        with contextlib.suppress(ImportError):
            name = importlib.util.resolve_name(name, package)
        self.use_all([sys.modules.get(name), sys.modules.get(name.partition(".")[0])])

    def _follow(self, value: Any, route: Route) -> None:
        if not route or value is _MISSING or type(value) in _ATOMS:
            self.use(value)
            return
        (kind, key), rest = route[0], route[1:]
        if kind == "attribute":
            self._attribute(value, key, rest)
        elif kind == "write":
            if self._setters(type(value)):
                self.use(value)
        elif type(value) is dict:
            self._follow(self.entry(value, key), rest)
        elif type(value) in (list, tuple) and type(key) is int and -len(value) <= key < len(value):
            if type(value) is list and self.is_new(("item", key), value):
                self.watch.add_item(value, key)
            self._follow(value[key], rest)
        else:
            self.use(value)

    def _attribute(self, value: Any, name: str, rest: Route) -> None:
        if _is_a(value, types.ModuleType):
            found = vars(value).get(name, _MISSING)
            if self._is_own(value) or not (callable(found) or _is_a(found, types.ModuleType)):
                self.entry(vars(value), name)
            if found is _MISSING and self._is_own(value):
                self.use(vars(value).get("__getattr__"))
            self._follow(found, rest)
        elif _is_a(value, type):
            self._member(self._inherited(value, name), value, name, rest)
        elif type(value) is np.ndarray and name in _LAYOUT:
            self.watch.add_layout(value)
        elif not (type(value) in _CONTAINERS and name in _WRITERS):
            self._instance_attribute(value, name, rest)

    def _instance_attribute(self, value: Any, name: str, rest: Route) -> None:
        member = self._inherited(type(value), name)
        if _is_a(type(value).__getattribute__, types.FunctionType):
            self.use(value)
        if type(value) not in _CONTAINERS and self.is_new("instance", value):
            self.watch.add_instance(value)
        if type(value).__dictoffset__ and not hasattr(type(member), "__set__"):
            found = self.entry(_held_data.attributes_of(value), name)
            if found is not _MISSING:
                self._follow(found, rest)
                return
        if member is not _MISSING:
            self._member(member, value, name, rest)
        elif hasattr(type(value), "__getattr__") or not type(value).__dictoffset__:
            self.use(value)

    def _inherited(self, kind: type, name: str) -> Any:
        for base in kind.__mro__:
            found = self.entry(base, name) if self._is_own(base) else vars(base).get(name, _MISSING)
            if found is not _MISSING:
                return found
        return _MISSING

    def _member(self, member: Any, owner: Any, name: str, rest: Route) -> None:
        """For what a class has under `name`, read from `owner`: that class or an instance."""
        is_class = _is_a(owner, type)
        if not hasattr(type(member), "__get__"):
            self._follow(member, rest)
        elif _is_a(member, staticmethod):
            self.use(member.__func__)
        elif _is_a(member, classmethod):
            self._call(member.__func__, owner if is_class else type(owner))
        elif _is_a(member, property | functools.cached_property):
            getter = member.fget if _is_a(member, property) else member.func
            if is_class or not _is_a(getter, types.FunctionType):
                self.use_all([getter, owner])
            elif package_of(getter) != "pullback" or "_engine" not in _held_data.attributes_of(
                owner
            ):
                self._call(getter, owner)
            elif self.is_new(("probe", name), owner):  # An optimiser's state is in the engine.
                self.watch.add_probe(lambda: fingerprint(getattr(owner, name), []))
        elif is_class:
            self.use(member)
        elif _is_a(member, types.MemberDescriptorType):
            if self.is_new(("slot", name), owner) and _is_a(owner, member.__objclass__):
                self.watch.add_slot(owner, member)
                with contextlib.suppress(AttributeError):
                    self._follow(member.__get__(owner), rest)
        else:
            self._call(member, owner)


def _contents_of(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def watch(f: Callable[..., Any], *others: Any) -> _core.Watch:
    """What `f` can read now besides its traced arguments. `others` reach it as they are."""
    inner = inspect.unwrap(f.func if type(f) is functools.partial else f)
    inner = getattr(inner, "__func__", inner)
    package = package_of(inner if _is_a(inner, types.FunctionType) else type(inner))
    # The package that defines `f` is the user's, wherever it is installed.
    is_library = _core.is_library(package) or package in sys.stdlib_module_names
    walk = _Walk(None if is_library else package)
    walk.use_all([f, *others])
    walk.finish()
    return walk.watch
