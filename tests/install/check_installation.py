"""Checks an installed pullback: it is complete, does its three jobs, and needs no system library.

Run it with the Python of an environment that holds pullback and its requirements alone.
"""

import re
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import pullback as pb


def check_files():
    package = Path(pb.__file__).parent
    assert package.is_relative_to(sys.prefix), f"{package} is not the installed package"
    assert (package / "py.typed").exists()
    assert "class Array" in (package / "_core.pyi").read_text()


def check_cholesky():
    def log_determinant(a):
        return 2 * pb.sum(pb.log(pb.diagonal(pb.linalg.cholesky(a))))

    gradient = pb.jit(pb.grad(log_determinant), shapes=[("n", "n")])
    for n in (2, 200):
        a = np.eye(n) + 1
        assert_allclose(gradient(a), np.linalg.inv(a), atol=1e-12)


def check_ode():
    def decayed(rate):
        return pb.ode.solve(lambda t, y, rate: -rate * y, 1.0, np.array([0.0, 2.0]), rate).ys[-1]

    assert_allclose(pb.jit(pb.grad(decayed))(0.5), -2 * np.exp(-1), rtol=1e-4)


def check_sparse_training():
    adam = pb.optim.Adam(np.ones((1000, 2)), lr=0.25, lazy=True)
    with pb.sparse.strict():
        adam.step(pb.jit(pb.grad(lambda table: pb.sum(table[np.array([1])] ** 2)))(adam.params))
    assert_allclose(adam.params[:3, 0], [1, 0.75, 1])


def check_loaded_libraries():
    if sys.platform != "linux":
        return
    mapped = re.findall(r"/\S*(?:blas|lapack|llvm)\S*", Path("/proc/self/maps").read_text(), re.I)
    assert mapped, "neither BLAS nor LLVM was used"
    outside = {path for path in mapped if not Path(path).is_relative_to(Path(sys.prefix).resolve())}
    assert not outside, f"libraries from outside the environment: {outside}"


if __name__ == "__main__":
    check_files()
    check_cholesky()
    check_ode()
    check_sparse_training()
    pb.show_config()
    check_loaded_libraries()
    print("The installed package works.")
