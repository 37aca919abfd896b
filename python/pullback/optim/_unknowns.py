"""A tree of parameters and its bounds, as the vectors that SciPy's drivers move."""

import abc
import copy
from collections.abc import Iterator
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import tree
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._typing import Tree
from pullback.optim._bounds import leaf_bounds
from pullback.optim._layout import Layout
from pullback.optim._shapes import SHAPES, Shape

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


class Space(abc.ABC):
    """The box in which a search moves.

    Attributes:
        caller: The name of the function that fits, for messages.
        start, lower, upper: For each element.
        is_narrow: Which are float32.
        epsilon: The rounding unit of the narrowest.
    """

    caller: str
    start: Vector
    lower: Vector
    upper: Vector
    is_narrow: Mask
    epsilon: float

    @property
    def origin(self) -> Vector:
        """Where the user began, which may have been before this search did."""
        return self.start

    @abc.abstractmethod
    def names(self, part: Mask) -> str:
        """Of the first few of these elements."""

    def feasible(self, x: Vector) -> Vector:
        """The nearest point within the bounds that the parameters' dtypes can hold."""
        return np.clip(np.where(self.is_narrow, x.astype(np.float32), x), self.lower, self.upper)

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


class Unknowns(Space):
    """The coordinates of a tree that are free to move: those whose bounds differ.

    They are its elements, except in a leaf that has a shape, such as a simplex.

    Attributes:
        layout: That of the tree, and of the whole vector of coordinates.
        free: Which of that vector those are.
        held: Which are left out of them although their bounds differ.
        is_shaped: Which belong to a shape.
    """

    def __init__(self, caller: str, params: Tree, bounds: Tree) -> None:
        self.caller, self.layout = caller, Layout(params)
        arrays, entries = self.layout.arrays, leaf_bounds(caller, params, bounds)
        self._whole = np.array(self.layout.vector, dtype=np.float64)
        self._lower, self._upper = np.empty((2, len(self._whole)))
        self._is_narrow, self.is_shaped, self.held = np.zeros((3, len(self._whole)), bool)
        self._shapes: dict[int, Shape] = {}
        for leaf, (x, entry) in enumerate(zip(arrays, entries, strict=True)):
            place = self.layout.places[leaf]
            self._is_narrow[place] = x.dtype == np.float32
            if isinstance(entry, str):
                shape = SHAPES[entry](np.array(x, dtype=np.float64), float(np.finfo(x.dtype).eps))
                self._shapes[leaf], self.is_shaped[place] = shape, True
                self._chart(leaf, shape.first)
            else:
                self._lower[place], self._upper[place] = entry.lower.ravel(), entry.upper.ravel()
        self._select()
        if not self.free.any():
            raise located(
                InvalidValueError, f"{caller}: `params` has nothing that is free to move."
            )
        self.epsilon = max(float(np.finfo(x.dtype).eps) for x in arrays)

    def starting_at(self, whole: Vector, held: Mask) -> Self:
        """The same tree from another start, in another chart if that needs one."""
        other = copy.copy(self)
        other._lower, other._upper, other.held = self._lower.copy(), self._upper.copy(), held
        other._whole = np.clip(whole, self._lower, self._upper)
        for leaf, u in self._strained(other._whole):
            other._chart(leaf, u)
        other._select()
        return other

    def has_chart_of(self, other: "Unknowns") -> bool:
        """Whether the same coordinates mean the same in both."""
        return np.array_equal(self._lower, other._lower)

    def is_strained(self, x: Vector) -> bool:
        """Whether a shape needs another chart there."""
        return bool(self._strained(self.whole(x)))

    def unravel(self, whole: Vector | Array) -> Tree:
        """From the vector of all coordinates to the tree."""
        return self.layout.join(self._arrays(whole))

    def elements(self, whole: Vector | Array) -> Array:
        """From that vector to the vector of the tree's elements."""
        return tree.ravel(self._arrays(whole))[0]

    def whole(self, x: Vector) -> Vector:
        """The vector of all coordinates, with `x` for the free ones."""
        whole = self._whole.copy()
        whole[self.free] = x
        return whole

    def names(self, part: Mask) -> str:
        return self.layout.names(np.flatnonzero(self.free)[part])

    def at_bound(self, whole: Vector) -> Mask:
        """The tree's elements that are on a bound or an edge. Equal bounds do not count."""
        found = (self._lower < self._upper) & ((whole == self._lower) | (whole == self._upper))
        for leaf, shape, u in self._shaped(whole):
            found[self.layout.places[leaf]] = shape.on_edge(u).ravel()
        return np.asarray(found)

    def limits(self, place: int) -> tuple[float, float]:
        """The range of an element of the tree."""
        leaf, index = self.layout.locate(place)
        if leaf in self._shapes:
            return self._shapes[leaf].limits(index)
        return float(self._lower[place]), float(self._upper[place])

    def slight_parts(self, whole: Vector) -> Iterator[tuple[Mask, bool]]:
        """Those of `Shape.slight_parts`, as masks of the whole vector."""
        for leaf, shape, u in self._shaped(whole):
            for part, is_rounding in shape.slight_parts(u):
                mask = np.zeros(len(whole), bool)
                mask[self.layout.places[leaf]] = part.ravel()
                yield mask, is_rounding

    def _arrays(self, whole: Vector | Array) -> list[Array]:
        arrays = list(self.layout.split(whole))
        for leaf, shape in self._shapes.items():
            arrays[leaf] = shape.value(arrays[leaf])
        return arrays

    def _shaped(self, whole: Vector) -> Iterator[tuple[int, Shape, Vector]]:
        for leaf, shape in self._shapes.items():
            yield leaf, shape, whole[self.layout.places[leaf]].reshape(shape.first.shape)

    def _strained(self, whole: Vector) -> list[tuple[int, Vector]]:
        free, places = self._lower < self._upper, self.layout.places
        return [
            (leaf, u)
            for leaf, shape, u in self._shaped(whole)
            if shape.is_strained(u, free[places[leaf]].reshape(u.shape))
        ]

    def _chart(self, leaf: int, u: Vector) -> None:
        place, chart = self.layout.places[leaf], self._shapes[leaf].chart(u)
        self._whole[place], self._lower[place], self._upper[place] = (v.ravel() for v in chart)

    def _select(self) -> None:
        self.free = free = (self._lower < self._upper) & ~self.held
        self._whole[self._is_narrow] = self._whole[self._is_narrow].astype(np.float32)
        self.start, self.lower, self.upper = self._whole[free], self._lower[free], self._upper[free]
        self.is_narrow = self._is_narrow[free]
