"""What a user meets first: the import, the version, `show_config` and the docstrings."""

import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import llvmlite
import pytest
import scipy

import pullback as pb

ROOT = Path(__file__).parents[2]
MODULES = ["pullback"] + [
    module.name
    for module in pkgutil.walk_packages(pb.__path__, "pullback.")
    if "._" not in module.name
]


def test_the_import_loads_no_heavy_library():
    script = "import sys, pullback; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(pb.__file__).parents[1],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = set(done.stdout.split())
    assert "pullback._core" in loaded
    heavy = {"scipy", "llvmlite", "threadpoolctl", "tqdm", "matplotlib", "numpy.random"}
    assert not loaded & (heavy | {"tensorflow", "torch", "jax", "dask"})


def test_python_and_cmake_agree_on_the_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == pb.__version__
    assert f"project(pullback VERSION {pb.__version__} " in (ROOT / "CMakeLists.txt").read_text()


def test_show_config(capsys):
    pb.show_config()
    rows = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert rows["pullback"] == pb.__version__
    assert re.search(r"\(.*(sse2|neon).*\)", rows["CPU"])
    assert re.fullmatch(r"\d+ of float64, \d+ of float32", rows["lanes"])
    assert rows["threads"] == str(pb.num_threads())
    assert rows["BLAS"].endswith(f"SciPy {scipy.__version__}")
    assert re.fullmatch(rf"\d+\.\d+\.\d+, from llvmlite {llvmlite.__version__}", rows["LLVM"])


def public_members(owner):
    names = getattr(owner, "__all__", None) or [name for name in dir(owner) if name[0] != "_"]
    return [(name, getattr(owner, name)) for name in names]


def prose(member):
    """The docstring, less the signatures that nanobind and the standard library generate."""
    lines = (inspect.getdoc(member) or "").splitlines()
    generated = r"\W*\d*\W*\w*\(.*\)( -> .*)?`*$|Overloaded function\.|Alias for field"
    return " ".join(line for line in lines if not re.match(generated, line)).strip()


@pytest.mark.parametrize("module_name", MODULES)
def test_every_public_function_class_and_method_has_a_docstring(module_name):
    module = importlib.import_module(module_name)
    members = [(name, member) for name, member in public_members(module) if callable(member)]
    assert members
    for owner_name, owner in list(members):
        if inspect.isclass(owner) and owner.__module__.startswith("pullback"):
            members += [
                (f"{owner_name}.{name}", member)
                for name, member in public_members(owner)
                if callable(member) or isinstance(member, property)
            ]
    assert [name for name, member in [(module_name, module), *members] if not prose(member)] == []
