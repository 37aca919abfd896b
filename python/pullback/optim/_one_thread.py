"""Keeps BLAS on one thread while L-BFGS-B runs.

Its tiny triangular solves wake OpenBLAS's threads, which then spin on the cores that `f` needs. A
fit of three parameters took five times the CPU time.
"""

import contextlib
import threading
from collections.abc import Iterator

_lock = threading.Lock()
_limit = contextlib.ExitStack()
_holders = 0


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last of any overlapping holders restores it."""
    import threadpoolctl

    global _holders
    with _lock:
        if _holders == 0:
            _limit.enter_context(threadpoolctl.threadpool_limits(1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limit.close()
