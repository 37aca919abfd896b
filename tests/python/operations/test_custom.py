"""Custom rules and callbacks, in the one-call checker."""

import numpy as np

import pullback as pb
from checker import Arg, Case, check_each


@pb.custom_jvp
def wave(x, k):
    return pb.sin(k * x), pb.cos(k * x), pb.sum(x > 0)


@wave.defjvp
def _(primals, tangents):
    (x, k), (x_dot, k_dot) = primals, tangents
    sine, cosine, count = wave(x, k)
    phase_dot = k * x_dot + k_dot * x
    return (sine, cosine, count), (cosine * phase_dot, -sine * phase_dot, None)


@pb.custom_vjp
def grown(a, x):
    return pb.exp(a @ x)


def grown_forward(a, x):
    y = grown(a, x)
    return y, {"a": a, "x": x, "y": y}


def grown_backward(saved, y_bar):
    z_bar = y_bar * saved["y"]
    return z_bar[:, None] * saved["x"], z_bar @ saved["a"]


grown.defvjp(grown_forward, grown_backward)


@pb.custom_vjp
def outside_exp(x):
    return pb.callback(np.exp, x, x)


outside_exp.defvjp(lambda x: (outside_exp(x),) * 2, lambda y, y_bar: (y * y_bar,))


@pb.custom_jvp
def outside_product(a, x):
    return pb.callback(np.matmul, pb.zeros(a.shape[0], dtype=a.dtype), a, x)


@outside_product.defjvp
def _(primals, tangents):
    (a, x), (a_dot, x_dot) = primals, tangents
    return outside_product(a, x), a_dot @ x + a @ x_dot


@pb.custom_jvp
def reversed_copy(x):
    return pb.callback(np.flip, x, x)


# A rule may apply a custom function to a tangent, and that is transposed by its own rule.
@pb.custom_vjp
def flipped(x):
    return reversed_copy(x)


flipped.defvjp(lambda x: (flipped(x), None), lambda _, y_bar: (flipped(y_bar),))
reversed_copy.defjvp(lambda xs, dots: (reversed_copy(*xs), flipped(*dots)))

CASES = [
    Case(
        "custom_jvp",
        wave,
        [Arg("n"), Arg()],
        lambda x, k: (np.sin(k * x), np.cos(k * x), np.sum(x > 0)),
        order=3,
    ),
    Case("custom_vjp", grown, [Arg("n", "m"), Arg("m")], lambda a, x: np.exp(a @ x), order=3),
    Case("callback in custom_vjp", outside_exp, [Arg("n", 2)], np.exp),
    Case("callback in custom_jvp", outside_product, [Arg("n", "m"), Arg("m")], np.matmul),
    Case("linear callback", lambda x: reversed_copy(x) * x, [Arg("n")], lambda x: x[::-1] * x),
]

test_operation = check_each(CASES)
