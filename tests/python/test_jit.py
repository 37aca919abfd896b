"""jit: what is traced and compiled when, run-time sizes, and their errors."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pullback as pb
from pullback import _core


def counted(f):
    def wrapper(*args):
        wrapper.traces += 1
        return f(*args)

    wrapper.traces = 0
    return wrapper


def test_one_trace_serves_every_size():
    f = counted(lambda x: pb.sum((x - pb.mean(x)) ** 2) / (x.shape[0] - 1))
    gradient = pb.jit(pb.grad(f), shapes=[(None,)])
    for n in (5, 0, 2, 3000):
        x = np.arange(n) ** 2.0
        assert_allclose(gradient(x), 2 * (x - x.sum() / max(n, 1)) / (n - 1), atol=1e-9)
    assert f.traces == 1


def test_a_new_size_or_new_numbers_compile_nothing():
    def model(scale, shapes=None):
        return pb.jit(pb.grad(lambda x: pb.sum(pb.tanh(scale * x[:, None] - x))), shapes=shapes)

    model(0.123, [(None,)])(np.ones(20))
    before = _core.kernels_compiled()
    for scale, n in ((0.456, 20), (0.123, 77), (-9.1, 2)):
        model(scale, [(None,)])(np.ones(n))
    assert _core.kernels_compiled() == before
    # Fixed sizes have code for each short length, and for a few ranges of long ones.
    for n in (20, 64, 100):
        model(0.123)(np.ones(n))
    before = _core.kernels_compiled()
    for n in (*range(17, 300), 2001):
        model(10 + n / 7)(np.ones(n))
    assert _core.kernels_compiled() == before


def test_new_dtypes_structures_and_static_values_trace_again():
    f = counted(lambda x, power: pb.tree.map(lambda leaf: leaf**power, x))
    g = pb.jit(f, static_argnums=1)
    calls = [(np.ones(2), 2), (np.ones(2, "f4"), 2), ([np.ones(2)], 2), (np.ones(2), 2.0)]
    for args in calls * 2:
        g(*args)
    assert f.traces == len(calls)


def test_calls_that_differ_only_in_structure_are_told_apart():
    echo = pb.jit(lambda *args: args)
    calls = [([1.0, 2.0],), ((1.0, 2.0),), (1.0, [2.0]), ([1.0], 2.0), (1.0, None), (None, 1.0)]
    calls += [({"a": 1.0, "b": 2.0},), ({"b": 1.0, "a": 2.0},), ({"é": 1.0},), ({"σ": 1.0},)]  # noqa: RUF001
    for args in calls * 2:
        assert repr(pb.tree.map(float, echo(*args))) == repr(args)


def test_python_scalars_and_sizes_stay_weak():
    f = lambda x, s: x * (s * 2) / x.shape[0] * x.shape[0] ** -2
    assert pb.jit(f, shapes=[(None,), None])(np.ones(2, "f4"), 1.5).dtype == np.float32
    assert pb.jit(f)(np.ones(2, "f4"), np.float64(1.5)).dtype == np.float64


def test_shapes_for_a_tree():
    f = counted(lambda data, w: data["x"] @ w - data["y"][0])
    g = pb.jit(f, shapes=[{"y": [("n",)], "x": ("n", 2)}, None])
    for n in (1, 4):
        assert g({"x": np.ones((n, 2)), "y": (np.ones(n),)}, np.ones(2)).tolist() == [1] * n
    assert f.traces == 1


def test_sizes_with_one_name_are_known_to_agree():
    def f(x, y):
        assert x.shape == y.shape
        return x + y

    assert pb.jit(f, shapes=[("n",), ("n",)])(np.ones(2), np.ones(2)).tolist() == [2, 2]


def test_an_unknown_size_does_not_broadcast_because_it_is_one():
    for f in (pb.add, pb.grad(lambda x, y: pb.sum(x + y))):
        with pytest.raises(pb.ShapeError, match=r"sizes are 1 and 3.*test_jit.py"):
            pb.jit(f, shapes=[(None,), (None,)])(np.ones(3), np.ones(1))


def test_an_index_is_checked_even_if_nothing_reads_the_result():
    with pytest.raises(IndexError, match=r"index 7.*size 3.*test_jit.py"):
        pb.jit(lambda x, i: (x[i], x)[1])(np.ones(3), np.array([7]))


def test_jit_inside_jit_with_open_sizes():
    inner = pb.jit(lambda x, y: pb.concat([x, x * y]))
    outer = pb.jit(lambda x: pb.sum(inner(x, x)), shapes=[(None,)])
    assert [outer(np.full(n, 2.0)) for n in (0, 1, 4)] == [0, 6, 24]


def test_a_captured_traced_value_is_not_remembered():
    box = []
    scaled = pb.jit(lambda x: x * box[-1] ** 2)

    def f(scale):
        box.append(scale)
        return scaled(1.0)

    assert [pb.grad(f)(scale) for scale in (1.0, 5.0)] == [2, 10]


@pytest.mark.parametrize("transform", [pb.jit, pb.vmap])
def test_a_leaked_value_names_where_it_was_made_and_used(transform):
    leaked = []
    transform(lambda x: leaked.append(2 * x))(np.ones(2))
    for use in (pb.sin, np.asarray, pb.jit(pb.sin), pb.jit(lambda _: leaked[0])):
        with pytest.raises(pb.TraceError, match=r"made at test_jit.py:\d+, has leaked"):
            use(leaked[0])


@pytest.mark.parametrize(
    ("f", "shapes", "error", "message"),
    [
        (lambda x, y: x if x[0] > 0 else y, None, pb.TraceError, "pb.where"),
        (lambda x, y: np.zeros(int(x.shape[0])), [(None,), None], pb.TraceError, "size"),
        (lambda x, y: len(x), [(None,), None], pb.TraceError, r"x.shape\[0\]"),
        (lambda x, y: x, [("n",), ("n",)], pb.ShapeError, r"\(3,\).*n = 2"),
        (lambda x, y: x, [(4,), None], pb.ShapeError, "must be 4"),
        (lambda x, y: x, [(None, None), None], pb.ShapeError, "2 axes"),
        (lambda x, y: x, [(None,)], ValueError, "structure"),
        (lambda x, y: x, [(-1,), None], ValueError, "None for any"),
        (lambda x, y: x, [2, 3], ValueError, "shape should be"),
        (lambda x, y: pb.zeros(x.shape[0] - 3), [(None,), None], pb.ShapeError, "negative"),
    ],
)
def test_misuse_names_the_cause_and_the_line(f, shapes, error, message):
    with pytest.raises(error, match=message + r".*test_jit.py:\d+"):
        pb.jit(f, shapes=shapes)(np.ones(2), np.ones(3))


def test_arguments_that_are_not_arrays():
    with pytest.raises(TypeError, match="argument 1 holds 'tanh'.*static_argnums"):
        pb.jit(lambda x, name: x)(1.0, "tanh")
    with pytest.raises(TypeError, match="hashable"):
        pb.jit(lambda x, sizes: x, static_argnums=1)(1.0, [1])


def cube(x):
    return x**3


def test_methods_and_pickles():
    class Model:
        scale = 2.0
        apply = pb.jit(lambda self, x: self.scale * x, static_argnums=0)

    assert Model().apply(4.0) == 8
    assert pickle.loads(pickle.dumps(pb.jit(cube)))(2.0) == 8


def test_explain_shows_what_is_fused():
    text = pb.explain(lambda x: pb.sum(pb.exp(x) * x), np.ones(9))
    assert text.count("fused kernel") == 1
    assert [name in text for name in ("exp(", "multiply(", "sum[", "test_jit.py")] == [True] * 4


def test_results_do_not_depend_on_the_number_of_threads():
    x = np.random.default_rng(0).standard_normal((700, 1501))
    f = lambda x: [pb.sum(pb.exp(x) * x, axis) for axis in (None, 0, 1)] + [x.T + 1]
    default, results = pb.num_threads(), []
    try:
        for count in (1, 3):
            pb.set_num_threads(count)
            results.append(f(pb.asarray(x)) + pb.jit(f)(x))
    finally:
        pb.set_num_threads(default)
    for one, three in zip(*results, strict=True):
        assert_array_equal(one, three)


def test_threads_trace_compile_and_call_at_once():
    shared = pb.jit(pb.grad(lambda x: pb.sum(pb.sin(x) * x)))

    def work(n):
        x = np.linspace(0, 1, n % 5 + 1)
        assert_allclose(shared(x), np.sin(x) + x * np.cos(x), atol=1e-15)
        return float(pb.jit(pb.grad(lambda s: s ** (n % 4 + 1.0)))(1.0))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(24))) == [n % 4 + 1 for n in range(24)]
