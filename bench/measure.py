"""Times one workload in one tool, in a process of its own.

A tool runs in this interpreter, or in the one that PYTHON_JAX, PYTHON_TORCH, PYTHON_TENSORFLOW or
PYTHON_CASADI names.
"""

import importlib
import os
import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import time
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
    peak_mb: int
    result: models.Floats


def measure(tool: str, function: str, **arguments: Any) -> Measurement:
    """Runs `in_<tool>.<function>(**arguments)`. An argument `model` is a name in `models`."""
    python = os.environ.get(f"PYTHON_{tool.upper()}", sys.executable)
    with tempfile.TemporaryDirectory() as folder:  # CasADi writes its code where it runs.
        exchange = Path(folder, "exchange.pickle")
        exchange.write_bytes(pickle.dumps((tool, function, arguments)))
        command = [python, "-B", str(Path(__file__).resolve()), str(exchange)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{function} failed in {tool}:\n{done.stderr[-2000:]}")
        first, median, peak_mb, result = pickle.loads(exchange.read_bytes())
    return Measurement(tool, first, median, peak_mb, np.frombuffer(result))


def _run(tool: str, function: str, arguments: dict[str, Any]) -> tuple[float, float, int, bytes]:
    if "model" in arguments:
        arguments["model"] = getattr(models, arguments["model"])
    prepare = getattr(importlib.import_module(f"in_{tool}"), function)
    start = time.perf_counter()
    call = prepare(**arguments)
    if tool != "casadi":  # It compiles while it is being prepared.
        start = time.perf_counter()
    result = call()
    first = time.perf_counter() - start

    times: list[float] = []
    while len(times) < 2 or (sum(times) < 2 and len(times) < 500):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    # Not getrusage, whose peak starts at that of the parent process.
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    peak_mb = int(peak_kb) // 1024
    parts = result if isinstance(result, list | tuple) else [result]
    flat = np.concatenate([np.asarray(part, dtype=float).ravel() for part in parts])
    return first, statistics.median(times), peak_mb, flat.tobytes()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps(_run(*pickle.loads(path.read_bytes()))))
