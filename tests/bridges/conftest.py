"""What the tests of every bridge share. Each file needs its framework: see `make test-bridges`."""

import re
from pathlib import Path

import numpy as np
import pytest

import pullback as pb

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def decay():
    """y(t) = exp(-rate t) by an adaptive solve. Its `calls` grows at each forward pass."""

    def count(rate):
        solution.calls += 1
        return rate

    @pb.custom_jvp
    def counted(rate):
        return pb.callback(count, rate, rate)

    @counted.defjvp
    def _(primals, tangents):
        return counted(*primals), tangents[0]

    def solution(rate, times):
        rhs = lambda t, y, k: -k * y
        return pb.ode.solve(rhs, 1.0, times, counted(rate), t0=0.0, rtol=1e-10, atol=1e-12).ys

    solution.calls = 0
    return solution


@pytest.fixture
def run_docs(tmp_path, monkeypatch):
    """Runs a page's plain blocks and those whose first line imports a framework, in order."""
    monkeypatch.chdir(tmp_path)

    def run(page, framework):
        text, namespace, found = (DOCS / page).read_text("utf-8"), {"np": np, "pb": pb}, 0
        for block in re.finditer(r"^```(python|py)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
            first_line = block[2].partition("\n")[0]
            if block[1] == "py":
                assert re.match(r"import (jax|tensorflow|torch)\b", first_line), "nothing runs it"
                if not first_line.startswith(f"import {framework}"):
                    continue
                found += 1
            lines_before = "\n" * text.count("\n", 0, block.start(2))
            # AutoGraph reads a function's source from its file.
            source = tmp_path / f"block_{block.start()}.py"
            source.write_text(lines_before + block[2], "utf-8")
            exec(compile(lines_before + block[2], source, "exec"), namespace)
        assert found

    return run
