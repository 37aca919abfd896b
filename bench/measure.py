"""Times one workload in one tool, in a process of its own.

A tool runs in this interpreter, or in the one that PYTHON_JAX, PYTHON_TORCH, PYTHON_TENSORFLOW,
PYTHON_CASADI or PYTHON_NATIVE names.
"""

import functools
import importlib
import os
import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import models


@dataclass(frozen=True)
class Measurement:
    """Times are in seconds. The first call includes tracing and compiling."""

    tool: str
    first: float
    median: float
    least_cpu: float  # The processor time of the cheapest call, which other jobs disturb least.
    peak_mb: int
    result: models.Floats
    dtype: str  # What the tool gave the result in. `result` is always in float64.


def measure(tool: str, function: str, *, seconds: float = 2, **arguments: Any) -> Measurement:
    """Times the call that `in_<tool>.<function>(**arguments)` returns, for about `seconds`.

    A `function` of the form "module.name" serves every tool, and takes the tool as its first
    argument. An argument `model` is a name in `models`. With no `seconds`, the first call is the
    only one.
    """
    python = os.environ.get(f"PYTHON_{tool.upper()}", sys.executable)
    with tempfile.TemporaryDirectory() as folder:  # CasADi writes its code where it runs.
        exchange = Path(folder, "exchange.pickle")
        exchange.write_bytes(pickle.dumps((tool, function, seconds, arguments)))
        command = [python, "-B", str(Path(__file__).resolve()), str(exchange)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{function} failed in {tool}:\n{done.stderr[-2000:]}")
        first, median, least_cpu, peak_mb, result, dtype = pickle.loads(exchange.read_bytes())
    return Measurement(tool, first, median, least_cpu, peak_mb, np.frombuffer(result), dtype)


def use_one_core() -> None:
    """Keeps the processes that start from now on to one thread, on one core."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for library in ("OMP", "OPENBLAS", "PULLBACK", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = "1"


def _find(tool: str, function: str) -> Callable[..., models.Call]:
    module, _, name = function.rpartition(".")
    if module:
        return functools.partial(getattr(importlib.import_module(module), name), tool)
    return getattr(importlib.import_module(f"in_{tool}"), name)


def _run(
    tool: str, function: str, seconds: float, arguments: dict[str, Any]
) -> tuple[float, float, float, int, bytes, str]:
    if "model" in arguments:
        arguments["model"] = getattr(models, arguments["model"])
    prepare = _find(tool, function)
    start = time.perf_counter()
    call = prepare(**arguments)
    if tool not in ("casadi", "native"):  # They compile while they are being prepared.
        start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start

    times: list[float] = []
    cpu_times: list[float] = []
    while seconds and (len(times) < 2 or (sum(times) < seconds and len(times) < 500)):
        cpu_start, start = time.process_time(), time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        cpu_times.append(time.process_time() - cpu_start)
    median, least_cpu = statistics.median(times or [first]), min(cpu_times or [first])
    # Not getrusage, whose peak starts at that of the parent process.
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    peak_mb = int(peak_kb) // 1024
    parts = result if isinstance(result, list | tuple) else [result]
    flat = np.concatenate([np.asarray(part).ravel() for part in parts])
    return first, median, least_cpu, peak_mb, flat.astype(float).tobytes(), flat.dtype.name


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps(_run(*pickle.loads(path.read_bytes()))))
