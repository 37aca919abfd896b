"""The workloads of `in_pullback` in TensorFlow, with TensorFlow Probability."""

import types
from collections.abc import Callable
from typing import Any

import tensorflow as tf

import models
from models import Call, Ode

xp = types.SimpleNamespace(floor=tf.floor, where=tf.where, cos=tf.cos, mean=tf.reduce_mean)


def _gradient(loss: Callable[..., Any], *args: Any, xla: bool = False) -> Call:
    @tf.function(jit_compile=xla)
    def gradient(x: Any, *data: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            value = loss(x, *data)
        return tape.gradient(value, x)

    tensors = [tf.constant(arg) for arg in args]
    return lambda: gradient(*tensors)


def ode(model: Ode, rtol: float = models.RTOL) -> Call:
    import tensorflow_probability as tfp  # Slow to import, and needed here alone.

    solver = tfp.math.ode.DormandPrince(rtol=rtol, atol=rtol * models.ATOL / models.RTOL)
    field = lambda t, y, p: tf.stack(model.slopes(xp, t, y, p))
    t0, y0, ts = map(tf.constant, (model.ts[0], model.y0, model.ts))
    loss = lambda p: model.loss(xp, solver.solve(field, t0, y0, ts, constants={"p": p}).states)
    return _gradient(loss, model.parameters, xla=True)


def small_cholesky() -> Call:
    loss = lambda a, weights: tf.reduce_sum(tf.linalg.cholesky(a) * weights)
    return _gradient(loss, models.positive_definite(20_000, 8), models.lower_triangle(8))


def chain() -> Call:
    def loss(table: Any, features: Any, used: Any, rows: Any) -> Any:
        return tf.reduce_mean(tf.gather(tf.tanh(table @ tf.gather(features, used)), rows) ** 2)

    return _gradient(loss, *models.chain_data())
