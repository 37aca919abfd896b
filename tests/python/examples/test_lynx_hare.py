import numpy as np
import pytest
from numpy.testing import assert_allclose

import lynx_hare
import lynx_hare_posterior
from csv_columns import DataError, read_columns


def test_the_fit_recovers_simulated_rates():
    values = [0.7, 0.04, 0.5, 0.01, 40, 9]
    fit = lynx_hare.fit(*lynx_hare.simulate(values, noise=0.02))
    assert np.all(np.abs(np.log(fit.values / values)) < 3 * fit.errors)
    assert np.all(fit.errors < 0.02)


def test_swapped_columns_are_refused():
    years, counts = lynx_hare.simulate([0.7, 0.04, 0.5, 0.01, 40, 9], noise=0.02)
    with pytest.raises(DataError, match="swapped"):
        lynx_hare.fit(years, counts[:, ::-1])


def test_the_pelts_give_the_rates_of_carpenters_case_study(real_data):
    years, *columns = read_columns(real_data("lynx_hare.csv"), lynx_hare.COLUMNS)
    fit = lynx_hare.fit(years, np.stack(columns, axis=1))
    assert_allclose(fit.values[:4], [0.55, 0.028, 0.80, 0.024], rtol=0.05)


def posterior(years, counts):
    samples = lynx_hare_posterior.sample(years, counts, chains=2, tune=400, draws=600)
    assert samples.ok, samples.message
    draws = lynx_hare_posterior.pooled(samples)
    rates = np.stack([draws[name] for name in "abcd"], axis=1)
    return rates, lynx_hare_posterior.check(draws, years, counts)


def test_the_posterior_covers_planted_rates_in_other_units():
    planted = np.array([0.55, 2.8e-5, 0.8, 2.4e-5, 33e3, 6e3])
    rates, checks = posterior(*lynx_hare.simulate(planted, noise=0.15))
    assert np.all(np.abs(rates.mean(axis=0) - planted[:4]) < 3 * rates.std(axis=0))
    assert np.all(rates.std(axis=0) < 0.12 * planted[:4])
    assert np.all(checks["covered"] > 0.85) and np.all(checks["p"] > 0.01)


def test_the_pelts_give_posteriordbs_posterior_and_correlated_residuals(real_data):
    rates, checks = posterior(*lynx_hare.load(real_data("lynx_hare.csv")))
    assert_allclose(rates.mean(axis=0), [0.5469, 0.02775, 0.8001, 0.02409], rtol=0.02)
    assert_allclose(rates.std(axis=0), [0.06305, 0.004155, 0.08937, 0.003528], rtol=0.15)
    assert checks["p"][0] < 0.01
