"""Compiling through llvmlite beside threads, forks and the end of the process."""

import subprocess
import sys

import pytest

from pullback import _llvm

PRELUDE = """
import itertools, os, signal, sys, threading
import numpy as np
import pullback as pb

def compile_one(depth):
    def f(x):
        for _ in range(depth):
            x = pb.sin(x) if depth % 2 else pb.abs(x)
        return x
    x = np.linspace(0, 1, 3000)
    np.testing.assert_allclose(pb.jit(f)(x), f(x), rtol=1e-12)

def compile_for_ever():
    for depth in itertools.count(1):
        compile_one(depth)
"""

SCRIPTS = {
    "llvmlite loads at first use": """
pb.exp(np.ones(10)) + np.ones((5000, 10))
assert "llvmlite" not in sys.modules
pb.exp(np.ones(5000))
assert "llvmlite" in sys.modules
""",
    "threads": """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    list(pool.map(compile_one, [1, 1, 2, 2, 3, 4, 5, 6]))
""",
    "fork during a compile": """
threading.Thread(target=compile_for_ever, daemon=True).start()
compile_one(1)
for _ in range(4):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        pb.jit(pb.tanh)(np.ones(3000))
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
""",
    "exit during a compile": """
for _ in range(3):
    threading.Thread(target=compile_for_ever, daemon=True).start()
compile_one(3)
""",
    "PULLBACK_LANES": """
os.environ["PULLBACK_LANES"] = "3"
with np.testing.assert_raises_regex(ValueError, "PULLBACK_LANES must be"):
    compile_one(1)
os.environ["PULLBACK_LANES"] = "16"
compile_one(1)
""",
    "no llvmlite": """
sys.modules["llvmlite"] = None
try:
    compile_one(1)
except pb.Error as error:
    assert "llvmlite" in str(error)
else:
    sys.exit("no error")
del sys.modules["llvmlite"]
compile_one(1)
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_in_a_fresh_process(name):
    script = f"import sys; sys.path[:] = {sys.path!r}" + PRELUDE + SCRIPTS[name]
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("body", ["not IR", "%a = add i32 %a, 1\nret void"])
def test_every_module_is_verified(body):
    with pytest.raises(RuntimeError):
        _llvm.compile_module(f"define void @kernel() {{\n{body}\n}}", "kernel", True)


def test_released_code_is_forgotten():
    address = _llvm.compile_module("define void @kernel() {\nret void\n}", "kernel", False)
    _llvm.release(address)
    assert address not in _llvm._owners
