"""R-hat and the effective sample size, against ArviZ and closed forms."""

import numpy as np
import pytest
import scipy.signal

import pullback as pb


def autoregressive(memory, shape, seed=0):
    noise = np.random.default_rng(seed).normal(size=shape)
    return scipy.signal.lfilter([1], [1, -memory], noise, axis=1)


CHAINS = {
    "independent": autoregressive(0, (4, 500)),
    "antithetic": autoregressive(-0.5, (4, 500)),
    "slow": autoregressive(0.97, (4, 3000)),
    "odd length": autoregressive(0.5, (3, 333)),
    "shifted": autoregressive(0.3, (4, 400)) + [[0], [0], [0], [0.3]],
    "wider": autoregressive(0.3, (4, 400)) * [[1], [1], [1], [3]],
    "ties": np.round(autoregressive(0.6, (4, 400))),
    "heavy": autoregressive(0.4, (2, 600)) / autoregressive(0, (2, 600), seed=1),
}


@pytest.mark.parametrize("name", CHAINS)
def test_against_arviz(name):
    arviz, draws = pytest.importorskip("arviz"), CHAINS[name]
    rhat, bulk, tail = pb._core.mixing(draws)
    assert np.isclose(rhat, arviz.rhat(draws), rtol=1e-10)
    assert np.isclose(bulk, arviz.ess(draws), rtol=0.02)
    assert np.isclose(tail, arviz.ess(draws, method="tail"), rtol=0.03)


@pytest.mark.parametrize("memory", [-0.3, 0.5, 0.95])
def test_the_size_of_an_autoregression(memory):
    size = pb.infer.ess({"x": autoregressive(memory, (4, 50_000, 2))})["x"]
    assert np.allclose(size, 200_000 * (1 - memory) / (1 + memory), rtol=0.1)


def test_draws_that_say_nothing():
    draws = np.ones((2, 10, 3))
    draws[1, :, 1], draws[0, 4, 2] = 2, np.nan
    same, stuck, spoiled = pb.infer.rhat(draws)
    assert same == 1
    assert stuck > 100
    assert np.isnan(spoiled)
    assert np.isnan(pb.infer.ess(np.arange(6.0).reshape(2, 3)))
    with pytest.raises(pb.ShapeError, match=r"\(chain, draw\)"):
        pb.infer.rhat(np.ones(10))
