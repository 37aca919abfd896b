"""Keeps BLAS on one thread while L-BFGS-B runs.

Its tiny triangular solves wake OpenBLAS's threads, which then spin on the cores that `f` needs. A
fit of three parameters took five times the CPU time.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from pullback import _forks

_limit = contextlib.ExitStack()
_holders = 0


@functools.cache
def _libraries() -> Any:
    """Found once: the search runs in callbacks of ctypes, which would swallow a Ctrl-C."""
    _forks.imported("scipy.optimize")
    return _forks.imported("threadpoolctl").ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last of any overlapping holders restores it."""
    global _holders
    with _forks.lock:
        if _holders == 0:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _forks.lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()
