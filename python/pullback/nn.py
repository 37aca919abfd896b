"""Small neural networks, as functions of their parameters.

At 0 a kinked activation has the mean of its two slopes, as `maximum` has.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from pullback import _core
from pullback._core import Array, log_sigmoid, sigmoid, softplus, tanh
from pullback._errors import InvalidTypeError, located
from pullback._typing import ArrayLike

__all__ = [
    "dropout",
    "elu",
    "gelu",
    "leaky_relu",
    "log_sigmoid",
    "log_softmax",
    "mlp",
    "mlp_init",
    "relu",
    "sigmoid",
    "sigmoid_cross_entropy",
    "silu",
    "softmax",
    "softmax_cross_entropy",
    "softplus",
    "spectral_norm",
    "tanh",
]


def mlp_init(
    key: Array, sizes: Sequence[int], dtype: DTypeLike = np.float64
) -> list[tuple[Array, Array]]:
    """The parameters of `mlp`: a pair (weight, bias) for each layer.

    A weight has shape (inputs, outputs), and is normal with variance 1 / inputs. Biases are zero.

    Args:
        key: A key of `pullback.random`.
        sizes: The widths, from the input's to the output's.
        dtype: float32 or float64.

    Raises:
        ValueError: There are fewer than two sizes, or one is not positive.
    """
    arrays = _core.nn_mlp_init(key, sizes, dtype)
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def mlp(
    params: Sequence[Sequence[ArrayLike]],
    x: ArrayLike,
    activation: Callable[[Array], Array] = tanh,
) -> Array:
    """A multilayer perceptron: `x @ weight + bias` for each layer in turn.

    Args:
        params: A pair (weight, bias) for each layer.
        x: The features are its last axis, and any others are a batch.
        activation: Follows every layer but the last.

    Raises:
        TypeError: `params` is not a list of pairs, or `activation` is not a function.
        ShapeError: The shapes of a layer do not fit.
    """
    if not isinstance(params, list | tuple) or not all(
        isinstance(layer, list | tuple) and len(layer) == 2 for layer in params
    ):
        message = "nn.mlp: `params` must be a list of pairs (weight, bias), as `mlp_init` makes."
        raise located(InvalidTypeError, message)
    if not callable(activation):
        message = f"nn.mlp: `activation` must be a function, but is {activation!r:.60}."
        raise located(InvalidTypeError, message)
    return _core.nn_mlp([array for layer in params for array in layer], x, activation)


def dropout(key: Array, x: ArrayLike, rate: ArrayLike) -> Array:
    """`x` with each element zeroed with probability `rate`, and the others over 1 - rate.

    Raises:
        ValueError: `rate` is not a scalar in [0, 1].
    """
    return _core.nn_dropout(key, x, rate)


def spectral_norm(w: ArrayLike, u: ArrayLike) -> tuple[Array, Array]:
    """`w` over an estimate of its largest singular value, and the `u` for the next call.

    Each call is one step of power iteration. The singular vectors are constants to derivatives.

    Args:
        w: A matrix. A zero matrix is returned as it is.
        u: A vector with an element for each row or, failing that, for each column. Start from a
            random one.

    Raises:
        ValueError: The shapes do not fit, or `u` is zero or orthogonal to `w`.
    """
    scaled, next_u = _core.nn_spectral_norm(w, u)
    return scaled, next_u


def relu(x: ArrayLike) -> Array:
    """`maximum(x, 0)`."""
    return _core.nn_relu(x)


def leaky_relu(x: ArrayLike, negative_slope: ArrayLike = 0.01) -> Array:
    """`x` above 0, and `negative_slope * x` below."""
    return _core.nn_leaky_relu(x, negative_slope)


def elu(x: ArrayLike, alpha: ArrayLike = 1.0) -> Array:
    """`x` above 0, and `alpha * (exp(x) - 1)` below."""
    return _core.nn_elu(x, alpha)


def gelu(x: ArrayLike) -> Array:
    """`x * ndtr(x)`, not its approximation by tanh."""
    return _core.nn_gelu(x)


def silu(x: ArrayLike) -> Array:
    """`x * sigmoid(x)`."""
    return _core.nn_silu(x)


def softmax(x: ArrayLike, axis: int = -1) -> Array:
    """`pullback.softmax`, but over the last axis by default."""
    return _core.nn_softmax(x, axis)


def log_softmax(x: ArrayLike, axis: int = -1) -> Array:
    """`pullback.log_softmax`, but over the last axis by default."""
    return _core.nn_log_softmax(x, axis)


def sigmoid_cross_entropy(logits: ArrayLike, labels: ArrayLike) -> Array:
    """The binary cross-entropy of `sigmoid(logits)`, element by element.

    Args:
        logits: The log-odds.
        labels: In [0, 1]: a scalar, or an array with the shape of `logits`.

    Raises:
        ValueError: `labels` has another shape, or is out of range.
    """
    return _core.nn_sigmoid_cross_entropy(logits, labels)


def softmax_cross_entropy(logits: ArrayLike, labels: ArrayLike) -> Array:
    """The cross-entropy of `softmax(logits)`, for each example.

    Args:
        logits: The classes are the last axis.
        labels: Integer classes without that axis, or probabilities with the shape of `logits`.

    Raises:
        ValueError: `labels` has another shape, or a probability is out of range.
        IndexError: A class is negative or too large.
    """
    return _core.nn_softmax_cross_entropy(logits, labels)
