"""A tree of parameters and its bounds, as the vectors that SciPy's drivers move."""

import dataclasses
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _core, _tree, tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located
from pullback._typing import Tree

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


def as_real(x: Array) -> Array:
    """`x`, with its real and imaginary parts along a new last axis if it is complex."""
    return _core.stack([_core.real(x), _core.imag(x)], axis=-1) if x.dtype.kind == "c" else x


def _bound_by_leaf(bound: Tree, structure: _tree.Structure, what: str) -> list[Any]:
    """What `bound` has at or above each leaf. A dict may leave keys out; a list may be an array."""
    children, names = structure.children(), structure.entries()
    if structure.is_leaf() and not isinstance(bound, dict):
        return [bound]
    if dataclasses.is_dataclass(bound) and type(bound) is structure.type:
        parts = [getattr(bound, name) for name in names]
    elif isinstance(bound, dict) and set(bound) <= set(names):
        parts = [bound.get(name) for name in names]
    elif (
        isinstance(bound, list | tuple) and len(bound) == len(names) and structure.type is not dict
    ):
        parts = list(bound)
    elif isinstance(bound, dict | list | tuple):
        message = f"{what} holds {bound!r:.80}, which does not match {_tree.sketch(structure)}."
        raise located(InvalidValueError, message)
    else:
        parts = [bound] * len(children)
    pairs = zip(parts, children, strict=True)
    return [entry for part, child in pairs for entry in _bound_by_leaf(part, child, what)]


def _lists_pairs(bounds: Tree, params: Tree) -> bool:
    """Whether it is SciPy's list of a pair for each entry, and not a list of two trees."""
    return (
        isinstance(bounds, list)
        and all(isinstance(pair, tuple) and len(pair) == 2 for pair in bounds)
        and not (isinstance(params, tuple) and len(bounds) == 2)
    )


def _sides(caller: str, bounds: Tree, params: Tree) -> tuple[Tree, Tree]:
    if bounds is None:
        return None, None
    if isinstance(bounds, dict):
        parts = params if isinstance(params, dict) else {}
        pairs = {name: _sides(caller, pair, parts.get(name)) for name, pair in bounds.items()}
        lower, upper = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
        return lower, upper
    if _lists_pairs(bounds, params):
        return [pair[0] for pair in bounds], [pair[1] for pair in bounds]
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        message = f"{caller}: `bounds` must be a pair (lower, upper), or a dict of such pairs,"
        raise located(InvalidValueError, f"{message} but holds {bounds!r:.60}.")
    return bounds[0], bounds[1]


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
        arrays = [_core.asarray(leaf) for leaf in leaves]
        self._is_complex = [x.dtype.kind == "c" for x in arrays]
        self._arrays = [
            as_real(x) if x.dtype.kind in "fc" else _core.astype(x, np.float64) for x in arrays
        ]
        whole, self._split = tree.ravel(self._arrays)
        self._whole = np.array(whole, dtype=np.float64)
        self.caller = caller

        given_lower, given_upper = _sides(caller, bounds, params)
        lower, upper = (
            self._ravel_bound(given_lower, -np.inf),
            self._ravel_bound(given_upper, np.inf),
        )
        self._check_start(lower, upper)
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

    def _ravel_bound(self, bound: Tree, absent: float) -> Vector:
        entries = _bound_by_leaf(bound, self._structure, f"{self.caller}: `bounds`")
        names = _tree.leaf_names(self._structure, "params")
        parts = [np.empty(0)]
        for entry, x, name, is_complex in zip(
            entries, self._arrays, names, self._is_complex, strict=True
        ):
            given = np.asarray(entry, dtype=object)
            filled = np.where(np.equal(given, np.array(None)), absent, given)
            numbers = np.asarray(_core.asarray(filled.tolist()))
            shape = x.shape[:-1] if is_complex else x.shape
            try:
                numbers = np.broadcast_to(numbers, shape)
            except ValueError:
                message = f"{self.caller}: {name} has shape {shape}, but its bound has"
                raise located(ShapeError, f"{message} {numbers.shape}.") from None
            if is_complex or numbers.dtype.kind == "c":
                numbers = self._bounds_of_parts(np.broadcast_to(filled, shape), is_complex, name)
            parts.append(numbers.astype(x.dtype).ravel())
        return np.concatenate(parts)

    def _bounds_of_parts(self, bounds: NDArray[Any], is_complex: bool, name: str) -> Vector:
        """A complex bound has one for each part, and an infinite real one serves both."""
        if not is_complex or any(np.isrealobj(x) and np.isfinite(x) for x in bounds.flat):
            message = (
                f"{self.caller}: {name} and its bound must both be real or both be complex. A"
                " complex bound, such as complex(0, -inf), limits each part by its own."
            )
            raise located(InvalidTypeError, message)
        return np.array([(x, x) if np.isrealobj(x) else (x.real, x.imag) for x in bounds.flat])

    def _check_start(self, lower: Vector, upper: Vector) -> None:
        inside = np.isfinite(self._whole) & (lower <= self._whole) & (self._whole <= upper)
        if not inside.all():
            i = int(np.argmin(inside))
            leaf = np.searchsorted(np.cumsum([x.size for x in self._arrays]), i, side="right")
            name = _tree.leaf_names(self._structure, "params")[leaf]
            message = f"{self.caller}: {name} starts at {self._whole[i]:g}, but must be finite and"
            raise located(InvalidValueError, f"{message} within [{lower[i]:g}, {upper[i]:g}].")
