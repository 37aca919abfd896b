"""What a function's code can read from outside, such as `model.rates["decay"]`."""

import functools
from collections.abc import Sequence
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

from pullback._bytecode import Step, steps_of

# Pairs of "attribute" and a name, or "item" and a constant. A last "write" only assigns into it.
Route: TypeAlias = tuple[tuple[str, Any], ...]

_BY_NAME = ("getattr", "hasattr")
# With one of these, the code may read attributes that it does not name.
_REFLECTION = frozenset(
    {*_BY_NAME, "__dict__", "asdict", "astuple", "attrgetter", "eval", "methodcaller", "vars"}
)
_END = Step("end", None, -1, 0)


class Read(NamedTuple):
    """The code may do anything with what `route` leads to, and does nothing else on the way.

    Attributes:
        scope: Where `name` is found: "global", "variable" or "import".
    """

    scope: str
    name: str
    route: Route


class Reads(NamedTuple):
    """Those of a function and of all that it defines.

    Attributes:
        attributes: The names that it reads, of any object.
        optional: Those of them that it asks for with `getattr` or `hasattr`.
        is_reflective: Whether it may read others too.
        texts: The strings that it loads.
    """

    reads: tuple[Read, ...]
    attributes: frozenset[str]
    optional: frozenset[str]
    is_reflective: bool
    texts: frozenset[str]


def _route_from(steps: Sequence[Step], start: int) -> tuple[Route, int]:
    """The attributes and constant items that are taken one after another, and where they end."""
    route: list[tuple[str, Any]] = []
    while True:
        step = steps[start]
        if step.kind == "attribute":
            route.append(("attribute", step.argument))
            start += 1
        elif (
            step.kind == "constant"
            and isinstance(step.argument, int | str | tuple)
            and steps[start + 1].kind == "item"
        ):
            route.append(("item", step.argument))
            start += 2
        else:
            return tuple(route), start


def _is_only_written(load: Step, route: Route, after: Sequence[Step]) -> bool:
    """As in `a.b = x`, `a["b"] = x`, `a.b += x`, `a[0] += x` and `n += 1`."""
    match [step.kind for step in after]:
        case ["store_attribute", *_] | ["constant", "store_item", *_]:
            return True
        case ["copy", "attribute", *_] | ["constant", "copy", "copy", "item"]:
            return True
        case ["constant", "update", store, _]:
            return (
                not route and store == f"store_{load.kind}" and after[2].argument == load.argument
            )
    return False


def _name_asked_for(steps: Sequence[Step], start: int) -> str | None:
    """The "b" of `hasattr(a, "b")` or `getattr(a, "b", 0)`, if such a call begins here."""
    if steps[start][:2] not in [("global", name) for name in _BY_NAME]:
        return None
    if steps[start + 1].kind not in ("global", "variable"):
        return None
    end = _route_from(steps, start + 2)[1]
    match [step.kind for step in steps[end : end + 3]]:
        case ["constant", "call", _] | ["constant", "constant" | "global" | "variable", "call"]:
            return str(steps[end].argument)
    return None


@functools.lru_cache(4096)
def reads_of(code: CodeType) -> Reads:
    """A superset of what running `code` reads through names that it does not bind itself."""
    steps = (*steps_of(code), *[_END] * 4)
    reads: list[Read] = []
    attributes: set[str] = set()
    optional: set[str] = set()
    is_reflective = False
    constants = [step.argument for step in steps if step.kind in ("constant", "end")]
    texts = {
        text
        for constant in constants
        for text in (constant if type(constant) is tuple else [constant])
        if type(text) is str
    }
    for i, step in enumerate(steps):
        if step.kind in ("attribute", "import_from"):
            if steps[i - 1].kind != "copy":  # As in `a.b += x`.
                attributes.add(step.argument)
            is_reflective |= step.argument in _REFLECTION
        elif step.kind == "match":
            is_reflective = True
        elif step.kind == "import":
            reads.append(Read("import", "." * steps[i - 2].argument + step.argument, ()))
        elif step.kind in ("global", "variable"):
            route, end = _route_from(steps, i + 1)
            if name := _name_asked_for(steps, i):
                optional.add(name)
                continue
            is_reflective |= step.kind == "global" and step.argument in _REFLECTION
            if not _is_only_written(step, route, steps[end : end + 4]):
                reads.append(Read(step.kind, step.argument, route))
            elif steps[end + 1].kind != "update":
                reads.append(Read(step.kind, step.argument, (*route, ("write", None))))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            theirs = reads_of(inner)
            reads += [
                r for r in theirs.reads if r.scope != "variable" or r.name in inner.co_freevars
            ]
            attributes |= theirs.attributes
            optional |= theirs.optional
            texts |= theirs.texts
            is_reflective |= theirs.is_reflective
    unique = tuple(dict.fromkeys(reads))
    named = frozenset(attributes | optional)
    return Reads(unique, named, frozenset(optional), is_reflective, frozenset(texts))
