"""Transforms in the slope of a solve."""

import numpy as np
import pytest

import pullback as pb


def test_rounding_at_the_nodes_of_a_wave_is_no_jump():
    wavenumbers = 2 * np.pi * np.arange(17)
    wave = np.sin(2 * np.pi * np.arange(32) / 32)
    heat = lambda t, y, d: pb.fft.irfft(-d * wavenumbers**2 * pb.fft.rfft(y))
    crest = lambda d: pb.ode.solve(heat, wave, [0, 0.1], d).y_end[8]
    rate = 0.1 * wavenumbers[1] ** 2
    assert float(pb.grad(crest)(0.01)) == pytest.approx(-rate * np.exp(-0.01 * rate), rel=1e-6)
