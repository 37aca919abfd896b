"""What `bounds` says of each leaf of the parameters: a box, or the name of a shape."""

import dataclasses
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located
from pullback._typing import Tree

_Numbers: TypeAlias = NDArray[np.float64]

# How many of a leaf's last axes hold each shape, and what it asks of them.
_SHAPES = {
    "simplex": (1, "weights that are not negative and sum to 1"),
    "ordered": (1, "a sequence that never falls"),
    "covariance": (2, "a symmetric matrix with no negative eigenvalue"),
    "correlation_cholesky": (
        2,
        "a lower triangle whose rows have length 1 and whose diagonal is not negative",
    ),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Box:
    """Limits of the leaf's shape, infinite where there are none.

    Those of a complex leaf have a further last axis, for its real and its imaginary part.
    """

    lower: _Numbers
    upper: _Numbers


def as_real(x: Array) -> Array:
    """`x`, with its real and imaginary parts along a new last axis if it is complex."""
    return _core.stack([_core.real(x), _core.imag(x)], axis=-1) if x.dtype.kind == "c" else x


def as_inexact(leaf: Any) -> Array:
    """A leaf of the parameters as an array. Integers become float64."""
    x = _core.asarray(leaf)
    return x if x.dtype.kind in "fc" else _core.astype(x, np.float64)


def leaf_bounds(caller: str, params: Tree, bounds: Tree) -> list[Box | str]:
    """An entry for each leaf of `params`, in order. It raises unless `params` is within them.

    A start on the edge of a box or a shape, such as a weight of 0, is within it.
    """
    leaves, structure = _tree.flatten(params)
    entries, names = _by_leaf(caller, bounds, structure), _tree.leaf_names(structure, "params")
    return [
        _shape(f"{caller}: {name}", as_inexact(leaf), entry)
        if isinstance(entry, str)
        else _box(f"{caller}: {name}", as_inexact(leaf), *entry)
        for leaf, entry, name in zip(leaves, entries, names, strict=True)
    ]


def _by_leaf(caller: str, bounds: Tree, structure: _tree.Structure) -> list[Any]:
    """A name, or a lower and an upper side, for each leaf."""
    what = f"{caller}: `bounds`"
    if isinstance(bounds, str) and bounds not in _SHAPES:
        message = f"{what} must be a pair (lower, upper), or one of {', '.join(map(repr, _SHAPES))}"
        raise located(InvalidValueError, f"{message}, but holds {bounds!r:.60}.")
    if bounds is None or isinstance(bounds, str):
        return [bounds or (None, None)] * structure.num_leaves
    if isinstance(bounds, dict) or dataclasses.is_dataclass(bounds) or _names_a_shape(bounds):
        pairs = zip(_parts(bounds, structure, what), structure.children(), strict=True)
        return [entry for part, child in pairs for entry in _by_leaf(caller, part, child)]
    if _lists_pairs(bounds, structure):
        bounds = [pair[0] for pair in bounds], [pair[1] for pair in bounds]
    if not isinstance(bounds, list | tuple) or len(bounds) != 2:
        message = f"{what} must be a pair (lower, upper), or a dict of such pairs,"
        raise located(InvalidValueError, f"{message} but holds {bounds!r:.60}.")
    return list(zip(*(_side_by_leaf(side, structure, what) for side in bounds), strict=True))


def _names_a_shape(bounds: Tree) -> bool:
    return any(isinstance(x, str) and x in _SHAPES for x in _tree.flatten(bounds)[0])


def _lists_pairs(bounds: Tree, structure: _tree.Structure) -> bool:
    """Whether it is SciPy's list of a pair for each entry, and not a list of two trees."""
    return (
        isinstance(bounds, list)
        and all(isinstance(pair, tuple) and len(pair) == 2 for pair in bounds)
        and not (issubclass(structure.type or object, tuple) and len(bounds) == 2)
    )


def _parts(bound: Tree, structure: _tree.Structure, what: str) -> list[Any]:
    """What a container has for each child. A dict may leave keys out."""
    if structure.is_leaf():
        message = (
            f"{what} holds {bound!r:.80} for one array, which takes either a pair (lower, upper) or"
            " the name of a shape."
        )
        if _names_a_shape(bound) and not isinstance(bound, dict):
            message += " For further limits on a shape, give `minimize` constraints."
        raise located(InvalidValueError, message)
    names = structure.entries()
    if dataclasses.is_dataclass(bound) and type(bound) is structure.type:
        return [getattr(bound, name) for name in names]
    if isinstance(bound, dict) and set(bound) <= set(names):
        return [bound.get(name) for name in names]
    if isinstance(bound, list | tuple) and len(bound) == len(names) and structure.type is not dict:
        return list(bound)
    message = f"{what} holds {bound!r:.80}, which does not match {_tree.sketch(structure)}."
    raise located(InvalidValueError, message)


def _side_by_leaf(side: Tree, structure: _tree.Structure, what: str) -> list[Any]:
    """What one side of a pair has at or above each leaf. A list may be an array."""
    if structure.is_leaf() and not isinstance(side, dict):
        return [side]
    if not (isinstance(side, dict | list | tuple) or dataclasses.is_dataclass(side)):
        return [side] * structure.num_leaves
    pairs = zip(_parts(side, structure, what), structure.children(), strict=True)
    return [entry for part, child in pairs for entry in _side_by_leaf(part, child, what)]


def _box(what: str, x: Array, lower: Any, upper: Any) -> Box:
    box = Box(_side(what, x, lower, -np.inf), _side(what, x, upper, np.inf))
    start = np.asarray(as_real(x), dtype=np.float64)
    inside = np.isfinite(start) & (box.lower <= start) & (start <= box.upper)
    if not inside.all():
        value, low, high = (each.flat[np.argmin(inside)] for each in (start, box.lower, box.upper))
        message = f"{what} starts at {value:g}, but must be finite and within [{low:g}, {high:g}]."
        raise located(InvalidValueError, message)
    return box


def _side(what: str, x: Array, side: Any, absent: float) -> _Numbers:
    """As the dtype of `x` holds it."""
    given = np.asarray(side, dtype=object)
    filled = np.where(np.equal(given, np.array(None)), absent, given)
    numbers = np.asarray(_core.asarray(filled.tolist()))
    try:
        numbers = np.broadcast_to(numbers, x.shape)
    except ValueError:
        message = f"{what} has shape {x.shape}, but its bound has {numbers.shape}."
        raise located(ShapeError, message) from None
    if "c" in (x.dtype.kind, numbers.dtype.kind):
        numbers = _side_of_parts(what, x, np.broadcast_to(filled, x.shape))
    return numbers.astype(np.finfo(x.dtype).dtype).astype(np.float64)


def _side_of_parts(what: str, x: Array, side: NDArray[Any]) -> _Numbers:
    """A complex bound has one for each part, and an infinite real one serves both."""
    if x.dtype.kind != "c" or any(np.isrealobj(z) and np.isfinite(z) for z in side.flat):
        message = (
            f"{what} and its bound must both be real or both be complex. A complex bound, such as"
            " complex(0, -inf), limits each part by its own."
        )
        raise located(InvalidTypeError, message)
    parts = [(z, z) if np.isrealobj(z) else (z.real, z.imag) for z in side.flat]
    return np.reshape(parts, (*x.shape, 2))


def _shape(what: str, x: Array, name: str) -> str:
    axes, meaning = _SHAPES[name]
    if x.dtype.kind == "c":
        raise located(InvalidTypeError, f"{what} is complex, but {name!r} is for real numbers.")
    if x.ndim < axes or x.shape[-1] == 0 or x.shape[-1] != x.shape[-axes]:
        needed = "a last axis that is not empty" if axes == 1 else "two last axes of one length"
        raise located(ShapeError, f"{what} has shape {x.shape}, but {name!r} needs {needed}.")
    start = np.asarray(x, dtype=np.float64)
    with np.errstate(all="ignore"):
        holds = np.isfinite(start).all(axis=tuple(range(-axes, 0)))
        if holds.all():
            holds = _has_shape(start, name, float(np.finfo(x.dtype).eps) ** 0.5)
    if not holds.all():
        index = np.unravel_index(np.argmin(holds), holds.shape)
        place = f"[{', '.join(map(str, index))}]" if index else ""
        message = f"{what}{place} starts at {start[index].tolist()!r:.120}, but {name!r} means"
        raise located(InvalidValueError, f"{message} {meaning}, in finite numbers.")
    return name


def _has_shape(x: _Numbers, name: str, rounding: float) -> Any:
    """For each member of the batch."""
    if name == "simplex":
        return (x >= 0).all(axis=-1) & (np.abs(x.sum(axis=-1) - 1) <= rounding)
    if name == "ordered":
        return (x[..., 1:] >= x[..., :-1]).all(axis=-1)
    diagonal = np.diagonal(x, axis1=-2, axis2=-1)
    if name == "correlation_cholesky":
        is_unit = np.abs(np.hypot.reduce(x, axis=-1) - 1) <= rounding
        return (is_unit & (diagonal >= 0) & (np.abs(np.triu(x, 1)) <= rounding).all(-1)).all(-1)
    # As correlations, which have no units. Beyond 1 their size does not matter.
    deviations = np.sqrt(np.abs(diagonal))
    scaled = np.where(x == 0, 0.0, x / deviations[..., None] / deviations[..., None, :]).clip(-2, 2)
    is_symmetric = (np.abs(scaled - np.swapaxes(scaled, -1, -2)) <= rounding).all(axis=(-2, -1))
    return is_symmetric & (np.linalg.eigvalsh(scaled)[..., 0] >= -rounding)
