"""The checks of SciPy's arguments that several solves share."""

from typing import Any

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, located
from pullback._options import flag
from pullback._typing import ArrayLike


def finite(caller: str, check_finite: bool, **named: ArrayLike) -> list[Array]:
    """The arguments as arrays. With `check_finite`, NaN or an infinity raises ValueError."""
    arrays = [_core.asarray(x) for x in named.values()]
    if flag(caller, "check_finite", check_finite):
        for name, x in zip(named, arrays, strict=True):
            _core.linalg_require_finite(x, f"{caller}: `{name}` must not contain infs or NaNs.")
    return arrays


def pair(caller: str, name: str, given: Any, example: str) -> tuple[Any, Any]:
    """The two items of a tuple, a list or a vector."""
    is_sequence = isinstance(given, tuple | list) or getattr(given, "shape", ()) == (2,)
    if not is_sequence or len(given) != 2:
        raise located(InvalidTypeError, f"{caller}: `{name}` must be a pair, as in {example}.")
    return given[0], given[1]
