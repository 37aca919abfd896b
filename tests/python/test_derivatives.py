"""grad, jvp and vjp: nesting, trees, singular points, and gradients that must not be dropped."""

import collections
import dataclasses
import math
import threading

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import pullback as pb

MODES = {"eager": lambda f: f, "jit": pb.jit}
in_each_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def slope(f):
    return lambda x: pb.jvp(f, (x,), (1.0,))[1]


@in_each_mode
@pytest.mark.parametrize("steps", ["rrrr", "ffff", "rfrf", "frrf"])
def test_fourth_derivative_in_any_nesting(mode, steps):
    f = lambda x: x * pb.exp(2 * x)
    for step in steps:
        f = mode(pb.grad(f) if step == "r" else slope(f))
    assert_allclose(f(0.3), (16 * 0.3 + 32) * math.exp(0.6), rtol=1e-13)


@in_each_mode
@pytest.mark.parametrize("outer", [pb.grad, slope])
@pytest.mark.parametrize("inner", [pb.grad, slope])
def test_nested_derivatives_do_not_confuse_their_variables(mode, outer, inner):
    assert mode(outer(lambda x: x * inner(lambda y: x + y)(x)))(2.0) == 1
    assert mode(outer(lambda x: x * inner(lambda y: x * y)(3.0)))(2.0) == 4


Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Spring:
    stiffness: float
    label: str = dataclasses.field(default="coil", metadata={"static": True})

    def __post_init__(self):
        assert self.stiffness > 0


@in_each_mode
def test_a_gradient_has_the_structure_of_its_argument(mode):
    f = lambda p: p["z"].first * p["z"].second[0] - p["a"].stiffness ** 2
    g = mode(pb.grad(f))({"z": Pair(2.0, [3.0, None]), "a": Spring(4.0), "unused": np.ones(2)})
    assert list(g) == ["z", "a", "unused"]
    assert g["z"] == Pair(3.0, [2.0, None])
    assert (g["a"].stiffness, g["a"].label) == (-8, "coil")
    assert g["unused"].tolist() == [0, 0]


@in_each_mode
def test_argnums_aux_and_keywords(mode):
    f = lambda a, n, b, scale: (scale * a * b**n, {"sum": a + b, "name": "aux"})
    (value, aux), slopes = mode(pb.value_and_grad(f, (0, -1), has_aux=True))(2.0, 2, 3.0, scale=10)
    assert (value, aux, slopes) == (180, {"sum": 5, "name": "aux"}, (90, 120))


def test_the_same_array_as_two_arguments_has_two_gradients():
    x = pb.asarray(3.0)
    assert pb.grad(lambda a, b: a * a * b, (0, 1))(x, x) == (18, 9)


def test_back_may_be_called_again_and_batched():
    x = np.array([1.0, 2.0])
    _, back = pb.vjp(lambda x: x * pb.sum(x), x)
    jacobian = np.outer(x, [1, 1]) + 3 * np.eye(2)
    assert_allclose([back(row)[0] for row in np.eye(2)], jacobian)
    assert_allclose(pb.vmap(back)(np.eye(2))[0], jacobian)


def test_python_control_flow_sees_the_numbers():
    def collapse(x):
        while x > 1:
            x = x / 2
        return x if x > 0 else -3 * x

    assert [pb.grad(collapse)(x) for x in (5.0, -1.0)] == [1 / 8, -3]
    assert pb.grad(lambda x: x if x > 0 else 0)(-1.0) == 0


@in_each_mode
def test_a_branch_that_is_not_taken_adds_nothing(mode):
    f = lambda x: pb.where(x > 0, pb.log(x) / x, x * x) ** 2
    for derivative in (pb.grad, slope):
        assert mode(derivative(f))(-2.0) == -32
        assert mode(derivative(pb.grad(f)))(-2.0) == 48
        assert mode(derivative(slope(f)))(0.0) == 0


@in_each_mode
def test_a_masked_row_of_nans_stays_out_of_a_product(mode):
    data = np.array([[1.0, 2.0], [np.nan, np.inf]])
    f = lambda w: pb.sum(pb.where([True, False], data @ w, 0.0))
    assert mode(pb.grad(f))(np.ones(2)).tolist() == [1, 2]


@in_each_mode
def test_conventions_at_kinks_and_zeros(mode):
    for derivative in (pb.grad, slope):
        assert mode(derivative(abs))(0.0) == 0
        assert mode(derivative(lambda x: pb.maximum(x, 1.0)))(1.0) == 0.5
        assert mode(derivative(lambda x: pb.min(pb.stack([x, 1.0, 1.0, 4.0]))))(1.0) == 1 / 3
        powers = [mode(derivative(lambda x, p=p: x**p))(0.0) for p in (0.0, 1.0, 2.0, 2.5, 0.5)]
        assert powers == [0, 1, 0, 0, np.inf]
        assert mode(derivative(lambda p: 0.0**p))(2.0) == 0
        assert np.isnan(mode(derivative(lambda x: pb.maximum(x, 0.0)))(np.nan))


@in_each_mode
def test_the_square_of_a_magnitude_is_smooth_at_zero(mode):
    squares = [
        lambda x: pb.sum(abs(x) ** 2),
        lambda x: pb.linalg.norm(x) ** 2,
        lambda x: pb.sum(pb.square(pb.linalg.vector_norm(x[:, None], axis=0))),
        lambda x: (lambda length: length * length)(pb.linalg.norm(x)),
    ]
    for f in squares:
        assert mode(pb.hessian(f))(np.zeros(2)).tolist() == [[2, 0], [0, 2]]


@in_each_mode
def test_stop_gradient_survives_a_trace(mode):
    assert pb.grad(mode(lambda x: x * pb.stop_gradient(x)))(3.0) == 3
    assert pb.grad(lambda x: x * float(pb.stop_gradient(x)))(3.0) == 3


def store_in_numpy(x):
    np.zeros(2)[0] = x


@pytest.mark.parametrize(
    "convert",
    [
        store_in_numpy,
        scipy.special.logsumexp,
        float,
        int,
        math.sin,
        np.asarray,
        lambda x: np.array([x, x]),
        lambda x: x.item(),
        np.float64,
    ],
)
def test_a_conversion_that_would_drop_a_gradient_raises(convert):
    with pytest.raises(pb.TraceError, match=r"stop_gradient.*test_derivatives.py:\d+"):
        pb.grad(lambda x: x + pb.sum(convert(x)))(1.0)


def test_a_value_used_on_another_thread_raises():
    errors = []

    def use(x):
        with pytest.raises(pb.TraceError, match="thread") as raised:
            x * x
        errors.append(raised)

    def f(x):
        thread = threading.Thread(target=use, args=(x,))
        thread.start()
        thread.join()
        return x

    pb.grad(f)(1.0)
    assert len(errors) == 1


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: pb.grad(pb.sin)(1), pb.TraceError, "1.0 for 1"),
        (lambda: pb.grad(pb.sin)(np.ones(2)), pb.ShapeError, r"scalar.*\(2,\)"),
        (lambda: pb.grad(lambda x: x > 0)(1.0), pb.TraceError, "bool"),
        (lambda: pb.grad(lambda x: (x, x))(1.0), pb.TraceError, "has_aux"),
        (lambda: pb.grad(pb.sin, has_aux=True)(1.0), TypeError, "pair"),
        (lambda: pb.grad(pb.sin, argnums=1)(1.0), ValueError, "argnums"),
        (lambda: pb.grad(pb.sin)("one"), TypeError, "'one'"),
        (lambda: pb.grad(3.0), TypeError, "function"),
        (lambda: pb.jvp(pb.sin, (np.ones(2),), (np.ones(3),)), pb.ShapeError, r"\(3,\).*\(2,\)"),
        (lambda: pb.jvp(pb.sin, (1.0,), (1.0, 1.0)), ValueError, "structure"),
        (lambda: pb.vjp(pb.sin, np.ones(2))[1](1.0), pb.ShapeError, "cotangent"),
    ],
)
def test_misuse_names_the_cause_and_the_line(call, error, message):
    with pytest.raises(error, match=message + r".*test_derivatives.py:\d+") as raised:
        call()
    assert isinstance(raised.value, pb.Error)


def test_an_exception_in_the_function_leaves_nothing_behind():
    def broken(x):
        raise KeyError(x.shape)

    for transform in (pb.grad, pb.jit, pb.vmap):
        for _ in range(100):
            with pytest.raises(KeyError):
                transform(broken)(np.ones(1))
    assert pb.grad(pb.square)(2.0) == 4


def test_a_very_deep_graph_is_differentiated_and_freed():
    def deep(x):
        for _ in range(200_000):
            x = -x
        return x

    assert pb.grad(deep)(1.0) == 1


DERIVATIVES = {
    "grad": lambda f, x: pb.grad(f)(x),
    "jvp": lambda f, x: pb.jvp(f, (x,), (x,)),
    "vjp": pb.vjp,
    "hessian": lambda f, x: pb.hessian(f)(x),
}


@pytest.mark.parametrize("name", DERIVATIVES)
@pytest.mark.parametrize("size", [2, 300])
def test_a_leaked_value_can_be_read_but_not_computed_with(name, size):
    cache = []

    def f(x):
        if not cache:
            cache.append(2 * x)
        return pb.sum(cache[0] * x)

    x = np.ones(size)
    DERIVATIVES[name](f, x)
    (leaked,) = cache
    uses = [pb.sin, pb.sum, pb.jit(pb.sin), pb.vmap(pb.sin), lambda _: pb.jit(f)(x)]
    for use in [*uses, lambda _: pb.grad(f)(x)]:
        with pytest.raises(pb.TraceError, match=r"made at test_d.*leaked.*has_aux.*test_d"):
            use(leaked)
    assert np.asarray(leaked).tolist() == [2] * size and pb.all(leaked > 1) and "2." in repr(leaked)
    assert pb.sum(pb.stop_gradient(leaked)) == 2 * size
