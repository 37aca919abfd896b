"""Times a value and gradient through transforms, convolutions and complex arithmetic.

The target is at most 4 times SciPy's value alone, and no more than JAX's value and gradient. Each
gradient is in all the arguments. The arguments of the script choose the workloads.
"""

import importlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from measure import measure
from models import Call

TIMES_SCIPY = 4
FREQUENCIES = 2 * np.pi * np.geomspace(0.1, 1e4, 100_000)


@dataclass(frozen=True)
class Workload:
    """`f(library, *arguments)` is a scalar, and the arguments are normal with these shapes."""

    f: Callable[..., Any]
    shapes: tuple[tuple[int, ...], ...]


def band_pass(lib: Any, x: Any, gain: Any) -> Any:
    """A filter applied to a spectrum."""
    return lib.xp.sum(lib.fft.irfft(gain * lib.fft.rfft(x), x.shape[-1]) ** 2)


def diffraction(lib: Any, aperture: Any, phase: Any) -> Any:
    """A moment of the far field."""
    field = lib.fft.fft2(aperture + 1j * phase)
    return lib.xp.sum((field.real**2 + field.imag**2) ** 2)


def convolution(lib: Any, x: Any, kernel: Any) -> Any:
    """By the library's fastest way. Ours also keeps the accuracy of small outputs."""
    return lib.xp.sum(lib.convolve(x, kernel, mode="same") ** 2)


def impedance(lib: Any, p: Any) -> Any:
    """The misfit of a resistor in series with a constant-phase element and its shunt."""
    r0, r1, q, alpha = (lib.xp.exp(p[i] / 9) for i in range(4))
    z = r0 + 1 / (1 / r1 + q * (1j * lib.xp.asarray(FREQUENCIES)) ** (0.8 * alpha))
    return lib.xp.sum(abs(z - (3 - 1j)) ** 2) + lib.xp.sum(lib.xp.angle(z))


WORKLOADS = {
    "rfft_4096": Workload(band_pass, ((4096,), (2049,))),
    "rfft_65536": Workload(band_pass, ((65536,), (32769,))),
    "rfft_rows": Workload(band_pass, ((256, 1000), (501,))),
    "fft2_512": Workload(diffraction, ((512, 512), (512, 512))),
    "convolve_2000": Workload(convolution, ((200_000,), (2000,))),
    "convolve_100000": Workload(convolution, ((100_000,), (100_000,))),
    "blur_256": Workload(convolution, ((256, 256), (15, 15))),
    "blur_512": Workload(convolution, ((512, 512), (15, 15))),
    "impedance": Workload(impedance, ((4,),)),
}


def prepare(tool: str, name: str) -> Call:
    """The call that `measure` times."""
    workload = WORKLOADS[name]
    rng = np.random.default_rng(0)
    arguments = [rng.normal(size=shape) for shape in workload.shapes]
    top: Any = importlib.import_module(tool)
    if tool == "scipy":
        lib = SimpleNamespace(xp=np, fft=top.fft, convolve=top.signal.fftconvolve)
        return lambda: [workload.f(lib, *arguments)]
    if tool == "jax":
        top.config.update("jax_enable_x64", True)
        convolve = importlib.import_module("jax.scipy.signal").fftconvolve
        lib = SimpleNamespace(xp=top.numpy, fft=top.numpy.fft, convolve=convolve)
    else:
        lib = SimpleNamespace(xp=top, fft=top.fft, convolve=top.signal.convolve)
    both = top.jit(top.value_and_grad(lambda arrays: workload.f(lib, *arrays)))
    arrays = [lib.xp.asarray(each) for each in arguments]

    def call() -> list[Any]:
        value, gradients = both(arrays)
        results = [value, *gradients]
        return top.block_until_ready(results) if tool == "jax" else results

    return call


def shortfalls(name: str) -> list[str]:
    """Prints the workload's row, and returns the targets that it misses."""
    ours, scipy, jax = (
        measure(tool, "signals.prepare", seconds=1, name=name)
        for tool in ("pullback", "scipy", "jax")
    )
    np.testing.assert_allclose(ours.result[0], scipy.result[0], rtol=1e-10)
    np.testing.assert_allclose(
        ours.result[1:], jax.result[1:], atol=1e-9 * abs(jax.result[1:]).max()
    )
    ratios = [ours.median / scipy.median, ours.median / jax.median]
    cells = [f"{each.median * 1e3:.3f}" for each in (ours, scipy, jax)]
    print("|", " | ".join([name, *cells, *(f"{ratio:.2f}" for ratio in ratios)]), "|", flush=True)
    return [
        f"{name} takes {ratio:.2f} times {peer}"
        for ratio, most, peer in zip(ratios, (TIMES_SCIPY, 1), ("SciPy", "JAX"), strict=True)
        if ratio > most
    ]


def main(names: list[str]) -> str | None:
    """Returns what to exit with."""
    if unknown := set(names) - set(WORKLOADS):
        return f"There is no workload {min(unknown)}. Choose from: {', '.join(WORKLOADS)}."
    print("| Workload | pullback, ms | SciPy's value | JAX | Ratio to SciPy | Ratio to JAX |")
    print("|---" * 6 + "|")
    missed = [each for name in names or WORKLOADS for each in shortfalls(name)]
    return f"Short of the target: {'; '.join(missed)}." if missed else None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
