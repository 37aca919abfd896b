"""Fourier, cosine and sine transforms."""

import numpy as np
import scipy.fft

import pullback as pb
from checker import Arg, Case, Failure, check_each


def case(name, f, args, **options):
    """`f(fft, ...)` gives a list of arrays, which are compared part by part."""

    def with_module(module):
        return lambda *xs: [part for z in f(module, *xs) for part in parts(z)]

    return Case(name, with_module(pb.fft), args, with_module(scipy.fft), **options)


def parts(z):
    return [z.real, z.imag] if z.dtype.kind == "c" else [z]


CASES = [
    case(
        "fft",
        lambda fft, x, y: [fft.fft(x + 1j * y, axis=0), fft.ifft(x, norm="ortho")],
        [Arg("n", "k"), Arg("n", "k")],
        lengths=(1, 2, 7, 8),
        failures=[Failure((np.ones((0, 2)),) * 2, ValueError, "at least 1, but is 0")],
    ),
    case(
        "rfft",
        lambda fft, x: [fft.irfft(fft.rfft(x, axis=0) ** 2, x.shape[0], 0), fft.hfft(x * 1j + 1)],
        [Arg("n", "m")],
        lengths=(1, 2, 7),
    ),
    case(
        "dct",
        lambda fft, x: [fft.dct(x, 1, axis=0), fft.idct(x, 2, 4), fft.dst(x, 2, norm="ortho")],
        [Arg("m", "k")],
        lengths=(0, 1, 6),
        failures=[Failure((np.ones((1, 2)),), ValueError, "at least 2, but is 1")],
    ),
]

test_operation = check_each(CASES)
