"""The version, and what pullback runs on."""

import sys

import numpy as np

from pullback import _core, _llvm
from pullback._core import num_threads, set_num_threads

__all__ = ["num_threads", "set_num_threads", "show_config"]

# Of the hundred or so features that LLVM reports, those that bear on speed.
_VECTOR_FEATURES = ("sse", "avx", "fma", "neon", "sve")


def show_config() -> None:
    """Prints the version, and the CPU features, lanes, threads, BLAS and LLVM in use.

    It takes no arguments. It loads BLAS and LLVM, which otherwise wait for their first use.

    Raises:
        ValueError: `PULLBACK_NUM_THREADS` or `PULLBACK_LANES` has a value that cannot be used.
    """
    import platform

    import llvmlite
    import scipy

    from pullback import __version__, _blas

    llvm = _llvm.describe()
    features = " ".join(name for name in llvm.features if name.startswith(_VECTOR_FEATURES))
    rows = {
        "pullback": __version__,
        "Python": f"{platform.python_version()} on {sys.platform}, with NumPy {np.__version__}",
        "CPU": f"{platform.machine()} {llvm.cpu} ({features})",
        "lanes": f"{_core.float64_lanes()} of float64, {_core.float32_lanes()} of float32",
        "threads": num_threads(),
        "BLAS": f"{_blas.describe()}, from SciPy {scipy.__version__}",
        "LLVM": f"{llvm.version}, from llvmlite {llvmlite.__version__}",
    }
    for name, value in rows.items():
        print(f"{name:10}{value}")
