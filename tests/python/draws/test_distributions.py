"""Every draw is fixed by its key, so a statistical test that passes once passes always."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

import pullback as pb
from pullback import random

KEY = random.key(2024)
COUNT = 200_000
LEVEL = 1e-3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_continuous_draws_have_their_distributions(dtype):
    normal = np.asarray(random.normal(KEY, COUNT, dtype))
    uniform = np.asarray(random.uniform(KEY, COUNT, dtype, -1, 3))
    assert normal.dtype == uniform.dtype == dtype
    assert stats.kstest(normal, "norm").pvalue > LEVEL
    assert stats.normaltest(normal).pvalue > LEVEL
    assert stats.kstest(uniform, "uniform", (-1, 4)).pvalue > LEVEL


def test_discrete_draws_have_their_distributions():
    heads = int(pb.sum(random.bernoulli(KEY, 0.03, COUNT)))
    assert stats.binomtest(heads, COUNT, 0.03).pvalue > LEVEL
    values, counts = np.unique(np.asarray(random.randint(KEY, COUNT, -3, 4)), return_counts=True)
    assert values.tolist() == list(range(-3, 4)) and stats.chisquare(counts).pvalue > LEVEL


def test_a_range_near_the_word_size_is_not_biased():
    # A remainder of 64 bits would hit the first third twice as often, and a product every third.
    draws = np.asarray(random.randint(KEY, COUNT, -(2**63), 2**62))
    assert stats.kstest(draws / 2.0**62, "uniform", (-2, 3)).pvalue > LEVEL
    assert stats.chisquare(np.bincount(draws % 3)).pvalue > LEVEL


def test_every_permutation_is_as_likely():
    orders = np.asarray(pb.vmap(lambda key: random.permutation(key, 4))(random.split(KEY, 24_000)))
    seen, counts = np.unique(orders, axis=0, return_counts=True)
    assert list(map(tuple, seen)) == list(itertools.permutations(range(4)))
    assert stats.chisquare(counts).pvalue > LEVEL


def test_related_keys_give_unrelated_streams():
    keys = [KEY, random.key(2025), *random.split(KEY), random.fold_in(KEY, 0)]
    keys += [random.fold_in(KEY, 1), random.fold_in(KEY, -1)]
    words = np.concatenate([np.asarray(random.bits(key, 1000)) for key in keys] + [keys])
    assert len(np.unique(words)) == len(words)
    streams = [np.asarray(random.normal(key, COUNT)) for key in keys]
    correlations = np.corrcoef([*streams, np.roll(streams[0], 1)]) - np.eye(len(keys) + 1)
    assert np.abs(correlations).max() < 4 / np.sqrt(COUNT)


def draws(key, n):
    return [
        *(random.normal(key, n, dtype) for dtype in (np.float32, np.float64)),
        *(random.uniform(key, n, dtype, 0.1, 0.7) for dtype in (np.float32, np.float64)),
        random.bernoulli(key, 0.3, n),
        random.randint(key, n, 0, 1000, np.int32),
        random.permutation(key, n),
    ]


@pytest.mark.parametrize("n", [1, 37, 3000, 300_000])
def test_every_mode_gives_the_same_bits(n):
    def on_threads(count):
        previous = pb.num_threads()
        pb.set_num_threads(count)
        try:
            return draws(KEY, n)
        finally:
            pb.set_num_threads(previous)

    open_size = pb.jit(lambda key, x: draws(key, x.shape[0]), shapes=[None, (None,)])
    keys = pb.stack([random.key(1), KEY])
    results = [
        on_threads(3),
        pb.jit(lambda key: draws(key, n))(KEY),
        open_size(KEY, np.zeros(n)),
        [x[1] for x in pb.vmap(lambda key: draws(key, n))(keys)],
    ]
    expected = on_threads(1)
    for result in results:
        for got, wanted in zip(result, expected, strict=True):
            assert_array_equal(np.asarray(got), np.asarray(wanted), strict=True)


def test_the_ends_of_a_range():
    narrow = np.asarray(random.uniform(KEY, 1000, np.float32, 2.0**23, 2.0**23 + 2))
    assert set(narrow.tolist()) == {2.0**23, 2.0**23 + 1}
    assert float(random.uniform(KEY, minval=2, maxval=2)) == 2
    assert np.asarray(random.bernoulli(KEY, [0, 1], (1000, 2))).mean(0).tolist() == [0, 1]
    assert int(random.randint(KEY, (), 2**31 - 1, 2**31, np.int32)) == 2**31 - 1


def test_a_key_survives_storage():
    expected = float(random.normal(KEY))
    for restored in (pickle.loads(pickle.dumps(KEY)), np.asarray(KEY), random.key(int(KEY))):
        assert float(random.normal(restored)) == expected


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: random.key(1.5), TypeError, "integer scalar"),
        (lambda: random.key([1, 2]), TypeError, "integer scalar"),
        (lambda: random.normal(0, 3), TypeError, "random.key"),
        (lambda: random.normal(np.zeros(()), 3), TypeError, "random.key"),
        (lambda: random.normal(random.split(KEY), 3), pb.ShapeError, "vmap"),
        (lambda: random.normal(KEY, (2, -1)), pb.ShapeError, "negative"),
        (lambda: random.normal(KEY, 3, np.int32), TypeError, "float32 or float64"),
        (lambda: random.split(KEY, -1), ValueError, "negative"),
        (lambda: random.uniform(KEY, 3, maxval=np.inf), ValueError, "finite"),
        (lambda: random.uniform(KEY, 3, maxval=np.ones(2)), pb.ShapeError, "random.uniform"),
        (lambda: random.bernoulli(KEY, np.nan), ValueError, r"\[0, 1\]"),
        (lambda: pb.jit(random.bernoulli)(KEY, 1.5), ValueError, r"\[0, 1\]"),
        (lambda: random.randint(KEY, 3, 2, 2), ValueError, "below"),
        (lambda: random.randint(KEY, 3, 0, 2.5), TypeError, "integers"),
        (lambda: random.randint(KEY, 3, 0, 2**40, np.int32), ValueError, "int32"),
        (lambda: random.permutation(KEY, -1), ValueError, "negative"),
        (lambda: random.permutation(KEY, np.ones(3), axis=1), pb.ShapeError, "axis"),
    ],
)
def test_bad_arguments_are_refused(call, error, match):
    with pytest.raises(error, match=match) as raised:
        call()
    assert isinstance(raised.value, pb.Error) and "test_distributions.py:" in str(raised.value)
