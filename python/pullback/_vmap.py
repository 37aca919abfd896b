"""Batching, on trees."""

from collections.abc import Callable
from typing import Any

from pullback import _core, _tree
from pullback._errors import InvalidTypeError, ShapeError, located
from pullback._flat import FlatFunction, with_replaced
from pullback._options import is_integer
from pullback._transformed import transformed
from pullback._typing import Tree

__all__ = ["vmap"]


def _axes_by_leaf(axes: Tree, structure: _tree.Structure, name: str) -> list[int | None]:
    entries = _tree.spread(axes, structure, f"vmap: `{name}`")
    for entry in entries:
        if not (entry is None or is_integer(entry)):
            message = f"vmap: `{name}` must hold integers and None, but has {entry!r}."
            raise located(InvalidTypeError, message)
        if entry is not None and abs(int(entry)) >= 2**31:
            raise located(ShapeError, f"vmap: `{name}` has {entry}, which is no axis.")
    return entries


def vmap(f: Callable[..., Tree], in_axes: Tree = 0, out_axes: Tree = 0) -> Callable[..., Tree]:
    """The function that applies `f` to every member of a batch at once.

    Args:
        f: A function of one member. It is traced, so it cannot branch in Python on mapped values.
        in_axes: The axis of the members in each argument, or None for an argument that they share.
            One entry serves all arguments, and an entry may be a tree like its argument. Keyword
            arguments are mapped along axis 0.
        out_axes: Where the members' axis goes in each result, or None for one that they share.

    Raises:
        ShapeError: The mapped axes differ in size or do not exist, or a size differs by member.
        ValueError: Nothing is mapped, or the axes do not match the trees.
    """

    def batched(*args: Any, **kwargs: Any) -> Tree:
        leaves, structure = _tree.flatten((args, kwargs))
        axes = _axes_by_leaf((in_axes, 0), structure, "in_axes")
        places = [i for i, axis in enumerate(axes) if axis is not None]
        mapped, listed = _tree.flatten([leaves[i] for i in places])

        def of_member(member: list[Any]) -> Tree:
            own_args, own_kwargs = structure.unflatten(with_replaced(leaves, places, member))
            return f(*own_args, **own_kwargs)

        flat = FlatFunction(of_member, listed, mapped)
        arrays = _core.vmap(
            flat,
            mapped,
            [axes[i] for i in places],
            lambda: flat.numeric(_axes_by_leaf(out_axes, flat.result_structure, "out_axes")),
        )
        return flat.rebuild(arrays)

    return transformed(batched, vmap, f, in_axes, out_axes)
