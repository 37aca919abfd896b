"""Laplace's approximation to an integral over random effects, on trees."""

from collections.abc import Callable
from typing import Any

from pullback import _core, _labels, _tree
from pullback._core import Array
from pullback._errors import InvalidValueError, located
from pullback._flat import Split, one_number, require_function
from pullback._root import as_vector
from pullback._typing import Tree
from pullback.sparse._matrix import is_sparse, to_engine


class Marginal:
    """What `laplace` returns. Each method takes `params` and then the further arguments of `f`.

    Every call searches from the same starting values, so none depends on those before it.
    """

    def __init__(
        self, f: Callable[..., Any], effects: Tree, curvature: Callable[..., Any] | None
    ) -> None:
        self._f, self._effects, self._curvature = f, effects, curvature

    def __call__(self, params: Tree, *args: Any) -> Array:
        """The negative logarithm of the approximate integral over the effects."""
        # The engine adds the slopes of f and of the determinant in these, where they may cancel.
        rest, own = Split.of(params, lambda x: type(x) is Array and id(x) not in _labels.by_address)
        return _core.laplace(*self._flat(params, args, rest if own else None), own)

    def modes(self, params: Tree, *args: Any) -> Tree:
        """The effects at which `f` is least."""
        return self._like_effects(_core.laplace_modes(*self._flat(params, args)[:2]))

    def std(self, params: Tree, *args: Any) -> Tree:
        """The standard deviations of the effects, given the data and taking `params` as known."""
        return self._like_effects(_core.laplace_std(*self._flat(params, args)))

    def _like_effects(self, leaves: list[Array]) -> Tree:
        return _tree.flatten(self._effects)[1].unflatten(leaves)

    def _flat(
        self, params: Tree, args: tuple[Any, ...], rest: Split | None = None
    ) -> tuple[Any, list[Any], Any]:
        """Its functions take the leaves of `params` that `rest` lacks, and then the effects."""
        leaves, structure = _tree.flatten(self._effects)
        f, curvature = self._f, self._curvature

        def trees(arrays: list[Array]) -> tuple[Tree, Tree]:
            own, effects = arrays[: -len(leaves)], arrays[-len(leaves) :]
            return params if rest is None else rest.join(own), structure.unflatten(effects)

        def joint(arrays: list[Array]) -> list[Any]:
            return [one_number(f(*trees(arrays), *args), "laplace")]

        def matrix(arrays: list[Array]) -> Any:
            assert curvature is not None
            result = curvature(*trees(arrays), *args)
            return to_engine(result) if is_sparse(result) else result

        return joint, leaves, None if curvature is None else matrix


def laplace(
    f: Callable[..., Any], effects: Tree, *, curvature: Callable[..., Any] | None = None
) -> Marginal:
    """The negative log marginal likelihood by Laplace's approximation, as a function.

    `marginal(params, *args)` is `f + log det(H / 2 pi) / 2` at the minimum of `f` in the effects,
    where H is the Hessian in them. It is exact for a Gaussian model, and is ready for `minimize`.
    H's sparsity is found and used. `marginal.modes` and `marginal.std` take the same arguments, and
    give the effects and their standard deviations. All three work under every transformation.

    Args:
        f: `f(params, effects, *args)` is the negative log joint density of the data and the
            effects. It is traced, so it cannot branch in Python on the effects.
        effects: Where each search starts: an array or a tree. Zeros usually do.
        curvature: Takes what `f` takes, and returns a matrix that replaces H in the determinant and
            in `std`, as in FOCE. It is dense, sparse, or a stack of the blocks on the diagonal, and
            its rows are in the order of `tree.ravel(effects)`.

    Raises:
        RootError: In a call, `f` has no smooth, isolated minimum in the effects, or H is so
            near to singular that rounding spoils the result. `minimize` steps back from there.
        LinAlgError: In a call, `curvature` is not symmetric and soundly positive definite.
    """
    require_function(f, "laplace")
    if curvature is not None:
        require_function(curvature, "laplace", "curvature")
    leaves, structure = _tree.flatten(as_vector(effects))
    if not leaves:
        raise located(InvalidValueError, "laplace: `effects` has no arrays.")
    # Copies, so that a later change of a NumPy array does not reach them.
    own = [leaf if type(leaf) is float else _core.asarray(leaf) for leaf in leaves]
    return Marginal(f, structure.unflatten(own), curvature)
