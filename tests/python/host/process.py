"""Running a test in a process of its own, where a crash or a hang cannot take the others along."""

import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

# Only a hang gets near this, however busy the machine is.
PATIENCE = 600


def run(script, **environment):
    """The finished process of `script`. A hang ends in `TimeoutExpired`, for its children too."""
    command = [sys.executable, "-X", "faulthandler", "-c", script]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, process_group=0, **pipes) as process:
        try:
            output = process.communicate(timeout=PATIENCE)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    return subprocess.CompletedProcess(command, process.returncode, *output)


def alone(test):
    """Makes `test` run in a new interpreter, which must end well and complain of nothing."""

    @functools.wraps(test)
    def in_a_process(**parameters):
        module = f"host.{Path(test.__code__.co_filename).stem}"
        done = run(f"import {module}\n{module}.{test.__name__}.__wrapped__(**{parameters!r})")
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr

    return in_a_process


def resident_bytes():
    """The memory that this process holds now."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
