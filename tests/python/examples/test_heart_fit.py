import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import heart_fit
import heart_model
from csv_columns import DataError, read_columns
from support import rms

TIMES = np.arange(0, 20, 0.008)


def sine(period):
    return 100 + 20 * np.sin(2 * np.pi * TIMES / period)


def test_the_model_conserves_blood_and_has_normal_pressures():
    states = np.asarray(heart_model.simulate({}, np.linspace(9, 10, 200)))
    volumes = np.r_[np.ones(4), 1.2, 60, 10, 16, np.zeros(4)]
    assert_allclose(states @ volumes, heart_model.INITIAL_STATE @ volumes, rtol=1e-10)
    pressure = states[:, heart_model.SYSTEMIC_PRESSURE]
    assert 70 < pressure.min() < 90 and 110 < pressure.max() < 130


def test_the_settled_beat_is_the_one_that_a_long_run_reaches():
    changes = {"period": 0.7, "systemic_arteries.compliance": 0.8}
    times = 0.7 * np.linspace(-0.2, 0.8, 11)
    late = heart_model.simulate(changes, times + 100 * 0.7)
    assert_allclose(heart_model.settled(changes, times), late, rtol=1e-4, atol=1e-2)


def test_the_mean_beat_of_a_sine_wave_in_any_order():
    beat = heart_fit.mean_beat(TIMES[::-1], sine(0.9)[::-1])
    assert_allclose(beat.period, 0.9, rtol=1e-3)
    assert_allclose(
        beat.pressure, 100 + 20 * np.sin(2 * np.pi * (heart_fit.PHASES - 0.2)), atol=0.05
    )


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
        heart_fit.mean_beat(times, pressure)


def test_the_fit_recovers_a_simulated_patient():
    patient = {"systemic_arteries.compliance": 0.8, "systemic_arteries.resistance": 1.1}
    beat = heart_fit.mean_beat(*heart_fit.simulate_patient(patient | {"period": 0.7}, noise=0.5))
    fit = heart_fit.fit(beat)
    assert rms(fit.before - beat.pressure) > 10 and rms(fit.after - beat.pressure) < 0.4
    for name, value in patient.items():
        assert_allclose(fit.parameters[name], value, rtol=0.1)


def test_the_real_recording(real_data):
    beat = heart_fit.mean_beat(*read_columns(real_data("abp_mimic3_s00001.csv"), heart_fit.COLUMNS))
    fit = heart_fit.fit(beat)
    assert 6.5 < rms(fit.before - beat.pressure) < 8.5
    assert rms(fit.after - beat.pressure) <= 4.6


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
