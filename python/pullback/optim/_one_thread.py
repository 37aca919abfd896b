"""Keeps BLAS on one thread while L-BFGS-B runs.

Its tiny triangular solves wake OpenBLAS's threads, which then spin on the cores that `f` needs. A
fit of three parameters took five times the CPU time.
"""

import contextlib

from pullback import _core


def one_blas_thread() -> contextlib.AbstractContextManager[None]:
    """A scope of the engine's, which owns the setting. The thread that enters it must leave it."""
    return _core.OneBlasThread()
