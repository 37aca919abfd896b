import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pullback as pb
from pullback import nn, random

KEY = random.key(7)


def test_initial_weights_keep_the_variance():
    params = nn.mlp_init(KEY, [400, 100, 100], np.float32)
    assert [(w.shape, b.shape) for w, b in params] == [((400, 100), (100,)), ((100, 100), (100,))]
    for w, b in params:
        assert w.dtype == b.dtype == np.float32 and not np.asarray(b).any()
        assert stats.kstest(np.asarray(w).ravel() * np.sqrt(w.shape[0]), "norm").pvalue > 1e-3
    assert nn.mlp(params, np.ones(400, np.float32), nn.leaky_relu).dtype == np.float32


def test_a_network_learns_exclusive_or():
    x, labels = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
    loss = lambda params: pb.mean(nn.softmax_cross_entropy(nn.mlp(params, x), labels))
    adam, gradient = pb.optim.Adam(nn.mlp_init(KEY, [2, 8, 2]), lr=0.05), pb.jit(pb.grad(loss))
    for _ in range(200):
        adam.step(gradient(adam.params))
    assert float(loss(adam.params)) < 0.01


def test_dropout_at_the_ends_of_its_range():
    x = np.array([1.0, np.inf, -2], np.float32)
    assert_array_equal(np.asarray(nn.dropout(KEY, x, 0.0)), x, strict=True)
    assert_array_equal(nn.dropout(KEY, x, 1.0), 0)
    assert_array_equal(pb.grad(lambda x: pb.sum(nn.dropout(KEY, x, 1.0)))(x), 0)


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_spectral_norm_converges_in_value_and_derivative(side, size):
    rng = np.random.default_rng(0)
    w, weights = size * rng.standard_normal((5, 3)), rng.standard_normal((5, 3))
    u = np.ones(w.shape[side])
    for _ in range(300):
        scaled, u = nn.spectral_norm(w, u)
    left, (sigma, *_), right = np.linalg.svd(w)
    assert_allclose(scaled, w / sigma, rtol=1e-12)
    expected = (weights - np.sum(weights * w / sigma) * np.outer(left[:, 0], right[0])) / sigma
    gradient = pb.grad(lambda w: pb.sum(weights * nn.spectral_norm(w, u)[0]))(w)
    assert_allclose(gradient, expected, rtol=1e-9)


def test_spectral_norm_leaves_a_zero_matrix_and_its_vector():
    w, u = nn.spectral_norm(np.zeros((2, 3)), [1.0, 2.0])
    assert not np.asarray(w).any() and np.asarray(u).tolist() == [1, 2]


def test_extreme_logits():
    logits = np.array([-np.inf, -800, 40, 800, np.inf])
    assert_allclose(nn.sigmoid_cross_entropy(logits, 1), [np.inf, 800, np.exp(-40), 0, 0])
    slopes = pb.grad(lambda x: pb.sum(nn.sigmoid_cross_entropy(x, 1)))(logits)
    assert_allclose(slopes, [-1, -1, -np.exp(-40), 0, 0])
    masked = np.array([1000, -np.inf, 1000])
    for labels in (0, [1.0, 0, 0], [True, False, False]):
        value, slopes = pb.value_and_grad(nn.softmax_cross_entropy)(masked, labels)
        assert_allclose(value, np.log(2))
        assert_allclose(slopes, [-0.5, 0, 0.5])
    for activation in (nn.gelu, nn.silu):
        assert_array_equal(activation([-np.inf, np.inf, np.nan]), [0, np.inf, np.nan])


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: nn.mlp_init(KEY, [3]), ValueError, "two or more"),
        (lambda: nn.mlp_init(KEY, [3, 0, 1]), ValueError, "positive"),
        (lambda: nn.mlp([], np.ones(2)), ValueError, "one layer"),
        (lambda: nn.mlp([np.ones((2, 2))], np.ones(2)), TypeError, "pairs"),
        (lambda: nn.mlp(nn.mlp_init(KEY, [2, 3]), np.ones(3)), pb.ShapeError, "layer 0"),
        (lambda: nn.mlp(nn.mlp_init(KEY, [2, 3]), np.ones(2), "relu"), TypeError, "function"),
        (lambda: nn.dropout(KEY, np.ones(2), 1.5), ValueError, "1.5"),
        (lambda: nn.spectral_norm(np.ones((2, 3)), np.ones(4)), pb.ShapeError, "sides"),
        (lambda: nn.spectral_norm(np.ones((2, 3)), np.zeros(2)), ValueError, "random one"),
        (lambda: nn.softmax_cross_entropy(np.ones((2, 3)), [0, 3]), IndexError, "3 classes"),
        (lambda: nn.softmax_cross_entropy(np.ones((2, 3)), [[0], [1]]), pb.ShapeError, "labels"),
    ],
)
def test_bad_arguments_are_refused(call, error, match):
    with pytest.raises(error, match=match) as raised:
        call()
    assert isinstance(raised.value, pb.Error) and "test_nn.py:" in str(raised.value)
