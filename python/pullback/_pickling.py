"""Pickling for what a transformed function may capture, so that it can travel to a worker."""

import copyreg
from typing import Any

from pullback import _core, _tree
from pullback._typing import Tree


def _by_name(function: Any) -> str:
    return function.__qualname__


def _by_owner(method: Any) -> tuple[Any, ...]:
    return getattr, (method.__self__, method.__name__)


def _structure_of(tree: Tree) -> _tree.Structure:
    return _tree.flatten(tree)[1]


def _by_example(structure: _tree.Structure) -> Any:
    """optree refuses a dataclass that the new process has not met. Flattening introduces it."""
    if not _tree.is_ours(structure):
        return structure.__reduce_ex__(2)
    return _structure_of, (structure.unflatten([0] * structure.num_leaves),)


copyreg.pickle(_tree.Structure, _by_example)
# nanobind's functions, methods and bound methods do not pickle by themselves.
copyreg.pickle(type(_core.tanh), _by_name)
copyreg.pickle(type(_core.Array.item), _by_name)
copyreg.pickle(type(_core.asarray(0).item), _by_owner)
