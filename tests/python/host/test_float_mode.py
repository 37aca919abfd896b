"""Results do not depend on the floating-point mode of the thread that calls."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import pullback as pb

pytestmark = pytest.mark.skipif(
    (platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"),
    reason="it writes the mode into glibc's fenv_t",
)

MODES = {"flush to zero": 0x8040, "round upwards": 0x4000}
TINY = 2.0**-1060


def environment():
    """Its last word is the MXCSR."""
    words = (ctypes.c_uint32 * 8)()
    ctypes.CDLL("libm.so.6").fegetenv(words)
    return words


@contextlib.contextmanager
def hosts_mode(bits):
    before, changed = environment(), environment()
    changed[7] |= bits
    ctypes.CDLL("libm.so.6").fesetenv(changed)
    try:
        yield
        assert environment()[7] & bits == bits
    finally:
        ctypes.CDLL("libm.so.6").fesetenv(before)


def stepped(x):
    sgd = pb.optim.SGD(x, lr=0.3)
    sgd.step(x)
    return sgd.params


CALLS = {
    "operator": lambda x: x / 3,
    "sum": lambda x: pb.sum(x * 0.1),
    "cast": lambda x: pb.astype(x * 2.0**920 / 3, np.float32),
    "product": lambda x: x[:2500].reshape(50, 50) @ pb.full((50, 50), 0.1),
    "jit": lambda x: pb.jit(lambda x: pb.log(x) + x)(x),
    "folded constant": lambda x: pb.jit(lambda y: y * (pb.asarray(TINY) / 3))(1.0),
    "gradient": pb.grad(lambda x: pb.sum(x * x * 0.1)),
    "loop": lambda x: pb.fori_loop(0, 5, lambda _, y: y * 0.9, x[0]),
    "optimiser": stepped,
}


@pytest.mark.parametrize("bits", MODES.values(), ids=MODES)
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_bits_are_those_of_the_standard_mode(call, bits):
    x = pb.asarray(TINY * np.arange(1, 200_000))
    with hosts_mode(bits):
        result = call(x)
    assert np.all(np.asarray(result) != 0)
    assert np.asarray(result).tobytes() == np.asarray(call(x)).tobytes()
