"""`categorical` and `choice`. Each draw is fixed by its key."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import special, stats

import pullback as pb
from pullback import random

KEY = random.key(2026)
COUNT = 50_000
LEVEL = 1e-3


def has_probabilities(draws, p):
    seen = np.bincount(np.asarray(draws), minlength=len(p))
    possible = p > 0
    expected = p[possible] * seen.sum() / p.sum()
    return not seen[~possible].any() and stats.chisquare(seen[possible], expected).pvalue > LEVEL


def test_each_row_has_its_probabilities():
    rows = np.array([[-np.inf, 0, 1, -np.inf, -2, -np.inf], [3, 2, 1, 0, 0, 0]])
    logits = np.stack([rows + 1e6, rows[::-1] - 1e6])[:, None]
    draws = np.asarray(random.categorical(KEY, np.moveaxis(logits, -1, 1), 1, (2, COUNT, 2)))
    for i, j in np.ndindex(2, 2):
        assert has_probabilities(draws[i, :, j], special.softmax(logits[i, 0, j]))


@pytest.mark.parametrize("unit", [1e-320, 1, 3e307])
def test_weights_have_any_scale(unit):
    p = np.array([0, 1, 5, 0, 2, 0])
    assert has_probabilities(random.choice(KEY, 6, COUNT, p=p * unit), p)
    first = pb.vmap(lambda key: random.choice(key, 6, (), False, p * unit))
    assert has_probabilities(first(random.split(KEY, COUNT)), p)


@pytest.mark.parametrize(
    ("draw", "p"),
    [
        (lambda key, p: random.choice(key, 5, 3, False), np.full(5, 0.2)),
        (lambda key, p: random.choice(key, 5, 3, False, p), np.array([0.1, 0.2, 0, 0.3, 0.4])),
        (
            lambda key, p: random.categorical(key, pb.log(p), shape=(3, 2), replace=False)[:, 1],
            np.array([[0.5, 0.2, 0.1, 0.2, 0], [0.1, 0.2, 0, 0.3, 0.4]]),
        ),
    ],
)
def test_draws_without_replacement_follow_each_other(draw, p):
    triples = np.asarray(pb.vmap(lambda key: draw(key, p))(random.split(KEY, COUNT)))
    last, expected = np.atleast_2d(p)[-1], np.zeros((5, 5, 5))
    for i, j, k in itertools.permutations(range(5), 3):
        expected[i, j, k] = last[[i, j, k]].prod() / (1 - last[i]) / (1 - last[i] - last[j])
    assert has_probabilities(triples @ [25, 5, 1], expected.ravel())


def test_no_array_has_an_element_for_each_draw_and_class():
    n = 300_000  # Such an array would take 720 GB.
    logits = np.log(np.arange(n) + 0.5)
    mapped = pb.vmap(lambda key: random.categorical(key, np.stack([logits, logits]))[1])
    for draws in (random.categorical(KEY, logits, shape=n), mapped(random.split(KEY, n))):
        assert stats.kstest((np.asarray(draws) / n) ** 2, "uniform").pvalue > LEVEL
    few = np.asarray(random.choice(KEY, 2**62, 1000, False))
    assert stats.kstest(few / 2**62, "uniform").pvalue > LEVEL


def test_choice_takes_slices_along_an_axis():
    x = np.arange(24).reshape(2, 4, 3)
    for replace in (True, False):
        picks = np.asarray(random.choice(KEY, 4, (2, 2), replace))
        assert_array_equal(random.choice(KEY, x, (2, 2), replace, axis=-2), x[:, picks])
        assert random.choice(KEY, 0, 0, replace).shape == (0,)
    assert has_probabilities(random.choice(KEY, 7, COUNT), np.ones(7))
    assert_array_equal(np.sort(np.asarray(random.choice(KEY, 5000, 5000, False))), range(5000))


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: random.categorical(KEY, [0, np.inf]), ValueError, "inf"),
        (lambda: random.categorical(KEY, [0, np.nan]), ValueError, "NaN"),
        (lambda: random.categorical(KEY, np.ones((2, 0))), ValueError, "no classes"),
        (lambda: random.categorical(KEY, 1.0), pb.ShapeError, "axis"),
        (lambda: random.categorical(KEY, np.eye(2), shape=3), pb.ShapeError, "categorical"),
        (lambda: random.categorical(KEY, np.eye(2), shape=()), pb.ShapeError, "categorical"),
        (lambda: random.categorical(KEY, [0, -np.inf], 0, 2, False), ValueError, "positive"),
        (lambda: random.choice(KEY, 0), ValueError, "nothing"),
        (lambda: random.choice(KEY, -1), ValueError, "negative"),
        (lambda: random.choice(KEY, 2.5), TypeError, "integer"),
        (lambda: random.choice(KEY, 3, -1), pb.ShapeError, "negative"),
        (lambda: random.choice(KEY, 3, 4, False), ValueError, "there are 3"),
        (lambda: random.choice(KEY, 3, 2, False, [1, 0, 0]), ValueError, "positive"),
        (lambda: random.choice(KEY, 3, p=[1, 1]), pb.ShapeError, "`p`"),
        (lambda: random.choice(KEY, 2, p=[2, -1]), ValueError, "negative"),
    ],
)
def test_bad_arguments_are_refused(call, error, match):
    with pytest.raises(error, match=match) as raised:
        call()
    assert isinstance(raised.value, pb.Error) and "test_picks.py:" in str(raised.value)
