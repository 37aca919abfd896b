import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from numpy.testing import assert_allclose

import co2_forecast
import pullback as pb
from csv_columns import DataError, read_columns
from support import on_bounds, rms


def reference_loss(logs, years, centred):
    a, b, c, d, e, f, g, i, j, noise = np.exp(logs)
    lag = np.subtract.outer(years, years)
    covariance = (
        a**2 * np.exp(-(lag**2) / (2 * b**2))
        + c**2 * np.exp(-(lag**2) / (2 * d**2) - 2 * np.sin(np.pi * lag) ** 2 / e**2)
        + f**2 / (1 + lag**2 / (2 * g**2))
        + i**2 * np.exp(-(lag**2) / (2 * j**2))
        + noise**2 * np.eye(len(years))
    )
    log_density = scipy.stats.multivariate_normal(cov=covariance).logpdf(centred)
    return -log_density - len(years) * np.log(2 * np.pi) / 2


@pytest.mark.parametrize("count", [2, 31])
def test_the_likelihood_and_its_gradient_against_scipy(count):
    rng = np.random.default_rng(0)
    logs, data = rng.normal(0, 0.3, 10), (rng.uniform(0, 5, count), rng.normal(size=count))
    named = dict(zip(co2_forecast.START, logs, strict=True))
    value, gradient = pb.value_and_grad(co2_forecast.loss)(named, *data)
    assert_allclose(value, reference_loss(logs, *data))
    differences = scipy.optimize.approx_fprime(logs, reference_loss, 1e-7, *data)
    assert_allclose([gradient[name] for name in named], differences, atol=1e-6 * count)


# No weather is planted, so its time scale may end on a plateau.
@pytest.mark.filterwarnings("ignore:.*plateau:pullback.optim.FitWarning")
def test_the_forecast_continues_a_planted_trend_and_season():
    years = 1990 + np.arange(180) / 12
    truth = 350 + 1.5 * (years - 1990) + 3 * np.sin(2 * np.pi * years)
    measured = truth + np.random.default_rng(0).normal(0, 0.2, len(years))
    result = co2_forecast.forecast(years[:144], measured[:144], years[144:])
    assert rms(result.mean - truth[144:]) < 0.2
    assert np.all((result.deviation > 0.15) & (result.deviation < 0.4))
    assert "irregular_size" in on_bounds(result.fit)  # None is planted.


def test_the_packaged_record_becomes_months():
    years, co2 = co2_forecast.monthly_means(*co2_forecast.packaged_record())
    assert 1958 < years[0] < 1959 and 2001 < years[-1] < 2002 and 515 < len(years) < 530
    assert 310 < co2.min() < co2.max() < 380


def test_a_short_record_is_refused(tmp_path):
    (tmp_path / "short.csv").write_text("decimal_year,co2_ppm\n1990.5,354\n2010.5,390\n")
    with pytest.raises(DataError, match="needs 120 months .* has 1"):
        co2_forecast.main(tmp_path / "short.csv")


def test_the_real_record(real_data):
    years, co2 = read_columns(real_data("co2_mauna_loa_monthly.csv"), co2_forecast.COLUMNS)
    result = co2_forecast.forecast(years[:-120], co2[:-120], years[-120:])
    assert rms(result.mean - co2[-120:]) <= 2
    assert result.fit.ok and not on_bounds(result.fit)
