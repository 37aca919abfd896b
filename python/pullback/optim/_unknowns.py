"""A tree of parameters and its bounds, as the vectors that SciPy's drivers move."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _core, _tree, tree
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._typing import Tree
from pullback.optim._bounds import Box, as_inexact, as_real, leaf_bounds

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


def generic(count: int, seed: int = 0) -> Vector:
    """Weights of either sign and of size about 1, which share no symmetry with a user's problem."""
    centred = np.random.default_rng(seed).uniform(-0.5, 0.5, count)
    return centred + np.copysign(0.75, centred)


def length(vector: Vector) -> float:
    """The Euclidean norm, whose square may be out of range."""
    return float(np.hypot.reduce(vector, initial=0))


class Unknowns:
    """The elements of a tree that are free to move: those whose bounds differ.

    A complex number is two elements: its real part, and then its imaginary one.

    Attributes:
        caller: The name of the function that fits them, for messages.
        start, lower, upper: For each free element.
        free: Which elements of the whole vector those are.
        epsilon: The rounding unit of the narrowest parameter.
    """

    def __init__(self, caller: str, params: Tree, bounds: Tree) -> None:
        leaves, self._structure = _tree.flatten(params)
        arrays = [as_inexact(leaf) for leaf in leaves]
        self._is_complex = [x.dtype.kind == "c" for x in arrays]
        self._arrays = [as_real(x) for x in arrays]
        whole, self._split = tree.ravel(self._arrays)
        self._whole = np.array(whole, dtype=np.float64)
        self.caller = caller

        boxes = [box for box in leaf_bounds(caller, params, bounds) if isinstance(box, Box)]
        if len(boxes) < len(leaves):
            raise located(InvalidValueError, f"{caller}: `bounds` must be pairs (lower, upper).")
        lower = np.concatenate([np.empty(0), *(box.lower.ravel() for box in boxes)])
        upper = np.concatenate([np.empty(0), *(box.upper.ravel() for box in boxes)])
        self.free = lower < upper
        if not self.free.any():
            raise located(
                InvalidValueError, f"{caller}: `params` has nothing that is free to move."
            )
        self.start, self.lower, self.upper = (v[self.free] for v in (self._whole, lower, upper))
        self.epsilon = max(float(np.finfo(x.dtype).eps) for x in self._arrays)
        narrow = [np.full(x.size, x.dtype == np.float32) for x in self._arrays]
        self._is_narrow = np.concatenate(narrow)[self.free]

    def unravel(self, whole: Vector | Array) -> Tree:
        """From the vector of all elements to the tree."""
        return self._structure.unflatten(
            _core.make_complex(x[..., 0], x[..., 1]) if is_complex else x
            for x, is_complex in zip(self._split(whole), self._is_complex, strict=True)
        )

    def whole(self, x: Vector) -> Vector:
        """The vector of all elements, with `x` for the free ones."""
        whole = self._whole.copy()
        whole[self.free] = x
        return whole

    def feasible(self, x: Vector) -> Vector:
        """The nearest point within the bounds that the parameters' dtypes can hold."""
        return np.clip(np.where(self._is_narrow, x.astype(np.float32), x), self.lower, self.upper)

    def room(self, x: Vector, direction: Vector) -> Vector:
        """For each element, the multiple of `direction` that takes it to a bound."""
        ahead = np.where(direction > 0, self.upper, self.lower) - x
        return np.where(direction == 0, np.inf, ahead / direction)

    def blocked(self, x: Vector, direction: Vector) -> Mask:
        """Which elements are on a bound that `direction` points through."""
        return ((x == self.lower) & (direction < 0)) | ((x == self.upper) & (direction > 0))

    def just_inside(self, x: Vector) -> Vector:
        """`x`, with the elements that are on a bound moved off it by next to nothing."""
        inward = 1.0 * (x == self.lower) - (x == self.upper)
        span = np.minimum(self.sizes(x), self.upper - self.lower)
        distance = np.maximum(self.epsilon**0.75 * span, 2 * self.epsilon * np.abs(x))
        return self.feasible(x + inward * distance)

    def sizes(self, x: Vector) -> Vector:
        """A first guess at a length for each element, from `x` or the start.

        Where both are zero it is at most 1, so whoever uses it must be ready to go far from it.
        """
        own = np.maximum(np.abs(x), np.abs(self.start))
        return np.where(own > 0, own, np.minimum(self.upper - self.lower, 1.0))

    def has_vanished(self, x: Vector, best: Vector) -> bool:
        """Whether an element of `x` is far smaller than it is at `best` and at the start.

        There a guard such as + 1e-12, or a solver's `atol`, ends even a harmless redundancy.
        """
        return bool((np.abs(x) < np.minimum(np.abs(best), np.abs(self.start)) / 20).any())

    def names(self, part: Mask) -> str:
        """Of the first few of these free elements."""
        leaves = _tree.leaf_names(self._structure, "params")
        ends = np.cumsum([x.size for x in self._arrays])
        places, names = np.flatnonzero(self.free)[part], []
        for place in places[:4]:
            leaf = np.searchsorted(ends, place, side="right")
            x = self._arrays[leaf]
            index = list(np.unravel_index(place - ends[leaf] + x.size, x.shape))
            suffix = (".real", ".imag")[index.pop()] if self._is_complex[leaf] else ""
            names.append(
                leaves[leaf] + (f"[{', '.join(map(str, index))}]" if index else "") + suffix
            )
        return ", ".join(names) + (f" and {len(places) - 4} more" if len(places) > 4 else "")
