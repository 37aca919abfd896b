import numpy as np
import scipy.fft
from numpy.testing import assert_allclose

import aquifer
from support import rms


def test_a_uniform_aquifer_has_the_drawdown_of_the_sine_series():
    side, wells = aquifer.SIDE, np.array([[5, 30], [20, 11]])
    pumping = np.zeros((side, side))
    pumping[*wells[0]] = 1
    along = 2 - 2 * np.cos(np.pi * np.arange(1, side + 1) / (side + 1))
    drawdown = scipy.fft.idstn(scipy.fft.dstn(pumping, 1) / (along[:, None] + along), 1)
    assert_allclose(aquifer.readings(np.zeros(side * side), wells), np.log(drawdown[*wells[1]]))


def test_the_prior_has_a_variance_of_about_one_away_from_the_edge():
    impulse = np.zeros((aquifer.SIDE, aquifer.SIDE))
    impulse[24, 24] = 1
    assert_allclose(np.sum(np.asarray(aquifer.field(impulse.ravel())) ** 2), 1, rtol=0.05)


def test_the_recovered_field_fits_to_the_noise_and_predicts_new_wells():
    truth, data = aquifer.simulate(seed=1)
    found = aquifer.recover(data)
    assert 0.5 * aquifer.NOISE < rms(aquifer.readings(found) - data) < aquifer.NOISE
    assert rms(found - truth) < 0.6 * rms(truth)
    new = lambda log_k: aquifer.readings(log_k, aquifer.WELLS + 3)
    assert rms(new(found) - new(truth)) < 0.4 * rms(new(0 * truth) - new(truth))
    assert len(aquifer.plot(truth, found).axes) == 3
