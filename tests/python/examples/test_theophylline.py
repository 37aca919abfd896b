import numpy as np
import pytest
from numpy.testing import assert_allclose

import theophylline
from csv_columns import DataError, read_columns


def test_the_concentration_is_batemans():
    times = np.array([0.0, 0.5, 3, 3, 24])
    exact = 4 / 0.5 * 1.5 / (1.5 - 0.08) * (np.exp(-0.08 * times) - np.exp(-1.5 * times))
    assert_allclose(theophylline.concentration([1.5, 0.04, 0.5], 4.0, times), exact, rtol=1e-5)


def test_samples_in_any_order_and_number_are_grouped():
    times = np.array([2.0, 1, 1, 3, 4, 5])
    study = theophylline.by_subject(np.array(list("abacda")), np.ones(6), times, 10 * times)
    assert study.times.tolist() == [[1, 2, 5], [1, 1, 1], [3, 3, 3], [4, 4, 4]]
    assert study.levels[study.is_seen].tolist() == [10, 20, 50, 10, 30, 40]


@pytest.mark.parametrize(
    ("subjects", "doses", "level", "message"),
    [
        ("aabbc", [1, 1, 1, 1, 1], 1, "has 3"),
        ("aabcd", [1, 2, 1, 1, 1], 1, "subject a has several doses"),
        ("aabcd", [1, 1, 1, 1, 1], 0, "no sample"),
    ],
)
def test_an_unusable_study_is_refused(subjects, doses, level, message):
    with pytest.raises(DataError, match=message):
        theophylline.by_subject(
            np.array(list(subjects)), np.array(doses), np.arange(5.0), np.full(5, level)
        )


def test_the_intervals_cover_a_planted_population_with_missing_samples():
    study = theophylline.simulate(theophylline.PLANTED)
    study.is_seen[::3, -1] = False
    study.levels[::3, -1] *= 5
    fit, _ = theophylline.fit(study)
    assert fit.ok
    for key, values in theophylline.PLANTED.items():
        for index, value in np.ndenumerate(values):
            low, high = theophylline.interval(fit, key, *index)
            assert value / 3 < low < value < high < 3 * value


def test_the_real_study_matches_laplace_on_the_closed_form(real_data):
    columns = read_columns(real_data("mixed/theophylline.csv"), theophylline.COLUMNS)
    fit, _ = theophylline.fit(theophylline.by_subject(*columns))
    assert fit.ok and abs(fit.value - 180.153286) < 1e-4
    assert_allclose(fit.params["typical"], [1.5789, 0.040037, 0.45749], rtol=1e-3)
