"""Tracing once and running compiled, on trees."""

import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from pullback import _core, _tree
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._flat import FlatFunction, is_numeric, named_after, positions, with_replaced
from pullback._typing import Tree

__all__ = ["explain", "jit"]

# A function that is called with ever new shapes or static arguments forgets its traces past this.
_MAX_TRACES = 1024
_NO_SPECS = _core.ShapeSpecs([])


class _Shape:
    """One entry of `shapes`, wrapped so that it is not taken for a tree."""

    def __init__(self, sizes: tuple[Any, ...]) -> None:
        self.sizes = sizes

    def __repr__(self) -> str:
        return repr(self.sizes)


def _parse_shapes(entry: Tree) -> Tree:
    if entry is None:
        return None
    if isinstance(entry, dict):
        return {key: _parse_shapes(part) for key, part in entry.items()}
    if isinstance(entry, tuple) and all(
        size is None or isinstance(size, str | int | np.integer) for size in entry
    ):
        return _Shape(entry)
    if isinstance(entry, list | tuple):
        return [_parse_shapes(part) for part in entry]
    message = f"jit: `shapes` holds {entry!r} where a shape should be, such as (None, 3) or ('n',)."
    raise located(InvalidValueError, message)


class _Traces:
    """All that one function remembers, which it forgets at once.

    Attributes:
        specs: What `shapes` says of each leaf, by the structure of the arguments.
        plain: The engine's index of the calls with positional arguments in tuples, lists and dicts
            alone, which it runs without taking trees apart in Python.
    """

    def __init__(self) -> None:
        self.by_key: dict[Hashable, tuple[_core.Executable, FlatFunction]] = {}
        self.specs: dict[_tree.Structure, _core.ShapeSpecs] = {}
        self.plain = _core.KnownCalls()


class Jitted:
    """What `jit` returns."""

    def __init__(
        self,
        f: Callable[..., Tree],
        shapes: Sequence[Tree] | None,
        static_argnums: int | Sequence[int],
    ) -> None:
        if not (shapes is None or isinstance(shapes, list | tuple)):
            raise located(InvalidValueError, "jit: `shapes` must list an entry for each argument.")
        self._settings = (f, shapes, static_argnums)
        self._f = f
        self._shapes = None if shapes is None else [_parse_shapes(entry) for entry in shapes]
        self._static = tuple(static_argnums if np.iterable(static_argnums) else [static_argnums])
        self._traces = _Traces()
        named_after(f, self, "jit")

    def __call__(self, *args: Any, **kwargs: Any) -> Tree:
        if not (kwargs or self._static):
            result = self._traces.plain.call(args)
            if result is not NotImplemented:
                return result
        executable, flat, arrays = self._traced(args, kwargs)
        return flat.rebuild(executable(arrays))

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Tree]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return jit, self._settings

    def _traced(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[_core.Executable, FlatFunction, list[_core.Array]]:
        places: Sequence[int] = ()
        statics: tuple[Any, ...] = ()
        if self._static:
            places = positions(self._static, len(args), "jit: `static_argnums`")
            statics = tuple((type(args[place]), args[place]) for place in places)
            args = tuple(with_replaced(args, places, [None] * len(places)))
        leaves, structure = _tree.flatten((args, kwargs))
        specs = _NO_SPECS if self._shapes is None else self._specs_for(structure)
        try:
            arrays, signature = _core.arrays_and_signature(leaves, specs)
            key = (structure, signature, statics)
            trace = self._traces.by_key.get(key)
        except TypeError:
            _explain_refusal(leaves, structure, statics)
            raise
        if trace is None:
            f, values = self._f, [value for _, value in statics]
            flat = FlatFunction(
                lambda call: f(*with_replaced(call[0], places, values), **call[1]), structure
            )
            trace = _core.Executable(flat, arrays, specs), flat
            if trace[0].is_reusable:
                plain_args = None if kwargs or statics else structure.unflatten(arrays)[0]
                self._remember(key, trace, specs, plain_args)
        return *trace, arrays

    def _remember(
        self,
        key: Hashable,
        trace: tuple[_core.Executable, FlatFunction],
        specs: _core.ShapeSpecs,
        plain_args: Tree,
    ) -> None:
        if len(self._traces.by_key) >= _MAX_TRACES:
            self._traces = _Traces()
        self._traces.by_key[key] = executable, flat = trace
        if plain_args is not None:
            rebuild = None if flat.returns_one_array() else flat.rebuild
            self._traces.plain.add(plain_args, specs, executable, rebuild)

    def _specs_for(self, structure: _tree.Structure) -> _core.ShapeSpecs:
        specs = self._traces.specs.get(structure)
        if specs is None:
            entries = _tree.spread((self._shapes, None), structure, "jit: `shapes`")
            specs = _core.ShapeSpecs([entry and entry.sizes for entry in entries])
            self._traces.specs[structure] = specs
        return specs


def _explain_refusal(
    leaves: list[Any], structure: _tree.Structure, statics: tuple[Any, ...]
) -> None:
    """Names the argument, if one is neither numbers nor a static value that can be a key."""
    for leaf, path in zip(leaves, structure.paths(), strict=True):
        if not is_numeric(leaf):
            message = f"jit: argument {path[1]!r} holds {leaf!r:.60}, which is not an array."
            raise located(InvalidTypeError, f"{message} List it in `static_argnums`.") from None
    try:
        hash(statics)
    except TypeError as error:
        message = f"jit: a static argument must be hashable ({error})."
        raise located(InvalidTypeError, message) from None


def jit(
    f: Callable[..., Tree],
    shapes: Sequence[Tree] | None = None,
    static_argnums: int | Sequence[int] = (),
) -> Callable[..., Tree]:
    """`f`, traced at its first call and then run as compiled code.

    Args:
        f: A function of trees. What it captures is read once, when it is traced.
        shapes: An entry for each positional argument: None (as passed), or a tuple of integers,
            None (any size) and names (any size, the same wherever the name appears), or for a tree
            a dict or list of those. One trace then serves every size. Without it, a new shape
            traces again and reuses the machine code.
        static_argnums: The positions of arguments that `f` gets as they are. They must be
            hashable, and a new value traces again.

    Raises:
        ShapeError: An argument does not fit `shapes`.
        TraceError: `f` needs the numbers of a traced value, as a Python `if` does.
    """
    return Jitted(f, shapes, static_argnums)


def explain(f: Callable[..., Tree], *args: Any, **kwargs: Any) -> str:
    """The program that `jit` runs for `f` on these arguments, a step to a line.

    It shows the fused kernels, which gradients are sparse or dense, and the user's line of each
    operation. The text is for reading, and its form may change.

    `f` is traced on `args` and `kwargs` as by `jit`, and raises what that would.
    """
    jitted = f if isinstance(f, Jitted) else Jitted(f, None, ())
    return jitted._traced(args, kwargs)[0].describe()
