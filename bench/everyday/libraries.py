"""The names that differ between pullback and JAX. A process imports only the one that it times."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Function = Callable[..., Any]


@dataclass(frozen=True)
class Library:
    """The namespaces and functions that the workloads use, in one library."""

    xp: Any  # NumPy's functions.
    tree: Any  # map and leaves.
    control: Any  # scan, while_loop, fori_loop and cond.
    linalg: Any  # cho_solve and solve_triangular.
    nn: Any  # relu, softmax and log_softmax.
    jit: Function
    vmap: Function
    grad: Function
    jvp: Function
    jacfwd: Function
    jacrev: Function
    hessian: Function
    lgamma: Function
    logsumexp: Function
    sigmoid: Function
    log_sigmoid: Function
    softplus: Function
    segment_sum: Function
    wait: Function  # Returns a tree of arrays once they hold their values.


def _pick(module: Any, names: str) -> dict[str, Function]:
    return {name: getattr(module, name) for name in names.split()}


_TRANSFORMS = "jit vmap grad jvp jacfwd jacrev hessian"
_ACTIVATIONS = "sigmoid log_sigmoid softplus"


def _pullback() -> Library:
    import pullback as pb

    return Library(
        xp=pb,
        tree=pb.tree,
        control=pb,
        linalg=pb.linalg,
        nn=pb.nn,
        lgamma=pb.lgamma,
        logsumexp=pb.logsumexp,
        segment_sum=pb.segment_sum,
        wait=lambda arrays: arrays,
        **_pick(pb, _TRANSFORMS),
        **_pick(pb, _ACTIVATIONS),
    )


def _jax() -> Library:
    import jax
    import jax.scipy.linalg
    import jax.scipy.special

    jax.config.update("jax_enable_x64", True)
    return Library(
        xp=jax.numpy,
        tree=jax.tree,
        control=jax.lax,
        linalg=jax.scipy.linalg,
        nn=jax.nn,
        lgamma=jax.scipy.special.gammaln,
        logsumexp=jax.scipy.special.logsumexp,
        segment_sum=jax.ops.segment_sum,
        wait=jax.block_until_ready,
        **_pick(jax, _TRANSFORMS),
        **_pick(jax.nn, _ACTIVATIONS),
    )


LOADERS = {"pullback": _pullback, "jax": _jax}
