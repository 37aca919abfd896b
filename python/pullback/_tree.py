"""Taking trees apart and putting them together, on optree.

Dicts keep their order, None has no leaves, and a dataclass becomes a node when it is first met.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import optree

from pullback import _forks
from pullback._dataclasses import Settings, met, node_functions
from pullback._errors import InvalidValueError, located
from pullback._typing import Tree

Structure: TypeAlias = optree.PyTreeSpec

_NAMESPACE = "pullback"
# Never left: the setting is for our own namespace alone.
_ordered_dicts = optree.dict_insertion_ordered(True, namespace=_NAMESPACE)
_ordered_dicts.__enter__()

_leaf_types: set[type] = set()


def register(kind: Any, take_apart: Callable[..., Any], put_together: Callable[..., Any]) -> None:
    """Makes a class a node, by the two functions that optree asks for."""
    with _forks.lock:
        if optree.register_pytree_node.get(kind, namespace=_NAMESPACE) is None:
            optree.register_pytree_node(kind, take_apart, put_together, namespace=_NAMESPACE)


def flatten(tree: Tree, on_retry: Callable[[], None] = lambda: None) -> tuple[list[Any], Structure]:
    """The leaves in order, and the structure that puts them back.

    It calls `on_retry` and starts again after meeting a new class.
    """
    while True:
        try:
            leaves, structure = optree.tree_flatten(tree, namespace=_NAMESPACE)
        except RecursionError as error:
            if "flattening" not in str(error):  # Otherwise it is the user's recursion that is deep.
                raise
            message = f"A tree is nested more than {optree.MAX_RECURSION_DEPTH} deep, or contains"
            raise located(InvalidValueError, f"{message} itself.") from None
        if _leaf_types.issuperset(map(type, leaves)):
            return leaves, structure
        for kind in set(map(type, leaves)) - _leaf_types:
            if dataclasses.is_dataclass(kind):
                register(kind, *node_functions(kind))
            else:
                _leaf_types.add(kind)
        on_retry()


def flatten_with_settings(tree: Tree) -> tuple[list[Any], Structure, list[Settings]]:
    """`flatten`, and the settings of each dataclass, which structures do not compare exactly."""
    settings: list[Settings] = []
    token = met.set(settings)
    try:
        leaves, structure = flatten(tree, settings.clear)
        return leaves, structure, settings
    finally:
        met.reset(token)


def inexact_keys(structure: Structure) -> list[Any]:
    """The keys of its dicts that have any but strings, since to a structure 1.0 is the key 1."""
    found: list[Any] = []

    def note(kind: type, keys: Any, _children: object) -> None:
        if issubclass(kind, dict) and not {str}.issuperset(map(type, keys)):
            found.append(keys)

    structure.walk(range(structure.num_leaves), note)
    return found


def classes_of(structure: Structure) -> set[type]:
    """Those of its nodes, except tuple, list, dict and None."""
    classes: set[type] = set()
    structure.walk(range(structure.num_leaves), lambda kind, *_: classes.add(kind))
    return classes - {tuple, list, dict, type(None)}


def is_ours(structure: Structure) -> bool:
    """Whether it needs our namespace. Other libraries use optree too."""
    return structure.namespace == _NAMESPACE


def flatten_like(structure: Structure, tree: Tree, what: str) -> list[Any]:
    """What `tree` has at each leaf of `structure`. Its dicts may be in another order.

    `what` begins the message if it has another structure.
    """
    try:
        return structure.flatten_up_to(tree)
    except ValueError:
        expected, given = sketch(structure), sketch(flatten(tree)[1])
        message = f"{what} must have the structure {expected}, but got {given}."
        raise located(InvalidValueError, message) from None


def spread(prefix: Tree, structure: Structure, what: str) -> list[Any]:
    """For each leaf of `structure`, the entry of `prefix` that stands at or above it.

    None is an entry here, and a list in `prefix` may stand for a tuple.
    """
    children = structure.children()
    if (
        isinstance(prefix, list | tuple)
        and len(prefix) == len(children)
        and not structure.is_leaf()
    ):
        entries = list(prefix)
    elif isinstance(prefix, dict) and set(prefix) == set(structure.entries()):
        entries = [prefix[key] for key in structure.entries()]
    elif dataclasses.is_dataclass(prefix) and type(prefix) is structure.type:
        entries = [getattr(prefix, name) for name in structure.entries()]
    elif isinstance(prefix, list | tuple | dict):
        message = f"{what} is {prefix!r}, which does not match the structure {sketch(structure)}."
        raise located(InvalidValueError, message)
    else:
        return [prefix] * structure.num_leaves
    return [
        entry
        for part, child in zip(entries, children, strict=True)
        for entry in spread(part, child, what)
    ]


class _Star:
    def __repr__(self) -> str:
        return "*"


def sketch(structure: Structure) -> str:
    """The structure as text, with a star for each leaf."""
    return repr(structure.unflatten([_Star()] * structure.num_leaves))


def leaf_names(structure: Structure, root: str = "") -> list[str]:
    """How each leaf is reached, such as `args[0]['width']`."""
    return [root + "".join(f"[{key!r}]" for key in path) for path in structure.paths()]
