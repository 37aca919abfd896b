"""Functions of pullback as differentiable functions of another framework's tensors.

A framework is imported when its bridge is first used.
"""

import importlib
from collections.abc import Callable

from pullback._errors import HostError, located
from pullback._flat import named_after
from pullback._typing import Tree
from pullback.interop._bridge import Bridge

__all__ = ["to_jax", "to_tensorflow", "to_torch"]


def _cross(f: Callable[..., Tree], framework: str, sparse: bool = False) -> Callable[..., Tree]:
    caller = f"to_{framework}"
    try:
        side = importlib.import_module(f"pullback.interop._{framework}")
    except ModuleNotFoundError as error:
        if error.name != framework:
            raise
        message = f"{caller}: {framework} is missing. Run `pip install 'pullback[{framework}]'`."
        raise located(_MissingFramework, message) from None
    bridged = named_after(f, side.connect(Bridge(f, caller, sparse)), caller)
    del bridged.__wrapped__  # `tf.function` would take it for a proxy, and call `f` in its place.
    return bridged


class _MissingFramework(HostError, ModuleNotFoundError):
    pass


def to_tensorflow(f: Callable[..., Tree], *, sparse: bool = True) -> Callable[..., Tree]:
    """`f`, compiled, for `tf.GradientTape`, `tf.function` and Keras. XLA cannot compile it.

    Args:
        f: A function of trees. Tensors, variables, NumPy arrays and floats reach it as traced
            arrays. Other leaves reach it as they are, and a new value traces again.
        sparse: A gradient that is stored as slices along axis 0 becomes `tf.IndexedSlices`.

    Raises:
        ImportError: TensorFlow is not installed.
        pb.Error: From the result, whatever `f` raises, or if it captures a variable. While a graph
            runs, TensorFlow wraps its message in a `tf.errors.OpError`.
    """
    return _cross(f, "tensorflow", sparse)


def to_torch(f: Callable[..., Tree], *, sparse: bool = True) -> Callable[..., Tree]:
    """`f`, compiled, for `torch.autograd` and `torch.func`, in either mode and to any order.

    Args:
        f: A function of trees. Tensors, NumPy arrays and floats reach it as traced arrays. Other
            leaves reach it as they are, and a new value traces again.
        sparse: A leaf tensor's gradient that is stored as slices along axis 0 becomes a sparse
            tensor, as with `torch.nn.Embedding(sparse=True)`. Turn it off for `torch.optim.Adam`
            and `gradcheck`, which refuse those.

    Raises:
        ImportError: PyTorch is not installed.
        pb.Error: From the result, whatever `f` raises, if it captures a tensor that needs a
            gradient, or if a tensor is not on the CPU.
    """
    return _cross(f, "torch", sparse)


def to_jax(f: Callable[..., Tree]) -> Callable[..., Tree]:
    """`f`, compiled, for `jax.jit`, `jax.vmap` and derivatives in either mode and to any order.

    Args:
        f: A function of trees. Arrays and floats reach it as traced arrays. Other leaves reach it
            as they are, and a new value traces again.

    Raises:
        ImportError: JAX is not installed.
        pb.Error: From the result, whatever `f` raises, or if a result's size depends on the data.
            Under `jax.jit`, JAX wraps the message of a failure in an error of its own.
    """
    return _cross(f, "jax")
