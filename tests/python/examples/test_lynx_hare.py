import numpy as np
import pytest
from numpy.testing import assert_allclose

import lynx_hare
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
