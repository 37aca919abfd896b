"""Branches, loops and checkpoints, on trees."""

from collections.abc import Callable, Iterable
from typing import Any

from pullback import _core, _tree
from pullback._core import Array
from pullback._errors import InvalidTypeError, InvalidValueError, located
from pullback._flat import FlatFunction, Split, is_numeric, is_pair, name_of, named_after
from pullback._options import flag
from pullback._typing import ArrayLike, SizeLike, Tree

__all__ = ["checkpoint", "cond", "fori_loop", "scan", "switch", "while_loop"]


class _Numbers:
    """The numeric leaves of a tree, with what errors call them."""

    def __init__(self, tree: Tree, root: str) -> None:
        self._split, self.arrays = Split.of(tree, is_numeric)
        self._root = root

    def rebuild(self, arrays: list[Array]) -> Tree:
        """The tree, with `arrays` for its numbers."""
        return self._split.join(arrays)

    def name(self, i: int) -> str:
        """How array `i` is reached."""
        return f"`{self._split.select(self._leaf_names())[i]}`"

    def arrays_of(self, other: Tree, what: str) -> list[Any]:
        """The numbers of a tree that must be like this one. `what` begins the message if not."""
        leaves, labels = _tree.flatten_like(self._split.structure, other, what), self._split.others
        for i, leaf in enumerate(leaves):
            fits = not is_numeric(leaf) and labels[i] == leaf if i in labels else is_numeric(leaf)
            if not fits:
                expected = repr(labels[i]) if i in labels else "an array"
                message = f"{what} must have {expected} at `{self._leaf_names()[i]}`, but has"
                raise located(InvalidValueError, f"{message} {leaf!r:.60}.")
        return self._split.select(leaves)

    def _leaf_names(self) -> list[str]:
        return _tree.leaf_names(self._split.structure, self._root)


class _Branches:
    """Functions of the same operands. The first to be traced sets the structure of the results."""

    def __init__(self, caller: str, first: str, operands: Tree) -> None:
        self.operands = _Numbers(operands, "operands")
        self._complaint = f"{caller}: like that of {first}, the result of"
        self._results: list[_Numbers] = []

    def flat(self, f: Callable[..., Tree], label: str) -> Callable[[list[Array]], list[Any]]:
        """`f`, on lists of arrays."""

        def branch(arrays: list[Array]) -> list[Any]:
            result = f(*self.operands.rebuild(arrays))
            if self._results:
                return self._results[0].arrays_of(result, f"{self._complaint} {label}")
            self._results.append(_Numbers(result, "result"))
            return self._results[0].arrays

        return branch

    def leaf_name(self, i: int) -> str:
        """How array `i` of the result is reached."""
        return self._results[0].name(i)

    def rebuild(self, arrays: list[Array]) -> Tree:
        """The result, with `arrays` for its numbers."""
        return self._results[0].rebuild(arrays)


def _label(f: object, caller: str, parameter: str) -> str:
    """How errors speak of the function `f`, which must be one."""
    if not callable(f):
        message = f"{caller}: `{parameter}` must be a function, but is {f!r:.60}."
        raise located(InvalidTypeError, message)
    return f"`{parameter if name_of(f) == '<lambda>' else name_of(f)}`"


def cond(
    p: ArrayLike, if_true: Callable[..., Tree], if_false: Callable[..., Tree], *operands: Tree
) -> Tree:
    """`if_true(*operands)` if the scalar `p` holds, and otherwise `if_false(*operands)`.

    Both are traced, and only the one that is taken runs: the other raises nothing and adds nothing
    to a derivative. Under `vmap` that holds for each member.

    Args:
        p: A scalar. A number holds unless it is zero.
        if_true: Returns a tree.
        if_false: Returns the same structure, shapes and dtypes. A Python scalar in either result
            takes the dtype of its counterpart.
        *operands: Trees. The branches may also capture values, and are differentiated in those.

    Raises:
        ShapeError: `p` is not a scalar, or the results differ in shape.
        ValueError: The results differ in structure.
        TypeError: The results differ in dtype.
    """
    first, second = _label(if_true, "cond", "if_true"), _label(if_false, "cond", "if_false")
    branches = _Branches("cond", first, operands)
    sides = branches.flat(if_true, first), branches.flat(if_false, second)
    labels = _core.Labels(first, second, branches.leaf_name)
    return branches.rebuild(_core.cond(p, *sides, branches.operands.arrays, labels))


def switch(index: ArrayLike, branches: Iterable[Callable[..., Tree]], *operands: Tree) -> Tree:
    """`branches[index](*operands)`, for an index that may be traced.

    As in `cond`, all are traced and only the chosen one runs. Finding it takes time that is
    logarithmic in their number.

    Args:
        index: An integer scalar, from 0 to one less than the number of branches.
        branches: Functions whose results agree as those of `cond` must.
        *operands: Trees.

    Raises:
        IndexError: `index` is negative or too large. JAX clamps it instead, as `clip` would.
        ShapeError: `index` is not a scalar, or the results differ in shape.
        ValueError: There are no branches, or the results differ in structure.
        TypeError: `index` is not an integer, or the results differ in dtype.
    """
    if not isinstance(branches, Iterable):
        message = f"switch: `branches` must be a list of functions, but is {branches!r:.60}."
        raise located(InvalidTypeError, message)
    traced, functions = _Branches("switch", "branch 0", operands), []
    for k, f in enumerate(branches):
        _label(f, "switch", f"branches[{k}]")
        functions.append(traced.flat(f, f"branch {k}"))
    labels = _core.Labels("", "", traced.leaf_name)
    return traced.rebuild(_core.switch(index, functions, traced.operands.arrays, labels))


def while_loop(
    condition: Callable[[Tree], ArrayLike], body: Callable[[Tree], Tree], init: Tree
) -> Tree:
    """Replaces the carry by `body(carry)` while `condition(carry)` holds, and returns it.

    It is differentiable in both modes, with no bound on the steps: memory follows those taken.

    Args:
        condition: Returns a bool scalar.
        body: Returns a carry of the structure, shapes and dtypes that it took.
        init: The first carry, a tree. A Python scalar takes the dtype that `body` gives it.

    Raises:
        ShapeError: The carry changes its shape, or the condition is not a scalar.
        ValueError: The carry changes its structure.
        TypeError: The carry changes its dtype, or the condition is not a bool.
    """
    stepper, test = _label(body, "while_loop", "body"), _label(condition, "while_loop", "condition")
    carry = _Numbers(init, "carry")

    def flat_condition(arrays: list[Array]) -> list[Any]:
        holds = condition(carry.rebuild(arrays))
        if not is_numeric(holds):
            message = f"while_loop: the result of {test} must be a bool, but is {holds!r:.60}."
            raise located(InvalidTypeError, message)
        return [holds]

    def flat_body(arrays: list[Array]) -> list[Any]:
        return carry.arrays_of(body(carry.rebuild(arrays)), f"while_loop: the result of {stepper}")

    labels = _core.Labels(stepper, test, carry.name)
    return carry.rebuild(_core.while_loop(flat_condition, flat_body, carry.arrays, labels))


def fori_loop(
    lo: ArrayLike, hi: ArrayLike, body: Callable[[Array, Tree], Tree], init: Tree
) -> Tree:
    """Replaces the carry by `body(i, carry)` for each i in `range(lo, hi)`, and returns it.

    Args:
        lo: An integer scalar, which may be traced.
        hi: Likewise. If it is not above `lo`, the result is `init`.
        body: Returns a carry of the structure, shapes and dtypes that it took.
        init: The first carry, a tree. A Python scalar takes the dtype that `body` gives it.

    Raises:
        ShapeError: The carry changes its shape.
        ValueError: The carry changes its structure.
        TypeError: The carry changes its dtype, or a bound is not an integer scalar.
    """
    stepper = _label(body, "fori_loop", "body")
    carry = _Numbers(init, "carry")

    def flat_body(arrays: list[Array]) -> list[Any]:
        result = body(arrays[0], carry.rebuild(arrays[1:]))
        return carry.arrays_of(result, f"fori_loop: the result of {stepper}")

    labels = _core.Labels(stepper, "", carry.name)
    return carry.rebuild(_core.fori_loop(lo, hi, flat_body, carry.arrays, labels))


def scan(
    body: Callable[[Tree, Tree], tuple[Tree, Tree]],
    init: Tree,
    xs: Tree = None,
    length: SizeLike | None = None,
    reverse: bool = False,
) -> tuple[Tree, Tree]:
    """Passes a carry along the rows of `xs`, and returns `(carry, ys)`.

    Args:
        body: `body(carry, x)` returns `(carry, y)`. The carry keeps its structure, shapes and
            dtypes. `y` is a tree or None, and `ys` has those of all steps along a new first axis.
        init: The first carry, a tree. A Python scalar takes the dtype that `body` gives it.
        xs: A tree of arrays with one length along their first axis, or None.
        length: The number of steps, which is needed if there are no `xs`. It may be traced.
        reverse: Goes from the last row to the first. `ys[i]` still belongs to `xs[i]`.

    Raises:
        ShapeError: The lengths differ, or the carry changes its shape.
        ValueError: The length is missing or negative, or the carry changes its structure.
        TypeError: `body` does not return a pair, or the carry changes its dtype.
    """
    stepper = _label(body, "scan", "body")
    carry, rows = _Numbers(init, "carry"), _Numbers(xs, "xs")
    count = len(carry.arrays)
    ys: list[_Numbers] = []

    def flat_body(arrays: list[Array]) -> list[Any]:
        result = body(carry.rebuild(arrays[:count]), rows.rebuild(arrays[count:]))
        if not is_pair(result):
            message = f"scan: {stepper} must return a pair (carry, y), in which y may be None."
            raise located(InvalidTypeError, message)
        ys.append(_Numbers(result[1], "y"))
        return carry.arrays_of(result[0], f"scan: the carry from {stepper}") + ys[-1].arrays

    labels = _core.Labels(
        stepper, "", lambda i: carry.name(i) if i < count else rows.name(i - count)
    )
    reverse = flag("scan", "reverse", reverse)
    arrays = _core.scan(flat_body, carry.arrays, rows.arrays, length, reverse, labels)
    return carry.rebuild(arrays[:count]), ys[-1].rebuild(arrays[count:])


def checkpoint(f: Callable[..., Tree]) -> Callable[..., Tree]:
    """`f`, of which reverse mode keeps the inputs alone, and computes the rest again.

    It trades one more evaluation of `f` for the memory of its intermediate values.

    Args:
        f: A function of trees. Under a transformation it is traced, so it cannot branch in Python
            on traced values.

    Raises:
        ShapeError: The size of a result depends on the data.
    """

    def checkpointed(*args: Any, **kwargs: Any) -> Tree:
        flat = FlatFunction(lambda _: f(*args, **kwargs), _tree.flatten(None)[1])
        return flat.rebuild(_core.checkpoint(flat))

    return named_after(f, checkpointed, "checkpoint")
