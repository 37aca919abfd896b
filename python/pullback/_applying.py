"""NumPy's ways to apply a function to parts of an array: pieces, lines and elements."""

import copy
import functools
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from pullback import _core
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, ShapeError, located
from pullback._options import flag
from pullback._traceable import converting
from pullback._typing import ArrayLike
from pullback._vmap import vmap

__all__ = ["apply_along_axis", "piecewise", "vectorize"]

_CORE = r"\((\w+(,\w+)*)?\)"
_SIGNATURE = re.compile(rf"{_CORE}(,{_CORE})*->{_CORE}(,{_CORE})*")
_Names = tuple[str, ...]


def _require(holds: bool, caller: str, name: str, need: str, given: object) -> None:
    if not holds:
        raise located(InvalidTypeError, f"{caller}: `{name}` must be {need}, but is {given!r:.60}.")


def piecewise(x: ArrayLike, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> Array:
    """An array like `x`, which each piece fills where its condition holds. A later one wins.

    A function is given only its own elements, as a vector, so it may rely on their range. Under
    `vmap`, one whose condition is mapped must work element by element, unless `x` is a scalar.

    Args:
        x: It gives the result its shape and its dtype.
        condlist: An array of bools like `x`, or a list of them.
        funclist: A function or a value for each condition, and perhaps one more for where none
            holds. Without it those elements are 0.
        args: Passed to each function, after the elements.
        kw: Likewise.

    Raises:
        ValueError: The numbers of conditions and of pieces do not fit.
    """
    is_list = isinstance(funclist, list | tuple | np.ndarray | Array) and np.iterable(funclist)
    _require(is_list, "piecewise", "funclist", "a list of functions and values", funclist)

    def piece(given: Any) -> Callable[[list[Array]], list[Array]]:
        return lambda own: [_core.asarray(given(own[0], *args, **kw) if callable(given) else given)]

    x, conditions = _core.asarray(x), _core.asarray(condlist)
    masks = [conditions] if conditions.ndim <= x.ndim else _core.unstack(conditions, 0)
    return _core.piecewise(x, masks, [piece(given) for given in funclist])


def _over(shape: tuple[Any, ...], f: Callable[..., Any], arrays: Sequence[Array]) -> list[Array]:
    """The arrays that `f` lists, for every place in `shape`, with which each array begins."""
    if not shape:
        return f(*arrays)
    count = math.prod(shape)
    members = [_core.reshape(x, (count, *x.shape[len(shape) :])) for x in arrays]
    return [_core.reshape(y, (*shape, *y.shape[1:])) for y in vmap(f)(*members)]


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any
) -> Array:
    """`func1d(line, *args, **kwargs)` for each line along `axis`, which its result's axes replace.

    It is a `vmap`: the function is traced once, as by `traceable` if it needs that.
    Raises ShapeError for an axis that `arr` does not have.
    """
    _require(callable(func1d), "apply_along_axis", "func1d", "a function", func1d)
    _require(isinstance(axis, int | np.integer), "apply_along_axis", "axis", "an integer", axis)
    lines = _core.moveaxis(arr, axis, -1)
    of_line = lambda f: lambda line: [_core.asarray(f(line, *args, **kwargs))]
    (result,) = converting(func1d, lambda f: _over(lines.shape[:-1], of_line(f), [lines]))
    own, first = range(result.ndim - lines.ndim + 1), axis % lines.ndim
    return _core.moveaxis(result, [lines.ndim - 1 + i for i in own], [first + i for i in own])


def _parsed(signature: Any) -> list[list[_Names]]:
    """The names of the core axes of each argument, and those of each result."""
    text = re.sub(r"\s", "", signature) if isinstance(signature, str) else ""
    if not _SIGNATURE.fullmatch(text):
        message = f'vectorize: `signature` is {signature!r:.60}, not like "(m,n),(n)->(m)".'
        raise located(InvalidValueError, message)
    return [
        [tuple(re.findall(r"\w+", names)) for names in re.findall(r"\(.*?\)", side)]
        for side in text.split("->")
    ]


def _with_core(x: Array, names: _Names, sizes: dict[str, Any]) -> Array:
    """`x`, whose last axes must have the sizes that these names have had so far."""
    first = x.ndim - len(names)
    if first < 0:
        message = f"vectorize: the shape {x.shape} has too few axes for ({', '.join(names)})."
        raise located(ShapeError, message)
    for axis, name in enumerate(names, first):
        size = sizes.setdefault(name, int(name) if name.isdigit() else x.shape[axis])
        x = _core.conform(
            x, axis, size, f"vectorize: the shape {x.shape} has another size `{name}`"
        )
    return x


def _require_count(what: str, count: int, expected: int, name: str) -> None:
    if count != expected:
        message = f"vectorize: `{name}` is for {expected} {what}, but there are {count}."
        raise located(InvalidValueError, message)


class vectorize:
    """A function of scalars, or of the core axes in `signature`, made to broadcast over arrays.

    It is a `vmap`: the function is traced once, as by `traceable` if it needs that.
    Without `pyfunc`, this is a decorator with the other settings.

    Args:
        pyfunc: It returns an array, or a tuple of them.
        otypes: The dtype of each result, as a list or as a string of NumPy's characters.
        doc: The docstring, by default that of `pyfunc`.
        excluded: The positions and the keywords of arguments that are passed as they are.
        cache: Has no effect, since `pyfunc` is called only once.
        signature: The core axes of the other arguments and the results, as in "(m,n),(n)->(m)".

    Raises:
        ShapeError: The arguments do not broadcast, or a shape does not fit the signature.
    """

    def __init__(
        self,
        pyfunc: Callable[..., Any] | None = None,
        otypes: Any = None,
        doc: str | None = None,
        excluded: Iterable[int | str] | None = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        is_several = lambda x: isinstance(x, list | tuple | set | frozenset | range)
        is_key = lambda key: isinstance(key, int | np.integer | str)
        are_keys = excluded is None or (is_several(excluded) and all(map(is_key, excluded)))
        are_codes = isinstance(otypes, str) and set(otypes) <= set(np.typecodes["All"])
        are_types = otypes is None or are_codes or isinstance(otypes, list | tuple)
        _require(are_keys, "vectorize", "excluded", "a set of positions and names", excluded)
        _require(are_types, "vectorize", "otypes", "a list of dtypes", otypes)
        _require(doc is None or isinstance(doc, str), "vectorize", "doc", "a string", doc)
        flag("vectorize", "cache", cache)
        self._dtypes = otypes and [_core.astype(0, each).dtype for each in otypes]
        self._excluded, self._doc = frozenset(excluded or ()), doc
        self._cores = None if signature is None else _parsed(signature)
        self.pyfunc: Any = None
        if pyfunc is not None:
            self._wrap(pyfunc)

    def _wrap(self, pyfunc: Any) -> "vectorize":
        _require(callable(pyfunc), "vectorize", "pyfunc", "a function", pyfunc)
        functools.update_wrapper(self, pyfunc, updated=())
        self.pyfunc, self.__doc__ = pyfunc, self._doc or pyfunc.__doc__
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.pyfunc is None:
            return copy.copy(self)._wrap(args[0] if len(args) == 1 and not kwargs else args)
        given: dict[Any, Any] = dict(enumerate(args)) | kwargs
        keys = [key for key in given if key not in self._excluded]
        cores = self._cores[0] if self._cores else [()] * len(keys)
        _require_count("arguments", len(keys), len(cores), "signature")
        sizes: dict[str, Any] = {}
        loops = {}  # By key, the axes to broadcast.
        for key, names in zip(keys, cores, strict=True):
            given[key] = _with_core(_core.asarray(given[key]), names, sizes)
            if given[key].ndim > len(names):
                loops[key] = given[key].shape[: -len(names) or None]
        shape = _core.broadcast_shapes(*loops.values())

        def of_member(f: Callable[..., Any], *members: Array) -> list[Array]:
            own = given | dict(zip(loops, members, strict=True))
            result = f(*map(own.get, range(len(args))), **{k: own[k] for k in kwargs})
            return self._checked(result if isinstance(result, tuple) else (result,), sizes)

        spread = lambda x, loop: _core.broadcast_to(x, shape + x.shape[len(loop) :])
        mapped = [spread(given[key], loops[key]) for key in loops]
        results = converting(
            self.pyfunc, lambda f: _over(shape, functools.partial(of_member, f), mapped)
        )
        return results[0] if len(results) == 1 else tuple(results)

    def _checked(self, results: tuple[Any, ...], sizes: dict[str, Any]) -> list[Array]:
        cores = self._cores[1] if self._cores else [()] * len(results)
        dtypes = self._dtypes or [None] * len(results)
        _require_count("results", len(results), len(cores), "signature")
        _require_count("results", len(results), len(dtypes), "otypes")
        checked = []
        for result, names, dtype in zip(map(_core.asarray, results), cores, dtypes, strict=True):
            if result.ndim != len(names):
                message = (
                    f"vectorize: a result has shape {result.shape}, but the core axes"
                    f" ({', '.join(names)}). Name its axes in `signature`."
                )
                raise located(ShapeError, message)
            checked.append(_core.asarray(_with_core(result, names, sizes), dtype=dtype))
        return checked
