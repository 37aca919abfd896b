"""Functions with derivative rules of their own, on trees."""

import contextlib
import inspect
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, TraceError, located
from pullback._flat import (
    Split,
    is_numeric,
    is_pair,
    name_of,
    named_after,
    positions,
    require_function,
)
from pullback._typing import Tree

__all__ = ["custom_jvp", "custom_vjp"]


def _is_traceable(leaf: object) -> bool:
    """Python's integers and bools stay what they are, for `range` and `if`."""
    return is_numeric(leaf) and not isinstance(leaf, int | np.integer | np.bool_)


def _entries_like(structure: _tree.Structure, tree: Tree, what: str) -> list[Any]:
    """What `tree` has at each leaf of `structure`. None may stand for a whole branch."""
    if tree is None:
        return [None] * structure.num_leaves
    if structure.is_leaf():
        if not is_numeric(tree):
            message = f"{what} must have the structure of one array, but got {tree!r:.60}."
            raise located(InvalidValueError, message)
        return [tree]
    entries = _tree.flatten_like(structure.one_level() or structure, tree, what)
    pairs = zip(structure.children(), entries, strict=True)
    return [
        leaf
        for child, entry in pairs
        for leaf in (_entries_like(child, entry, what) if child.num_leaves else ())
    ]


class _Call:
    """One call of a custom function. Its rules may run long after it has returned."""

    def __init__(self, owner: "_Custom", args: tuple[Any, ...]) -> None:
        self.name = name_of(owner)
        self.fixed = sorted(positions(owner.nondiff_argnums, len(args), "`nondiff_argnums`"))
        self.free = [i for i in range(len(args)) if i not in self.fixed]
        self.args, self.arrays = Split.of(args, _is_traceable)
        self.result: Split | None = None

    def results(self, result: Tree, source: str) -> list[Any]:
        """The arrays of a result. The first result sets the structure for the others."""
        if self.result is None:
            self.result, arrays = Split.of(result, is_numeric)
            return arrays
        what = f"The result of {source} of `{self.name}`"
        return self.result.select(_tree.flatten_like(self.result.structure, result, what))

    def pair(self, returned: Any, source: str, expected: str) -> tuple[Tree, Tree]:
        if not is_pair(returned):
            message = f"The {source} of `{self.name}` must return a pair {expected}, but returned"
            raise located(InvalidTypeError, f"{message} {returned!r:.60}.")
        return returned[0], returned[1]

    @contextlib.contextmanager
    def running(self, source: str) -> Iterator[None]:
        """Names the function in a TraceError, whose line is in code that the user never called."""
        try:
            yield
        except TraceError as error:
            remedy = " A rule cannot capture a traced value: pass it as an argument."
            error.args = (f"In the {source} of `{self.name}`: {error}",)
            if "has leaked" in str(error) and remedy not in str(error):
                error.args = (f"{error}{remedy}",)
            raise


class _Custom:
    def __init__(self, f: Callable[..., Tree], nondiff_argnums: Sequence[int] = ()) -> None:
        named_after(f, self, type(self).__name__)
        self.nondiff_argnums = nondiff_argnums
        self._f = f
        self._rules: tuple[Callable[..., Any], ...] = ()

    def __call__(self, *args: Any, **kwargs: Any) -> Tree:
        call = _Call(self, self._positional(args, kwargs))
        arrays, call.arrays = call.arrays, []

        def function(primals: list[Array]) -> list[Any]:
            return call.results(self._f(*call.args.join(primals)), "the body")

        outputs = self._apply(call, function, arrays)
        assert call.result is not None
        return call.result.join(outputs)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Tree]:
        return self if instance is None else types.MethodType(self, instance)

    def _apply(self, call: _Call, function: Callable[..., Any], arrays: list[Any]) -> list[Array]:
        raise NotImplementedError

    def _positional(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """The rules get every argument by position, defaults included."""
        if not kwargs and not getattr(self._f, "__defaults__", None):
            return args
        bound = inspect.signature(self._f).bind(*args, **kwargs)
        bound.apply_defaults()
        if any(key in kwargs for key in bound.kwargs):
            message = f"`{name_of(self)}` has a custom rule, so it takes no keyword-only argument."
            raise located(InvalidTypeError, message)
        return bound.args

    def _defined_rules(self, method: str) -> tuple[Callable[..., Any], ...]:
        if not self._rules:
            message = f"`{name_of(self)}` has no rule to differentiate it by. Call its `{method}`."
            raise located(TraceError, message)
        return self._rules

    def _define(self, method: str, *rules: Callable[..., Any]) -> None:
        for rule in rules:
            require_function(rule, method)
        self._rules = rules


class custom_jvp(_Custom):
    """Decorates a function whose derivative is given by `defjvp`, and not by its body.

    Args:
        f: A function of trees. Leaves that are not arrays or floats reach it as they are.
        nondiff_argnums: Positions of arguments that have no derivative. The rule gets them first.

    Raises:
        TraceError: `f` captures a value that is being differentiated, or the rule is not linear.
        ValueError: The rule returns the wrong structure or shape.
    """

    def defjvp(self, rule: Callable[..., tuple[Tree, Tree]]) -> Callable[..., tuple[Tree, Tree]]:
        """Sets `rule(primals, tangents) -> (y, y_dot)` and returns it, so it can be a decorator.

        Both arguments are tuples like the function's. `y_dot` must be linear in the tangents, since
        reverse mode transposes it. None in it is zero.
        """
        self._define("defjvp", rule)
        return rule

    def _apply(self, call: _Call, function: Callable[..., Any], arrays: list[Any]) -> list[Array]:
        def flat_rule(primals: list[Array], tangents: list[Array]) -> list[Any]:
            (rule,) = self._defined_rules("defjvp")
            args = call.args.join(primals)
            slopes = call.args.join(tangents, lambda leaf: 0.0 if is_numeric(leaf) else None)
            with call.running("JVP rule"):
                returned = rule(
                    *(args[i] for i in call.fixed),
                    tuple(args[i] for i in call.free),
                    tuple(slopes[i] for i in call.free),
                )
            _, y_dot = call.pair(returned, "JVP rule", "(y, y_dot)")
            assert call.result is not None
            what = f"The tangent from the JVP rule of `{call.name}`"
            return call.result.select(_entries_like(call.result.structure, y_dot, what))

        return _core.call_with_jvp(call.name, function, flat_rule, arrays)


class custom_vjp(_Custom):
    """Decorates a function whose derivative is given by `defvjp`, and not by its body.

    Args:
        f: A function of trees. Leaves that are not arrays or floats reach it as they are.
        nondiff_argnums: Positions of arguments that have no derivative. The backward rule gets them
            first, and returns nothing for them.

    Raises:
        TraceError: `f` captures a value that is being differentiated; or, in forward mode, the
            backward rule is not linear or runs a `callback`.
        ValueError: A rule returns the wrong structure or shape.
    """

    def defvjp(
        self, forward: Callable[..., tuple[Tree, Tree]], backward: Callable[..., Sequence[Tree]]
    ) -> None:
        """Sets `forward(*args) -> (y, residuals)` and `backward(residuals, y_bar)`.

        `backward` returns a tuple with a cotangent for each argument. None in it is zero.
        """
        self._define("defvjp", forward, backward)

    def _apply(self, call: _Call, function: Callable[..., Any], arrays: list[Any]) -> list[Array]:
        def flat_forward(primals: list[Array]) -> tuple[list[Any], list[Any], Callable[..., Any]]:
            forward, backward = self._defined_rules("defvjp")
            args = call.args.join(primals)
            with call.running("forward rule"):
                y, residuals = call.pair(forward(*args), "forward rule", "(y, residuals)")
            saved, kept = Split.of((*(args[i] for i in call.fixed), residuals), _is_traceable)

            def flat_backward(residuals: list[Array], cotangents: list[Array]) -> list[Any]:
                assert call.result is not None
                y_bar = call.result.join(cotangents, lambda _: None)
                with call.running("backward rule"):
                    return _cotangents(call, backward(*saved.join(residuals), y_bar))

            return call.results(y, "the forward rule"), kept, flat_backward

        return _core.call_with_vjp(call.name, function, flat_forward, arrays)


def _cotangents(call: _Call, returned: Any) -> list[Any]:
    """An entry for each array among the arguments, from what a backward rule has returned."""
    if not (isinstance(returned, tuple | list) and len(returned) == len(call.free)):
        message = (
            f"The backward rule of `{call.name}` must return a tuple of {len(call.free)}, with"
        )
        message += f" a cotangent or None for each argument, but returned {returned!r:.60}."
        raise located(InvalidValueError, message)
    given = dict(zip(call.free, returned, strict=True))
    what = f"A cotangent from the backward rule of `{call.name}`"
    whole = tuple(given.get(i) for i in range(call.args.structure.num_children))
    return call.args.select(_entries_like(call.args.structure, whole, what))
