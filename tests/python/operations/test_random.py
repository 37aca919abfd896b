"""Draws against a Threefry in Python's integers, and layers against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import pullback as pb
from checker import LENGTHS, Arg, Case, Failure, check_each
from pullback import _core, nn, random
from threefry_reference import each_word, normal, permutation, randint, signed, threefry, uniform


# Counter, key and result, from the file kat_vectors of Random123.
@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        (0, 0, 0x6B200159_99BA4EFE),
        (0xFFFFFFFF_FFFFFFFF, 0xFFFFFFFF_FFFFFFFF, 0x1CB996FC_BB002BE7),
        (0x243F6A88_85A308D3, 0x13198A2E_03707344, 0xC4923A9C_483DF7A0),
    ],
)
def test_threefry_gives_the_published_vectors(counter, key, expected):
    assert threefry(key, counter) == expected
    for mode in (_core.threefry, pb.jit(_core.threefry)):
        result = mode(np.full(3, signed(key)), np.full(3, signed(counter)))
        assert np.asarray(result).tolist() == [signed(expected)] * 3


def test_normal_draws_are_the_quantiles_of_their_bits_in_the_tails_too():
    words = np.asarray(random.bits(random.key(0), 2_000_000)).view(np.uint64)
    expected = special.ndtri(((words >> np.uint64(12)) + 0.5) / 2**52)
    assert expected.min() < -4.5 and expected.max() > 4.5
    assert_allclose(random.normal(random.key(0), 2_000_000), expected, rtol=3e-15)


def integers(*shape, low=-(2**63), high=2**63):
    return Arg(*shape, make=lambda rng, shape: rng.integers(low, high, shape))


def power_step(w, u):
    right = u @ w / np.linalg.norm(u @ w)
    return w / np.linalg.norm(w @ right), w @ right / np.linalg.norm(w @ right)


KEY = integers()
ONE = np.int64(1)
LOGITS = Arg("n", "m", low=-5, high=5)

CASES = [
    Case(
        "bits and keys",
        lambda key, x: [random.bits(key, x.shape), random.split(key, x.shape[0])],
        [KEY, integers("n", 2)],
        lambda key, x: [
            each_word(signed, key, x.shape, np.int64),
            np.array([signed(threefry(key, ~i)) for i in range(len(x))], np.int64),
        ],
    ),
    Case(
        "fold_in",
        random.fold_in,
        [KEY, KEY],
        lambda key, data: np.int64(signed(threefry(threefry(key, 2**63), data))),
    ),
    Case(
        "uniform",
        lambda key, a, b: random.uniform(key, (2, a.shape[0]), minval=a, maxval=b),
        [KEY, Arg("n"), Arg(low=2, high=3)],
        lambda key, a, b: a + (b - a) * uniform(key, (2, len(a))),
        failures=[Failure((ONE, np.ones(2), 0.5), ValueError, "not negative")],
        float32=False,
    ),
    Case(
        "normal",
        lambda key, x: x * random.normal(key, x.shape, x.dtype),
        [KEY, Arg("n", 2)],
        lambda key, x: x * normal(key, x.shape),
    ),
    Case(
        "bernoulli",
        random.bernoulli,
        [KEY, Arg("n", low=0)],
        lambda key, p: uniform(key, p.shape) < p,
    ),
    Case(
        "randint",
        lambda key, a, b: random.randint(key, a.shape, a, b),
        [KEY, integers("n", high=0), integers("n", low=0)],
        randint,
    ),
    Case("permutation", random.permutation, [KEY, Arg("n", 2)], permutation),
    Case(
        "dropout",
        lambda key, x: nn.dropout(key, x, 0.25),
        [KEY, Arg("n", 2)],
        lambda key, x: x * (uniform(key, x.shape) >= 0.25) / 0.75,
    ),
    Case(
        "activations",
        lambda x: [nn.relu(x), nn.leaky_relu(x, 0.2), nn.elu(x, 1.5), nn.gelu(x), nn.silu(x)],
        [Arg("n", low=-3, high=3)],
        lambda x: [
            np.where(x > 0, x, 0),
            np.where(x > 0, x, 0.2 * x),
            np.where(x > 0, x, 1.5 * np.expm1(x)),
            x * special.ndtr(x),
            x * special.expit(x),
        ],
    ),
    Case(
        "softmax",
        lambda x: [nn.softmax(x), nn.log_softmax(x)],
        [LOGITS],
        lambda x: [special.softmax(x, -1), special.log_softmax(x, -1)],
    ),
    Case(
        "sigmoid_cross_entropy",
        nn.sigmoid_cross_entropy,
        [Arg("n", low=-5, high=5), Arg("n", low=0.1, high=0.9)],
        lambda x, y: np.logaddexp(0, x) - x * y,
        failures=[
            Failure((np.ones(3), np.ones((3, 1))), pb.ShapeError, "labels"),
            Failure((np.ones(2), [-1.0, 1.0]), ValueError, r"\[0, 1\]"),
        ],
    ),
    Case(
        "softmax_cross_entropy",
        lambda x, k, y: [nn.softmax_cross_entropy(x, k), nn.softmax_cross_entropy(x, y)],
        [LOGITS, integers("n", low=0, high=2), Arg("n", "m", low=0.1, high=0.9)],
        lambda x, k, y: [
            special.logsumexp(x, -1) - x[np.arange(len(x)), k],
            -np.sum(y * special.log_softmax(x, -1), -1),
        ],
        failures=[Failure((np.ones((1, 2)), [-1], np.ones((1, 2))), IndexError, "2 classes")],
    ),
    Case(
        "mlp",
        lambda x, w, b, v, c: nn.mlp([(w, b), (v, c)], x),
        [Arg("n", 2), Arg(2, "m"), Arg("m"), Arg("m", 1), Arg(1)],
        lambda x, w, b, v, c: np.tanh(x @ w + b) @ v + c,
    ),
    # Its derivative holds the singular vectors fixed, so test_nn.py checks it at convergence.
    Case(
        "spectral_norm",
        nn.spectral_norm,
        [Arg("n", "m"), Arg("n")],
        power_step,
        lengths=LENGTHS[1:],
        order=0,
    ),
]
test_operation = check_each(CASES)
