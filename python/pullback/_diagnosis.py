"""Finding wrong derivatives and NaNs."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import GradientError, InvalidTypeError, TraceError, located
from pullback._flat import Split, is_numeric, require_function
from pullback._options import to_number
from pullback._typing import Tree

__all__ = ["check_grads", "debug_nans"]


def _has_derivative(leaf: object) -> bool:
    return is_numeric(leaf) and _core.asarray(leaf).dtype.kind in "fc"


def _leaf_names(f: Callable[..., Tree], args: Sequence[Tree]) -> list[str]:
    try:
        parameters = inspect.signature(f).parameters.values()
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    except ValueError:  # Compiled functions have no signature.
        names = []
    names += [f"args[{i}]" for i in range(len(names), len(args))]
    return [
        leaf
        for arg, name in zip(args, names, strict=False)
        for leaf in _tree.leaf_names(_tree.flatten(arg)[1], name)
    ]


def _has_forward_mode(flat: Callable[[list[Array]], list[Any]], arrays: list[Any]) -> bool:
    try:
        _core.jvp(flat, arrays, arrays)
    except TraceError as error:
        if "backward rule" not in str(error):
            raise
        return False
    return True


def check_grads(
    f: Callable[..., Tree],
    args: Sequence[Tree],
    order: int = 2,
    *,
    rtol: float | None = None,
    atol: float | None = None,
) -> None:
    """Tests the derivatives of `f` at `args` against finite differences, in both modes.

    Forward mode is left out if `f` has a `custom_vjp` whose backward rule cannot be transposed.

    Args:
        f: A smooth function of trees. Leaves that are not floats are held fixed or ignored.
        args: A tuple or list of its arguments.
        order: The highest order to test.
        rtol: The relative tolerance, on top of the differences' own error. The default is 1e-4 in
            float64 and 2e-3 in float32.
        atol: An absolute tolerance, in the derivative's units. By default there is none.

    Raises:
        GradientError: They disagree. This AssertionError names the worst argument and element.
    """
    require_function(f, "check_grads")
    if not isinstance(args, tuple | list):
        message = f"check_grads: `args` must be a tuple of the arguments, but is {args!r:.60}."
        raise located(InvalidTypeError, message)
    rtol = None if rtol is None else to_number("check_grads", "rtol", rtol)
    atol = None if atol is None else to_number("check_grads", "atol", atol)
    split, arrays = Split.of(tuple(args), _has_derivative)

    def flat(values: list[Array]) -> list[Any]:
        return Split.of(f(*split.join(values)), is_numeric)[1]

    names, forward = split.select(_leaf_names(f, args)), _has_forward_mode(flat, arrays)
    if message := _core.gradient_mismatch(flat, arrays, names, order, forward, rtol, atol):
        raise located(GradientError, message)


@contextlib.contextmanager
def debug_nans() -> Iterator[None]:
    """Within it, a NaN in a result raises NaNError, naming the operation that made it and its line.

    Inside a transformation or a loop, a NaN that is discarded, as by `where`, is not reported.
    Programs run an operation at a time, and so more slowly. It applies to this thread alone.
    """
    scope = _core.NanScope()
    scope.begin()
    try:
        yield
    finally:
        scope.end()
