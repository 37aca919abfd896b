"""Living in a Python process: the user's line, the GIL, Ctrl-C, forks and exit."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import pullback as pb


def run(script, **environment):
    """Runs a script in a process of its own. A hang ends in `TimeoutExpired`."""
    prelude = "import os, signal, threading, time\nimport numpy as np\nimport pullback as pb\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + textwrap.dedent(script)],
        env=os.environ | {"PYTHONPATH": str(Path(pb.__file__).parents[1])} | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + np.ones(2),
        lambda x: np.reshape(x, (2, 2)),
        lambda x: pb.tree.map(pb.add, [x], [np.ones(2)]),
        lambda x: pb.jit(pb.matmul)(x, np.ones(2)),
    ],
)
def test_an_error_names_the_users_line_through_library_frames(mistake):
    with pytest.raises(pb.ShapeError, match=rf"test_host.py:{mistake.__code__.co_firstlineno}\b"):
        mistake(pb.ones(3))


def test_short_lived_code_keeps_its_own_lines():
    x = pb.ones(3)
    for i in range(3000):  # More call sites than are cached.
        code = compile("\n" * (i % 7) + "x @ 1", f"cell_{i}.py", "exec")
        with pytest.raises(pb.Error, match=rf"cell_{i}.py:{i % 7 + 1}\b"):
            exec(code, {"x": x})


def test_a_file_name_that_is_not_utf8():
    with pytest.raises(pb.Error, match=r"caf.*\.py:1"):
        exec(compile("x @ 1", "caf\udce9.py", "exec"), {"x": pb.ones(3)})


@pytest.mark.parametrize("rates", ["[1.0]", "np.ones(64)", "[0.0] * 63 + [1.0]"])
def test_ctrl_c_stops_every_thread_and_leaves_the_library_usable(rates):
    # The timer is a Python thread, so it fires only if the solve has released the GIL.
    done = run(f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        pb.set_num_threads(3)
        spin = lambda t, y, rate: rate * pb.concat([y[1], -y[0]])
        def turn(rate, end):
            times = pb.concat([0.0, end])
            return pb.ode.solve(spin, [1.0, 0.0], times, rate, max_steps=2**60).ys[-1, 0]
        ensemble, rates = pb.jit(pb.vmap(turn, in_axes=(0, None))), np.array({rates})
        before = np.asarray(ensemble(rates, 1.0))
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            ensemble(rates, 1e12)
        except KeyboardInterrupt:
            print("stopped", np.array_equal(ensemble(rates, 1.0), before))
    """)
    assert (done.stdout, done.stderr) == ("stopped True\n", "")


def test_exit_while_daemon_threads_compute():
    done = run("""
        def work(started):
            x = pb.asarray(np.ones(100_000))
            while True:
                pb.sum(x + x)
                started.set()
        for _ in range(3):
            started = threading.Event()
            threading.Thread(target=work, args=[started], daemon=True).start()
            started.wait()
    """)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_forked_child_computes_after_its_parent_has_used_the_pool():
    done = run("""
        pb.set_num_threads(2)
        total = lambda: float(pb.sum(pb.asarray(np.ones(2_000_000)) * 2))
        total()
        if os.fork() == 0:
            print(total(), flush=True)
            os._exit(0)
        os.wait()
    """)
    assert done.stdout == "4000000.0\n"


def test_a_share_of_the_cores_that_is_given_to_openmp_is_ours_too():
    def count(share, own=""):
        done = run("print(pb.num_threads())", OMP_NUM_THREADS=share, PULLBACK_NUM_THREADS=own)
        return int(done.stdout)

    assert (count("1"), count("1", own="3")) == (1, 3)
    assert count("4096,2") == count("many")


def test_the_environment_sets_the_thread_count():
    assert run("print(pb.num_threads())", PULLBACK_NUM_THREADS="5").stdout == "5\n"
    refused = run("pb.num_threads()", PULLBACK_NUM_THREADS="many")
    assert 'PULLBACK_NUM_THREADS must be an integer from 1 to 4096, but is "many"' in refused.stderr
