"""The bridge to TensorFlow, against closed forms and TensorFlow's own rules."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_heart
import pullback as pb
from pullback.interop import to_tensorflow

TIMES = np.array([0.5, 1.0, 2.0])


@pytest.fixture(params=["eager", "graph"])
def mode(request):
    return tf.function if request.param == "graph" else lambda f: f


def value_and_gradients(f, *inputs):
    with tf.GradientTape() as tape:
        tape.watch([x for x in inputs if x.dtype.is_floating])
        value = f(*inputs)
    return value, tape.gradient(value, inputs)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_trees_integers_variables_and_plain_values(mode, dtype):
    def f(p, rows, *, scale, power):
        picked = p["x"][0][rows]
        y = pb.sum(scale * picked**power * p["w"])
        return {"y": y, "unused": 2 * picked, "best": pb.argmax(picked)}

    bridged = to_tensorflow(f, sparse=False)
    x, w = tf.Variable([1.0, 2, 3], dtype=dtype), tf.Variable(0.5, dtype=dtype)

    @mode
    def step(rows):
        with tf.GradientTape() as tape:
            out = bridged({"x": [x], "w": w}, rows, scale=0.1, power=2)
        return out, tape.gradient(out["y"], [x, w])

    out, (x_bar, w_bar) = step(tf.constant([0, 2, 0]))
    assert out["y"].dtype == x_bar.dtype == dtype
    assert out["best"] == 1
    assert_allclose([out["y"], *x_bar, w_bar], [0.55, 0.2, 0, 0.3, 1.1], rtol=1e-6)


def test_one_trace_serves_every_size():
    traces = []

    def factor(a):
        traces.append(a.shape)
        return pb.linalg.cholesky(a @ a.mT + pb.eye(3))

    bridged = to_tensorflow(factor)

    @tf.function(input_signature=[tf.TensorSpec([None, 3, None], tf.float64)])
    def ours(a):
        assert bridged(a).shape.as_list() == [None, 3, 3]
        return value_and_gradients(bridged, a)

    same = lambda a: tf.linalg.cholesky(a @ tf.linalg.matrix_transpose(a) + np.eye(3))
    for members, columns in [(1, 2), (5, 1), (2, 7)]:
        a = tf.constant(np.random.default_rng(0).normal(size=(members, 3, columns)))
        for actual, expected in zip(ours(a), value_and_gradients(same, a), strict=True):
            assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)
    assert len(traces) == 1


@pytest.mark.parametrize("graph", ["none", "around the tape", "inside the tape"])
def test_the_backward_pass_does_not_solve_again(decay, graph):
    bridged = to_tensorflow(decay)
    total = lambda rate: tf.reduce_sum(bridged(rate, TIMES))
    inner = tf.function(total) if graph == "inside the tape" else total
    both = lambda rate: value_and_gradients(inner, rate)
    both = tf.function(both) if graph == "around the tape" else both
    for calls, rate in enumerate([0.7, 0.2], 1):
        value, (slope,) = both(tf.constant(rate, tf.float64))
        exact = np.exp(-rate * TIMES)
        assert_allclose([value, slope], [exact.sum(), -TIMES @ exact], rtol=1e-8)
        assert decay.calls == calls


def test_third_order_through_slices(mode):
    bridged = to_tensorflow(lambda x: pb.sum(pb.sin(x[np.array([2, 0])])))

    x = tf.constant(TIMES)
    assert_allclose(mode(slope_of(slope_of(slope_of(bridged))))(x), -np.cos(TIMES) * [1, 0, 1])


def test_the_gradient_of_a_long_loop():
    sine = to_tensorflow(pb.sin)

    def total(x):
        body = lambda i, y: (i + 1, y + sine(i * x))
        return tf.while_loop(lambda i, _: i < 40, body, [tf.zeros_like(x)] * 2)[1]

    _, (slope,) = tf.function(value_and_gradients)(total, tf.constant(0.3, tf.float64))
    assert_allclose(slope, np.arange(40) @ np.cos(0.3 * np.arange(40)))


def test_slices_arrive_as_indexed_slices(mode):
    bridged = to_tensorflow(lambda table, rows: pb.sum(table[rows] ** 2))
    table = tf.Variable(np.arange(2000.0).reshape(1000, 2))
    _, (gradient, _) = mode(value_and_gradients)(bridged, table, tf.constant([70, 3, 70]))
    assert isinstance(gradient, tf.IndexedSlices)
    assert gradient.indices.numpy().tolist() == [3, 70]
    assert gradient.values.numpy().tolist() == [[12, 14], [560, 564]]
    assert gradient.dense_shape.numpy().tolist() == [1000, 2]


def test_writing_to_a_result_changes_nothing_else(mode):
    constant = pb.arange(64.0)
    bridged = to_tensorflow(lambda x: constant)
    shifted = mode(lambda: tf.tensor_scatter_nd_add(bridged(1.0), [[0]], tf.ones(1, tf.float64)))
    assert shifted()[0] == shifted()[0] == 1
    assert constant[0] == 0


def test_a_function_with_no_derivative_fails_only_when_asked_for_one(mode):
    bridged, x = to_tensorflow(lambda x: pb.callback(np.cos, x, x)), tf.constant(TIMES)
    assert_allclose(mode(bridged)(x), np.cos(TIMES))
    with pytest.raises(Exception, match="custom_vjp"):
        mode(value_and_gradients)(bridged, x)


def test_a_result_without_arrays(mode):
    assert mode(to_tensorflow(lambda x: None))(tf.ones(2)) is None


def test_forward_mode():
    x = tf.constant(TIMES)
    with tf.autodiff.ForwardAccumulator(x, 2 * x) as accumulator:
        y = to_tensorflow(pb.sin)(x)
    assert_allclose(accumulator.jvp(y), 2 * TIMES * np.cos(TIMES))


def slope_of(f):
    return lambda x: tf.convert_to_tensor(value_and_gradients(f, x)[1][0])


def jacobian_of(f, method="jacobian", **options):
    def jacobian(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = f(x)
        return getattr(tape, method)(y, x, **options)

    return jacobian


def tangent_of(f):
    def tangent(x):
        with tf.autodiff.ForwardAccumulator(x, 2 * x) as accumulator:
            y = f(x)
        return accumulator.jvp(y)

    return tangent


def mapped(f, by=tf.vectorized_map):
    return lambda x: by(f, x) + x


USES = {
    "gradient of vectorized_map": lambda f: slope_of(mapped(f)),
    "vectorized_map of a gradient": lambda f: mapped(slope_of(f)),
    "curvature of vectorized_map": lambda f: slope_of(slope_of(mapped(f))),
    "gradient of map_fn": lambda f: slope_of(mapped(f, tf.map_fn)),
    "curvature across a function": lambda f: slope_of(slope_of(tf.function(f))),
    "curvature across a gradient's function": lambda f: slope_of(tf.function(slope_of(f))),
    "third order across a function": lambda f: slope_of(slope_of(slope_of(tf.function(f)))),
    "jacobian": jacobian_of,
    "jacobian by a loop": lambda f: jacobian_of(f, experimental_use_pfor=False),
    "batch_jacobian": lambda f: jacobian_of(f, "batch_jacobian"),
    "gradient of a jacobian": lambda f: slope_of(jacobian_of(f)),
    "jacobian of a gradient": lambda f: jacobian_of(slope_of(f)),
    "tangent": tangent_of,
    "tangent of a function": lambda f: tangent_of(tf.function(f)),
    "tangent of a gradient": lambda f: tangent_of(slope_of(f)),
    "gradient of a tangent": lambda f: slope_of(tangent_of(f)),
    "recompute_grad": lambda f: slope_of(tf.recompute_grad(f)),
    "cond": lambda f: slope_of(lambda x: tf.cond(x[0, 0] > 0, lambda: f(x), lambda: x)),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_it_transforms_as_the_same_function_in_tensorflow_does(mode, use):
    x = tf.constant([TIMES, 2 * TIMES])
    ours, same = to_tensorflow(lambda x: pb.sin(x) * x), lambda x: tf.sin(x) * x
    assert_allclose(mode(use(ours))(x), use(same)(x), rtol=1e-12, atol=1e-14)


VARIABLES = {
    "trainable": lambda: tf.Variable(2.0),
    "frozen": lambda: tf.Variable(2.0, trainable=False),
    "Keras": lambda: keras.Variable(2.0),
}


@pytest.mark.parametrize("variable", VARIABLES.values(), ids=VARIABLES)
def test_a_captured_variable_is_refused(mode, variable):
    w = variable()
    with pytest.raises(Exception, match="captures a variable.*as an argument"):
        mode(to_tensorflow(lambda x: x * w))(tf.constant(3.0))
    passed = mode(to_tensorflow(lambda x, w: x * w))
    assert passed(tf.constant(3.0), w) == 6
    w.assign(5.0)
    assert passed(tf.constant(3.0), w) == 15


@pytest.mark.parametrize("read", [tf.exp, float, lambda w: w.numpy(), lambda w: [w, w]])
def test_a_variable_is_refused_however_it_is_read(read):
    w = tf.Variable(2.0)
    with pytest.raises(pb.TraceError, match="captures a variable.*test_tensorflow.py"):
        to_tensorflow(lambda x: x * read(w))(tf.constant(3.0))


def test_a_frozen_variable_that_tensorflow_reads_follows_its_updates():
    w = tf.Variable(2.0, trainable=False)
    f = to_tensorflow(lambda x: x * tf.square(w))
    assert f(1.0) == 4
    w.assign(3.0)
    assert f(1.0) == 9


@pytest.mark.parametrize("variable", VARIABLES.values(), ids=VARIABLES)
def test_jit_follows_a_captured_variable(variable):
    w = variable()
    f = pb.jit(lambda x: x * w)
    assert f(1.0) == 2
    w.assign(3.0)
    assert f(1.0) == 3


def test_a_captured_tensor_is_a_constant_until_it_is_watched():
    w, x = tf.constant(2.0), tf.constant(3.0)
    f = to_tensorflow(lambda x: x * w)
    graph = tf.function(f)
    for g in (f, graph):
        assert slope_of(g)(x) == 2
        assert tangent_of(g)(x) == 12
    with tf.GradientTape() as tape:
        tape.watch(w)
        with pytest.raises(pb.TraceError, match="captures a tensor"):
            f(x)
        y = graph(x) + w * w
    assert np.isnan(tape.gradient(y, w))
    with tf.autodiff.ForwardAccumulator(w, x), pytest.raises(pb.TraceError, match="captures"):
        f(x)


def test_subnormal_numbers_survive(mode):
    x = tf.fill([300_000], -90.0)
    assert_allclose(mode(to_tensorflow(lambda x: pb.log(pb.exp(x))))(x), x, rtol=1e-6)


def test_errors_keep_their_message():
    bridged = to_tensorflow(pb.linalg.cholesky)
    with pytest.raises(pb.linalg.LinAlgError, match="not positive definite"):
        bridged(-tf.eye(2))
    with pytest.raises(tf.errors.OpError, match="not positive definite"):
        tf.function(bridged)(-tf.eye(2))
    with pytest.raises(TypeError, match="object.*test_tensorflow.py"):
        bridged(tf.constant("text"))
    with pytest.raises(ValueError, match="unknown number of axes"):
        tf.function(bridged).get_concrete_function(tf.TensorSpec(None))


def test_keras_fits_through_a_solve_with_a_ragged_last_batch():
    def decayed(rates):
        return pb.ode.solve(lambda t, y, k: -k * y, pb.ones_like(rates), [0, 1], rates).ys[1]

    dense = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    model = keras.Sequential(
        [keras.Input((1,)), dense, keras.layers.Lambda(to_tensorflow(decayed))]
    )
    model.compile(keras.optimizers.SGD(2.0), "mse", jit_compile=False)
    x = np.linspace(0.5, 1, 11, dtype=np.float32)[:, None]
    model.fit(x, np.exp(-0.8 * x), batch_size=4, epochs=12, shuffle=False, verbose=0)
    assert_allclose(dense.kernel.numpy(), [[0.8]], rtol=1e-3)


def test_the_example_trains_a_generator_through_the_heart():
    before, after = keras_heart.train(steps=40, verbose=0)
    assert after < before / 3


@pytest.mark.parametrize("page", ["bridges.md", "coming-from.md"])
def test_docs(run_docs, page):
    run_docs(page, "tensorflow")


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_complex_tensors_have_tensorflows_gradient(wrap):
    def gradients(f):
        z, x = tf.constant([1 + 2j, -0.5j]), tf.constant(0.7, tf.float64)
        with tf.GradientTape() as tape:
            tape.watch([z, x])
            y = tf.reduce_sum(tf.math.imag(f(z, x) * (2 + 1j)))
        return tape.gradient(y, [z, x])

    ours = gradients(wrap(to_tensorflow(lambda z, x: pb.exp(x * z) * pb.conj(z))))
    theirs = gradients(lambda z, x: tf.exp(tf.cast(x, z.dtype) * z) * tf.math.conj(z))
    for actual, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(actual, expected)
