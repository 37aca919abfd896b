"""Other libraries' arrays as operands.

A type that takes over NumPy's functions, as in NEP 13 and NEP 18, gets its turn: it may have units
or named axes that its numbers alone would lose. One that only offers `__array__` is converted.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from pullback import _core, _labels
from pullback._core import Array
from pullback._errors import InvalidTypeError, located

# These take over NumPy's functions, but cannot hold one of our arrays.
_CONVERTED = ("dask", "pandas", "polars")
_UFUNCS = {
    "add": np.add,
    "and": np.bitwise_and,
    "eq": np.equal,
    "floordiv": np.floor_divide,
    "ge": np.greater_equal,
    "gt": np.greater,
    "le": np.less_equal,
    "lshift": np.left_shift,
    "lt": np.less,
    "matmul": np.matmul,
    "mod": np.remainder,
    "mul": np.multiply,
    "ne": np.not_equal,
    "or": np.bitwise_or,
    "pow": np.power,
    "rshift": np.right_shift,
    "sub": np.subtract,
    "truediv": np.true_divide,
    "xor": np.bitwise_xor,
}
# A quick test for the usual operands, which have no protocol of their own.
COMMON = frozenset({Array, np.ndarray, np.float64, bool, float, int})
_plain_types: set[type] = set(COMMON)


def is_traced(leaf: Any) -> bool:
    """Whether it is one of our arrays, and depends on the argument of a running transformation."""
    return isinstance(leaf, Array) and leaf._is_traced


def takes_over(kind: type, protocol: str) -> bool:
    """Whether we must leave a call of NumPy's to this type's own `protocol`."""
    numpys = getattr(np.ndarray, protocol)
    if kind is Array or getattr(kind, protocol, numpys) is numpys:
        return False
    return not any(base.__module__.partition(".")[0] in _CONVERTED for base in kind.__mro__)


def _refuse_matrix(operands: Iterable[Any]) -> None:
    if any(isinstance(x, np.matrix) for x in operands):
        message = (
            "For an `np.matrix` and what is computed from it, `*` and `**` are matrix products,"
            " which a traced array cannot follow. Call `np.asarray` on it, and write `@`."
        )
        raise located(InvalidTypeError, message)


def are_plain(leaves: Sequence[Any]) -> bool:
    """Whether no argument of a transformation has labels. Raises for one that would lose more."""
    if _plain_types.issuperset(map(type, leaves)) and not _labels.by_address:
        return True
    _refuse_matrix(leaves)
    for leaf in leaves:
        if _labels.is_table(leaf) or _labels.is_of_xarray(leaf):
            continue
        if takes_over(type(leaf), "__array_ufunc__"):
            message = (
                f"An argument is a `{type(leaf).__name__}`, which has arithmetic of its own, such"
                " as for units, and would lose that as it becomes an array. Pass its numbers."
            )
            raise located(InvalidTypeError, message)
        _plain_types.add(type(leaf))
    return not any(map(_labels.labels_of_argument, leaves))


def means_more(operand: Any) -> bool:
    """Whether `apply` must see to an operand."""
    return isinstance(operand, np.matrix) or bool(_labels.axes_of(operand))


def apply(function: Callable[..., Any], operands: tuple[Any, ...], is_product: bool) -> Any:
    """An operator or a ufunc, of operands of which one is a table, has labels or is a matrix."""
    theirs = [x.ndim for x in operands if isinstance(x, np.matrix) or _labels.is_table(x)]
    fits = theirs and (is_product or max(theirs) == max(getattr(x, "ndim", 0) for x in operands))
    if fits and not any(map(is_traced, operands)):  # Then the result can be of their type.
        return function(*map(_labels.untraced, operands))
    _refuse_matrix(operands)
    return _labels.matmul(*operands) if is_product else _labels.elementwise(function, operands)


def operate(name: str, a: Any, b: Any) -> Any:
    """The operator `__name__`, where one operand is ours and the engine does not know a type."""
    if any(takes_over(type(x), "__array_ufunc__") for x in (a, b)):
        return _UFUNCS[name](a, b)
    function = getattr(operator, f"__{name}__")
    if not (means_more(a) or means_more(b)):
        return function(*map(_converted, (a, b)))

    def of_aligned(x: Any, y: Any) -> Any:
        is_ours = isinstance(x, Array) or isinstance(y, Array)
        return function(_converted(x), _converted(y)) if is_ours else function(x, y)

    return apply(of_aligned, (a, b), name == "matmul")


def _converted(x: Any) -> Any:
    """Scalars stay as they are, since `asarray` would fix the dtype of a weak one."""
    return x if type(x) in COMMON else _core.asarray(x)
