"""Sharing a process with other libraries: BLAS's threads, and nanobind's state."""

import importlib.util
import subprocess
import sysconfig
import threading
from pathlib import Path

import pytest
import threadpoolctl

import pullback as pb
from pullback.optim._one_thread import one_blas_thread


def blas_threads():
    return [x["num_threads"] for x in threadpoolctl.threadpool_info() if x["user_api"] == "blas"]


def test_a_scope_that_overlaps_a_product_leaves_blas_threads_as_found():
    a = pb.ones((1500, 1500))
    a[:300] @ a[:, :300]
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        product = threading.Thread(target=lambda: a @ a)
        product.start()
        while blas_threads() == before and product.is_alive():
            pass
        with one_blas_thread():
            product.join()
            assert min(blas_threads()) == 1
        assert blas_threads() == before


def test_a_scope_ends_with_an_error():
    pb.linalg.cholesky(pb.eye(100))
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        before = blas_threads()
        with pytest.raises(KeyError), one_blas_thread():
            raise KeyError
        assert blas_threads() == before


def test_another_nanobind_module_keeps_its_errors_and_its_functions(tmp_path):
    root = Path(pytest.importorskip("nanobind").include_dir()).parent
    source, library = tmp_path / "other.cpp", tmp_path / "other.so"
    source.write_text("""
        #include <nanobind/nanobind.h>
        #include <stdexcept>
        NB_MODULE(other, m) { m.def("f", [] { throw std::length_error("theirs"); }); }
    """)
    headers = [root / "include", root / "ext/robin_map/include", sysconfig.get_path("include")]
    command = ["c++", "-std=c++17", "-DNDEBUG", "-fPIC", *(f"-I{x}" for x in headers)]
    runtime = [root / "src/nb_combined.cpp", "-DNB_BUILD", "-c", "-o", tmp_path / "nb.o"]
    subprocess.run([*command, *runtime], check=True)
    subprocess.run([*command, "-shared", source, tmp_path / "nb.o", "-o", library], check=True)
    spec = importlib.util.spec_from_file_location("other", library)
    other = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(other)
    assert type(other.f) is not type(pb.sum)
    with pytest.raises(ValueError, match="theirs"):
        other.f()
