"""Tracing once and running compiled, on trees."""

import functools
import itertools
import types
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pullback import _captures, _core, _foreign, _tree
from pullback._convert import SPARSE_REMEDY, is_scipy_sparse
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._fingerprint import fingerprint, fingerprints
from pullback._flat import FlatFunction, is_numeric, named_after, with_replaced
from pullback._statics import Statics
from pullback._transformed import recipe
from pullback._typing import Tree

__all__ = ["explain", "jit"]

_NO_SPECS = _core.ShapeSpecs([])
_FORM_NUMBERS = itertools.count()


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


class _Trace(NamedTuple):
    executable: _core.Executable
    flat: FlatFunction
    held: _core.HeldFunctions
    rebuild: Callable[[list[_core.Array]], Tree] | None  # None if the result is one array.


class _Form:
    """What follows from the structure of the arguments alone.

    Attributes:
        number: Its own, by which the engine finds its traces.
        specs: What `shapes` says of each leaf.
        classes: Those of its nodes, whose methods the function may call.
        has_inexact_keys: Whether a structure that equals this one may have keys of other types.
    """

    def __init__(self, structure: _tree.Structure, shapes: Tree) -> None:
        self.number = next(_FORM_NUMBERS)
        self.specs = _NO_SPECS
        if shapes is not None:
            entries = _tree.spread((shapes, None), structure, "jit: `shapes`")
            self.specs = _core.ShapeSpecs([entry and entry.sizes for entry in entries])
        self.classes = _tree.classes_of(structure)
        self.has_inexact_keys = bool(_tree.inexact_keys(structure))


class Jitted(_captures.Wrapper):
    """What `jit` returns."""

    def __init__(
        self,
        f: Callable[..., Tree],
        shapes: Sequence[Tree] | None,
        static_argnums: int | Sequence[int],
        static_argnames: str | Iterable[str] = (),
        is_watched: bool = True,
    ) -> None:
        if not (shapes is None or isinstance(shapes, list | tuple)):
            raise located(InvalidValueError, "jit: `shapes` must list an entry for each argument.")
        self._settings = (f, shapes, static_argnums, static_argnames)
        self._f = f
        self._shapes = None if shapes is None else [_parse_shapes(entry) for entry in shapes]
        static = Statics(f, static_argnums, static_argnames)
        self._static = static if static.are_any else None
        self._is_watched = is_watched
        self._forget()
        named_after(f, self, "jit")

    def __call__(self, *args: Any, **kwargs: Any) -> Tree:
        if not (kwargs or self._static):
            result = self._plain.call(args)
            if result is not NotImplemented:
                return result
        executable, arrays, trace = self._traced(args, kwargs)
        trace.held.note_call()
        results = executable(arrays)
        return results[0] if trace.rebuild is None else trace.rebuild(results)

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Tree]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return recipe(self, jit, self._settings)

    def _forget(self) -> None:
        self._forms: dict[_tree.Structure, _Form] = {}
        self._by_context: dict[Hashable, _core.Traces] = {}
        self._plain = _core.Traces()  # Those of calls that have no context.
        self._count = 0

    def _traced(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[_core.Executable, list[_core.Array], _Trace]:
        places: Sequence[int] = ()
        statics: tuple[Any, ...] = ()
        named: dict[str, Any] = {}
        if self._static:
            places = self._static.places(len(args))
            statics = tuple([args[place] for place in places])
            if kwargs:
                named = self._static.keywords(kwargs)
                statics, kwargs = (*statics, *named.values()), kwargs | dict.fromkeys(named)
            args = tuple(with_replaced(args, places, [None] * len(places)))
        leaves, structure, settings = _tree.flatten_with_settings((args, kwargs))
        form = self._forms.get(structure)
        if form is None:
            form = self._forms[structure] = _Form(structure, self._shapes)
        try:
            arrays, signature = _core.arrays_and_signature(leaves, form.specs)
            hash(statics)
        except TypeError:
            _explain_refusal(leaves, structure, statics)
            raise
        # All that reaches `f` as it is, and the objects in that which may change unseen by a key.
        context: Hashable = None
        objects = [*form.classes]
        if statics or objects or form.has_inexact_keys:
            context = (
                form if objects else None,
                statics and fingerprints(statics, objects),
                form.has_inexact_keys and fingerprint(_tree.inexact_keys(structure), objects),
                *[each.exact_key or each.key(objects) for each in settings],
            )
        traces = self._by_context.get(context)
        if traces is None or not traces.hold():
            traces = _core.Traces()
        trace: _Trace | None = traces.find(form.number, signature)
        if trace is not None:
            if not _foreign.are_plain(leaves):
                trace.flat.check(leaves)
            return trace.executable, arrays, trace
        f, held = self._f, _core.HeldFunctions()
        flat = FlatFunction(
            lambda call: f(
                *with_replaced(call[0], places, statics[: len(places)]), **call[1] | named
            ),
            structure,
            leaves,
            is_reused=True,
        )
        executable = held.record(functools.partial(_core.Executable, flat, arrays, form.specs))
        trace = _Trace(executable, flat, held, None if flat.returns_one_array() else flat.rebuild)
        if executable.is_reusable:
            self._remember(context, traces, objects)
            traces.add(form.number, signature, trace)
            if context is None and not kwargs:
                traces.admit(structure.unflatten(arrays)[0], form.number, form.specs)
        return executable, arrays, trace

    def _remember(self, context: Hashable, traces: _core.Traces, objects: list[Any]) -> None:
        if self._count >= _core.MOST_TRACES:
            self._forget()
            return
        self._count += 1
        if (outdated := self._by_context.get(context, traces)) is not traces:
            self._count -= len(outdated)
        # After the trace, so that what `f` itself has just stored is no change.
        if self._is_watched:
            traces.set_watch(_captures.watch(self._f, *objects))
        self._by_context[context] = traces
        if context is None:
            self._plain = traces


def _explain_refusal(
    leaves: list[Any], structure: _tree.Structure, statics: tuple[Any, ...]
) -> None:
    """Names the argument, if one is neither numbers nor a static value that can be a key."""
    for leaf, path in zip(leaves, structure.paths(), strict=True):
        if not is_numeric(leaf):
            message = f"jit: argument {path[1]!r} holds {leaf!r:.60}, which is not an array."
            remedy = (
                SPARSE_REMEDY
                if is_scipy_sparse(leaf)
                else "List it in `static_argnums` or `static_argnames`."
            )
            raise located(InvalidTypeError, f"{message} {remedy}") from None
    try:
        hash(statics)
    except TypeError as error:
        message = f"jit: a static argument must be hashable ({error})."
        raise located(InvalidTypeError, message) from None


def jit(
    f: Callable[..., Tree],
    shapes: Sequence[Tree] | None = None,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Iterable[str] = (),
) -> Callable[..., Tree]:
    """`f`, traced at its first call and then run as compiled code.

    Args:
        f: A function of trees. It is traced again when something that it captures has
            changed, so each call compares the NumPy arrays among those with a copy. Capture
            `pb.asarray(data)` to spare that.
        shapes: An entry for each positional argument: None (as passed), or a tuple of integers,
            None (any size) and names (any size, the same wherever the name appears), or for a tree
            a dict or list of those. One trace then serves every size. Without it, a new shape
            traces again and reuses the machine code.
        static_argnums: The positions of arguments that `f` gets as they are. They must be
            hashable, and a new value traces again.
        static_argnames: The same by name. An argument that either lists is static whether it is
            passed by position or by keyword.

    Raises:
        ShapeError: An argument does not fit `shapes`.
        TraceError: `f` needs the numbers of a traced value, as a Python `if` does.
    """
    return Jitted(f, shapes, static_argnums, static_argnames)


def unwatched(f: Callable[..., Tree]) -> Callable[..., Tree]:
    """`jit` for use within one call of ours, during which nothing that `f` captures changes."""
    return Jitted(f, None, (), is_watched=False)


def program_size(jitted: Callable[..., Tree], *args: Any) -> tuple[float, float, bool]:
    """The operations of a trace, the elements that they make, and whether any loops or solves."""
    if not isinstance(jitted, Jitted):
        return 0, 0, False
    return _core.program_size(jitted._traced(args, {})[0])


def explain(f: Callable[..., Tree], *args: Any, **kwargs: Any) -> str:
    """The program that `jit` runs for `f` on these arguments, a step to a line.

    It shows the fused kernels, which gradients are sparse or dense, and the user's line of each
    operation. The text is for reading, and its form may change.

    `f` is traced on `args` and `kwargs` as by `jit`, and raises what that would.
    """
    jitted = f if isinstance(f, Jitted) else Jitted(f, None, (), is_watched=False)
    return jitted._traced(args, kwargs)[0].describe()
