"""Transforms, filters and images."""

import numpy as np
import pytest
from scipy import fft, ndimage, signal

import pullback as pb
from counterparts.against_library import agrees

X = np.random.default_rng(0).normal(size=(5, 6))

USES = {
    "fft": lambda call, x: abs(call(fft.fftshift, call(fft.fft, x, 7, 0, "ortho", True, 2))),
    "rfftn": lambda call, x: call(fft.irfftn, call(fft.rfftn, x=x, workers=-1) ** 2, s=(4, 5)),
    "dct": lambda call, x: call(fft.idct, x, 3, None, 0, "ortho", False, None, False),
    "fftfreq": lambda call, x: call(np.fft.fftfreq, 4, x[0, 0]) + call(fft.rfftfreq, 6, d=x[0, 1]),
    "convolutions": lambda call, x: call(
        signal.convolve2d, call(signal.oaconvolve, x, x[:2], "same"), x[:2, :3], boundary="wrap"
    ),
    "lfilter": lambda call, x: call(signal.lfilter, [x[0, 0], 1], [2, x[0, 1]], x[1], zi=x[2, :1]),
    "images": lambda call, x: call(
        ndimage.map_coordinates, call(ndimage.gaussian_filter, x, 0.8), x[:2] + 2, order=1
    ),
}


@pytest.mark.parametrize("name", USES)
def test_against_scipy(name):
    agrees(USES[name], X, batches=False)


def test_in_plain_python():
    def energy(rate):
        smooth = signal.lfilter([1 - rate], [1, -rate], X[0])
        return np.sum(abs(fft.rfft(smooth)) ** 2)

    slope = (energy(0.5 + 1e-6) - energy(0.5 - 1e-6)) / 2e-6
    assert float(pb.grad(pb.traceable(energy))(0.5)) == pytest.approx(slope, rel=1e-7)
