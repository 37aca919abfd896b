"""Functions and their arguments travel to another process, and work there."""

import dataclasses
import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import pullback as pb

X = np.array([0.5, 1.0, 2.0])


@pytest.mark.parametrize(
    "module", [pb, pb.Array, pb.linalg, pb.nn, pb.ode, pb.optim, pb.random, pb.sparse, pb.tree]
)
def test_every_public_function_pickles_by_name(module):
    public = [f for name, f in vars(module).items() if name[0] != "_" and inspect.isroutine(f)]
    public = [f for f in public if callable(f)]
    assert public
    assert [f for f in public if pickle.loads(cloudpickle.dumps(f)) is not f] == []


def travellers():
    """By name: a function, its argument, and the leaves of its result."""

    @dataclasses.dataclass(frozen=True)
    class Spring:
        stiffness: float
        name: str = dataclasses.field(metadata={"static": True})

    @pb.custom_vjp
    def doubled_slope(x):
        return x

    doubled_slope.defvjp(lambda x: (x, None), lambda _, y_bar: (2 * y_bar,))

    @pb.custom_jvp
    def tripled_slope(x):
        return x

    tripled_slope.defjvp(lambda x, x_dot: (tripled_slope(*x), 3 * x_dot[0]))

    @pb.jit
    def power(x, n=(None, None)):
        return x * power(x, n[1:]) if n else 1.0

    def bounce(speed):
        wall = pb.ode.Event(lambda t, y, _: y - 1)
        return pb.ode.solve(lambda t, y, v: v, 0.0, [0.0, 5.0], speed, events=[wall]).t_end

    used = pb.jit(pb.vmap(pb.grad(pb.tanh)), shapes=[(None,)])
    used(X)
    slices = pb.grad(lambda table: pb.sum(table[[1, 1]]))(X)
    _, unravel = pb.tree.ravel(Spring(1.0, "steel"))
    return {
        "compiled and used": (used, X, [1 / np.cosh(X) ** 2]),
        "recursive": (power, X, [X**2]),
        "method": (pb.jit(pb.Array.sum), X, [3.5]),
        "bound method": (pb.asarray(X).take, 1, [1.0]),
        "hessian": (
            pb.hessian(lambda x: pb.sum(pb.checkpoint(pb.exp)(x))),
            X,
            [np.diag(np.exp(X))],
        ),
        "jacobian": (pb.jacrev(pb.jacfwd(pb.checkpoint(pb.sin))), 0.5, [-np.sin(0.5)]),
        "custom_vjp": (pb.jit(pb.grad(doubled_slope)), 1.0, [2]),
        "custom_jvp": (pb.jit(pb.grad(tripled_slope)), 1.0, [3]),
        "dataclass": (pb.jit(pb.grad(lambda s: s.stiffness**2)), Spring(3.0, "steel"), [6]),
        "unravel": (unravel, np.array([4.0]), [4]),
        "slices": (pb.sparse.slices, slices, [0, [1], [2]]),
        "solve": (pb.jit(pb.value_and_grad(bounce)), 2.0, [0.5, -0.25]),
    }


def test_functions_work_in_a_new_process():
    script = """if True:
        import pickle, sys
        calls = {name: pickle.loads(call) for name, call in pickle.load(sys.stdin.buffer).items()}
        import pullback as pb
        results = {name: pb.tree.leaves(f(x)) for name, (f, x) in calls.items()}
        pickle.dump(results, sys.stdout.buffer)
    """
    cases = travellers()
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps({name: cloudpickle.dumps(case[:2]) for name, case in cases.items()}),
        env=os.environ | {"PYTHONPATH": str(Path(pb.__file__).parents[1])},
        capture_output=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr.decode()
    results = pickle.loads(done.stdout)
    for name, (_, _, expected) in cases.items():
        for actual, wanted in zip(results[name], expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-9, err_msg=name)


def test_no_framework_is_imported_until_it_is_used():
    script = """if True:
        import sys
        import pullback as pb
        assert not {"dask", "distributed", "jax", "tensorflow", "torch"} & set(sys.modules)
        sys.modules["torch"] = None
        pb.interop.to_torch(pb.sin)
    """
    environment = os.environ | {"PYTHONPATH": str(Path(pb.__file__).parents[1])}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"to_torch: torch is missing. Run `pip install 'pullback[torch]'`" in done.stderr
