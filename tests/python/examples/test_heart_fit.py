import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import heart_beats
import heart_fit
import heart_likelihood
import heart_model
from csv_columns import DataError, read_columns
from support import lag_one, on_bounds, rms

TIMES = np.arange(0, 20, 0.008)


def sine(period):
    return 100 + 20 * np.sin(2 * np.pi * TIMES / period)


def test_the_model_conserves_blood_and_has_normal_pressures():
    states = np.asarray(heart_model.simulate({}, np.linspace(9, 10, 200)))
    volumes = np.r_[np.ones(4), 1.2, 60, 10, 16, np.zeros(4)]
    assert_allclose(states @ volumes, heart_model.INITIAL_STATE @ volumes, rtol=1e-10)
    pressure = states[:, heart_model.SYSTEMIC_PRESSURE]
    assert 70 < pressure.min() < 90 and 110 < pressure.max() < 130


def test_the_settled_pressure_is_the_one_that_a_long_run_reaches():
    changes = {"period": 0.7, "systemic_arteries.compliance": 0.8, "aorta.impedance": 0.1}
    edges = 0.7 * np.linspace(-0.2, 0.8, 11)
    times = 0.7 * (99.8 + (np.arange(2000) + 0.5) / 2000)
    states = np.asarray(heart_model.simulate(changes, times))
    # The aorta's pressure divides the drop from the ventricle between the valve and the impedance.
    active = np.asarray(heart_model.activation(times / 0.7, 0.34, 0.17))
    ventricle = (0.08 + 2.75 * active) * (states[:, 1] - 5)
    aorta = states[:, 4] + np.maximum(ventricle - states[:, 4], 0) * 0.1 / 0.1075
    settled = heart_model.settled_pressure(changes, edges)
    assert_allclose(settled, aorta.reshape(10, -1).mean(axis=1), rtol=1e-4)


def test_twice_the_flow_makes_the_same_pressure():
    usual = heart_model.DEFAULTS | {"aorta.impedance": 0.1}
    doubled = {name: 2 * x for name, x in usual.items() if name.endswith(("volume", "compliance"))}
    halved = ("elastance", "resistance", "inertance", "impedance")
    doubled |= {name: x / 2 for name, x in usual.items() if name.endswith(halved)}
    start = heart_model.INITIAL_STATE * np.repeat([2, 1, 2], 4)
    edges = np.linspace(0, 0.8, 11)
    expected = heart_model.settled_pressure(usual, edges)
    assert_allclose(heart_model.settled_pressure(doubled, edges, start), expected, rtol=1e-4)


def test_the_mean_beat_of_a_sine_wave_in_any_order():
    beats = heart_beats.cut(TIMES[::-1], sine(0.9)[::-1])
    assert_allclose(beats.period, 0.9, rtol=1e-3)
    expected = 100 + 20 * np.sin(2 * np.pi * (heart_beats.PHASES - 0.2))
    assert_allclose(beats.mean, expected, atol=0.05)


@pytest.mark.parametrize(
    ("times", "pressure", "message"),
    [
        (TIMES, 0 * TIMES + 90, "finds 0"),
        (TIMES[:300], sine(0.9)[:300], "finds 2"),  # The first peak has no whole upstroke.
        (1000 * TIMES, sine(0.9), "in seconds"),
        (TIMES.round(1), sine(0.9), "twice"),
    ],
)
def test_an_unusable_recording_is_refused(times, pressure, message):
    with pytest.raises(DataError, match=message):
        heart_beats.cut(times, pressure)


@pytest.fixture(scope="module")
def patient():
    return heart_likelihood.calibrate(heart_beats.cut(*heart_fit.simulate_patient()))


def test_the_intervals_cover_the_planted_values_despite_the_models_error(patient):
    for name, value in heart_fit.PLANTED.items():
        low, high = patient.interval(name)
        assert 0.85 * value < low < value < high < 1.15 * value
    plain, white = heart_fit.residuals(patient)
    assert lag_one(plain) > 0.9 and abs(lag_one(white)) < 0.28


def test_only_what_is_free_of_the_flows_scale_is_determined(patient):
    factors = heart_likelihood.uncertain_factors(patient, [10.0, 1000.0])
    for name in ["ventricles.contraction", "impedance x compliance", "elastance x compliance"]:
        assert factors[name][0] < 1.3
    for name in set(heart_fit.PLANTED) - {"ventricles.contraction"}:
        assert factors[name][0] > 2 and factors[name][1] > 8
    assert factors["pulmonary_veins.inertance"][0] > 9


def test_the_real_recording(real_data):
    beats = heart_beats.cut(*read_columns(real_data("abp_mimic3_s00001.csv"), heart_fit.COLUMNS))
    result = heart_likelihood.calibrate(beats)
    plain, white = heart_fit.residuals(result)
    assert result.fit.ok and not on_bounds(result.fit)
    assert rms(plain) < 1.7 and 0.8 < rms(white) < 1.2 and abs(lag_one(white)) < 0.28
    low, high = result.band()
    assert np.mean((low < beats.pressures) & (beats.pressures < high)) > 0.93
    assert np.mean(high - low) < 5 * beats.pressures.std(axis=0).mean()


def test_the_benchmarks_time_the_same_model(monkeypatch):
    """Theirs is written apart, for any array library, since the peers run without pullback."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "bench")
    heart = importlib.import_module("models").HEART
    assert_allclose(heart.y0, heart_model.INITIAL_STATE)
    rng = np.random.default_rng(0)
    for t in np.linspace(0, 1, 25):
        y = rng.uniform(1, 150, 12)
        ours = heart_model.circulation(t, y, heart_model.DEFAULTS)
        assert_allclose(ours, heart.slopes(np, t, y, heart.parameters), rtol=1e-10)
