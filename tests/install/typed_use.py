"""A user's code, for `mypy --strict`. An `ignore` that silences nothing fails too."""

from typing import assert_type

import numpy as np

import pullback as pb


def loss(x: pb.Array) -> pb.Array:
    return pb.sum(pb.sin(2 * x[1:] + np.ones(2)) ** 2)


x = pb.asarray([1.0, 2.0, 3.0], dtype=pb.float32)
assert_type(x, pb.Array)
assert_type(x @ x, pb.Array)
assert_type(x.at[0].set(1.0), pb.Array)
assert_type(pb.linalg.cholesky(np.eye(2)), pb.Array)
assert_type(pb.linalg.eigh(np.eye(2)).eigenvalues, pb.Array)
assert_type(pb.random.normal(pb.random.key(0), (3,)), pb.Array)
assert_type(pb.ode.solve(lambda t, y, args: -y, x, [0.0, 1.0]), pb.ode.Solution)
assert_type(pb.sparse.slices(x), pb.sparse.Slices | None)
assert_type(pb.optim.minimize(loss, x).ok, bool)
pb.optim.Adam(x, lr=0.1).step(pb.jit(pb.grad(loss))(x))

pb.linalg.solve_triangular(x, x)  # type: ignore[call-arg]
pb.optim.Adam(x, lr="fast")  # type: ignore[arg-type]
pb.no_such_name  # type: ignore[attr-defined]  # noqa: B018
