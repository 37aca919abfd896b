"""A tree of arrays as one real vector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _core, _tree, tree
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._options import is_integer
from pullback._typing import Tree
from pullback.optim._bounds import as_inexact, as_real


def listed(names: list[str], count: int) -> str:
    """The first few of `count` names."""
    return ", ".join(names) + (f" and {count - len(names)} more" if count > len(names) else "")


def subscript(index: Any) -> str:
    """An index into an array, as it is written."""
    return f"[{', '.join(map(str, index))}]" if len(index) else ""


class Layout:
    """The elements of a tree, in the order of `tree.ravel`.

    A complex number is two elements: its real part, and then its imaginary one.

    Attributes:
        arrays: The leaves, as real arrays.
        places: Where each is in the vector.
        vector: All their elements.
    """

    def __init__(self, example: Tree) -> None:
        leaves, self._structure = _tree.flatten(example)
        arrays = [as_inexact(leaf) for leaf in leaves]
        self._is_complex = [x.dtype.kind == "c" for x in arrays]
        self.arrays = [as_real(x) for x in arrays]
        self.vector, self.split = tree.ravel(self.arrays)
        self._ends = np.cumsum([x.size for x in self.arrays], dtype=int)
        self.places = [slice(e - x.size, e) for x, e in zip(self.arrays, self._ends, strict=True)]

    def join(self, arrays: list[Array]) -> Tree:
        """The tree of these real arrays."""
        return self._structure.unflatten(
            _core.make_complex(x[..., 0], x[..., 1]) if is_complex else x
            for x, is_complex in zip(arrays, self._is_complex, strict=True)
        )

    def unravel(self, vector: NDArray[np.float64] | Array) -> Tree:
        """From a vector to the tree."""
        return self.join(self.split(vector))

    def flags(self, mask: NDArray[np.bool_]) -> Tree:
        """A tree of bools and of arrays of them. A complex number is flagged if a part is."""
        leaves = []
        for x, place, is_complex in zip(self.arrays, self.places, self._is_complex, strict=True):
            leaf = mask[place].reshape(x.shape)
            leaf = np.asarray(leaf.any(axis=-1)) if is_complex else leaf
            leaves.append(leaf if leaf.ndim else bool(leaf))
        return self._structure.unflatten(leaves)

    def locate(self, place: int) -> tuple[int, tuple[Any, ...]]:
        """An element's leaf, and its index there."""
        leaf = int(np.searchsorted(self._ends, place, side="right"))
        return leaf, np.unravel_index(place - self.places[leaf].start, self.arrays[leaf].shape)

    def names(self, places: NDArray[np.intp], most: int = 4) -> str:
        """Of the first few of these elements."""
        leaves, names = _tree.leaf_names(self._structure, "params"), []
        for leaf, index in map(self.locate, places[:most]):
            if self._is_complex[leaf]:
                names.append(leaves[leaf] + subscript(index[:-1]) + (".real", ".imag")[index[-1]])
            else:
                names.append(leaves[leaf] + subscript(index))
        return listed(names, len(places))

    def summary(self, mask: NDArray[np.bool_]) -> str:
        """Names every leaf that has some of these elements, and the first few in each."""
        leaves = _tree.leaf_names(self._structure, "params")
        return ", ".join(
            name if mask[place].all() else self.names(place.start + np.flatnonzero(mask[place]))
            for name, place in zip(leaves, self.places, strict=True)
            if mask[place].any()
        )

    def place_of(self, caller: str, path: Any) -> int:
        """The element that keys, field names and indices lead to. "real" or "imag" may end them."""
        node, leaf = self._structure, 0
        keys = [path] if _is_key(path, node) or not isinstance(path, tuple | list) else list(path)
        while keys and not node.is_leaf():
            key, entries = keys[0], node.entries()
            if isinstance(key, str) and key in (fields := getattr(node.type, "_fields", ())):
                key = fields.index(key)  # That of a named tuple.
            if is_integer(key) and key < 0 and issubclass(node.type or object, list | tuple):
                key += len(entries)
            if not _is_key(key, node):
                break
            child = entries.index(key)
            leaf += sum(each.num_leaves for each in node.children()[:child])
            node, keys = node.child(child), keys[1:]
        if node.is_leaf():
            shape = self.arrays[leaf].shape
            if self._is_complex[leaf] and keys and isinstance(keys[-1], str):
                keys[-1] = {"real": 0, "imag": 1}.get(keys[-1])
            keys = keys or [0] * len(shape) * (self.arrays[leaf].size == 1)
            if len(keys) == len(shape) and all(
                is_integer(i) and -size <= i < size for i, size in zip(keys, shape, strict=True)
            ):
                index = np.ravel_multi_index(tuple(keys), shape, mode="wrap") if shape else 0
                return int(self.places[leaf].start + index)
            name = _tree.leaf_names(self._structure, "params")[leaf]
            found = f"{name} has shape {shape}"
            if self._is_complex[leaf]:
                found = f"{name} has shape {shape[:-1]}, and then the parts 'real' and 'imag'"
        else:
            found = f"the parameters are {_tree.sketch(self._structure):.200}"
        message = f"{caller}: `path` must lead to one number, but is {path!r:.60}, and {found}."
        raise located(InvalidValueError, message)


def _is_key(key: Any, node: _tree.Structure) -> bool:
    return not isinstance(key, np.ndarray | Array) and key in node.entries()
