"""A function of trees, as the function of lists that the engine transforms."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from pullback import _foreign, _labels, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._options import is_integer
from pullback._typing import Tree

_NUMERIC = (Array, np.ndarray, np.generic, float, int, complex)
_Wrapper = TypeVar("_Wrapper", bound=Callable[..., Any])


def is_numeric(leaf: object) -> bool:
    """Whether a leaf can become an array."""
    return isinstance(leaf, _NUMERIC) or hasattr(leaf, "__array__")


def name_of(f: object) -> str:
    """The function's name, for messages."""
    return getattr(f, "__name__", type(f).__name__)


def require_function(f: object, caller: str, name: str = "f") -> None:
    """Raises unless `f` is callable."""
    if not callable(f):
        raise located(InvalidTypeError, f"{caller}: `{name}` must be a function, but is {f!r:.60}.")


def one_number(result: Any, caller: str) -> Any:
    """What `f` has returned, which must be a number or an array, and not a tree."""
    if not is_numeric(result):
        message = f"{caller}: `f` must return a scalar, but gives {result!r:.60}."
        raise located(InvalidTypeError, message)
    return result


def is_pair(result: object) -> bool:
    """Whether it is a tuple or list of two."""
    return isinstance(result, tuple | list) and len(result) == 2


def value_and_aux(result: Any, has_aux: bool, f: object, caller: str) -> tuple[Tree, Tree]:
    """The two parts of what `f` returned. Without `has_aux` the second is None."""
    if not has_aux:
        return result, None
    if not is_pair(result):
        message = f"{caller}: with `has_aux`, `{name_of(f)}` must return a pair (value, aux)."
        raise located(InvalidTypeError, message)
    return result[0], result[1]


def named_after(f: Callable[..., Any], wrapper: _Wrapper, caller: str) -> _Wrapper:
    """Gives a transformed function the name and signature of `f`, which must be callable."""
    require_function(f, caller)
    functools.update_wrapper(wrapper, f, updated=())
    return wrapper


def positions(argnums: int | Sequence[int], count: int, what: str) -> list[int]:
    """The distinct positions among `count` arguments that `argnums` names."""
    given = list(argnums) if isinstance(argnums, Sequence) else [argnums]
    valid = all(is_integer(i) and -count <= i < count for i in given)
    if not valid or len({i % count for i in given}) < len(given):
        message = f"{what} is {argnums!r}, but must name distinct ones of {count} positional"
        raise located(InvalidValueError, f"{message} arguments.")
    return [i % count for i in given]


def with_replaced(args: Iterable[Any], places: Iterable[int], values: Iterable[Any]) -> list[Any]:
    """`args`, with `values` at `places`."""
    replaced = list(args)
    for place, value in zip(places, values, strict=True):
        replaced[place] = value
    return replaced


class Split:
    """A tree without some of its leaves, which go through the engine.

    Attributes:
        others: The leaves that stay, by their places.
    """

    def __init__(self, structure: _tree.Structure, others: dict[int, Any]) -> None:
        self.structure = structure
        self.others = others

    @classmethod
    def of(cls, tree: Tree, is_taken: Callable[[Any], bool]) -> tuple["Split", list[Any]]:
        """What is left of `tree`, and the leaves that are taken."""
        leaves, structure = _tree.flatten(tree)
        split = cls(structure, {i: leaf for i, leaf in enumerate(leaves) if not is_taken(leaf)})
        return split, split.select(leaves)

    def select(self, entries: list[Any]) -> list[Any]:
        """Of an entry for each leaf, those that go with the leaves taken."""
        return [entry for i, entry in enumerate(entries) if i not in self.others]

    def join(self, taken: Iterable[Any], replace: Callable[[Any], Any] | None = None) -> Tree:
        """The tree with these for the leaves taken, and `replace` applied to the others."""
        leaves = list(taken)
        for i, leaf in self.others.items():
            leaves.insert(i, leaf if replace is None else replace(leaf))
        return self.structure.unflatten(leaves)


class FlatFunction:
    """Calls `f` on the tree that the given leaves make, and returns its result's leaves.

    Those that are not numbers, such as labels, go around the engine. `rebuild` puts them back.

    Args:
        given: The leaves as the user passed them, which are checked for what an array would lose.
        is_reused: Whether the trace will serve other leaves, which go through `check`.
    """

    result_structure: _tree.Structure
    _result: Split
    _axes: Sequence[_labels.Axes] = ()  # The labels of the results.

    def __init__(
        self,
        f: Callable[[Tree], Tree],
        structure: _tree.Structure,
        given: Sequence[Any] = (),
        is_reused: bool = False,
    ) -> None:
        self._f: Callable[[Tree], Tree] | None = f
        self._structure = structure
        has_tables = not _foreign.are_plain(given)
        self._orders = _labels.Orders(given) if has_tables or is_reused else None

    def __call__(self, leaves: list[Array]) -> list[Any]:
        f, self._f = self._f, None  # What `f` captures need not outlive its one call.
        assert f is not None
        tree = self._structure.unflatten(leaves)
        result = f(tree) if self._orders is None else self._orders.run(f, tree)
        self._result, arrays = Split.of(result, is_numeric)
        self.result_structure = self._result.structure
        if _labels.by_address:
            self._axes = [_labels.by_address.get(id(x), ()) for x in arrays]
        return arrays

    def check(self, given: Sequence[Any]) -> None:
        """Raises if the leaves of a later call would lose something by becoming arrays."""
        if self._orders is not None:
            self._orders.check(given)

    def numeric(self, leaves: list[Any]) -> list[Any]:
        """Of an entry for each leaf of the result, those that go with numbers."""
        return self._result.select(leaves)

    def returns_one_array(self) -> bool:
        """Whether the result is an array, with no tree around it and no labels."""
        return (
            self.result_structure.is_leaf() and bool(self.numeric([True])) and not any(self._axes)
        )

    def rebuild(self, arrays: list[Array]) -> Tree:
        """The tree of the result, from an array for each of its numeric leaves."""
        if self._axes:
            arrays = list(map(_labels.labelled, arrays, self._axes))
        return self._result.join(arrays)
