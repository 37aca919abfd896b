"""No name or path of the user's reaches LLVM: a scalar program has no field that holds text."""

import re

import numpy as np
import pytest

import pullback as pb
from pullback import _llvm

MARK = "zebra"
TEXTS = {
    "quotes": f"{MARK}\"' \\22 \\",
    "newline": f"{MARK}\n}}\ndefine void @kernel() {{\r;",
    "NUL": f"{MARK}\0{MARK}",
    "non-ASCII": f"{MARK}é名\U0001f993",
    "patterns": f"{MARK} $a $T %v0 %s {{0}} $",
}


@pytest.fixture
def modules(monkeypatch):
    """The text of each module that is compiled during the test."""
    seen = []
    compile_module = _llvm.compile_module

    def record(source, entry, optimize):
        seen.append(source + entry)
        return compile_module(source, entry, optimize)

    monkeypatch.setattr(_llvm, "compile_module", record)
    return seen


def function_named(text, depth):
    """x -> tan(... tan(x / 9)), with `text` as its name and its file, which can hold no NUL."""
    body = "pb.tan(" * depth + "x / 9" + ")" * depth
    scope = {"pb": pb, "__name__": text}
    exec(compile(f"def f(x): return {body}", text.replace("\0", ""), "exec"), scope)
    scope["f"].__name__ = scope["f"].__qualname__ = text
    return scope["f"]


def reference(x, depth):
    x = x / 9
    for _ in range(depth):
        x = np.tan(x)
    return x


def with_rule(f):
    ruled = pb.custom_jvp(f)
    ruled.defjvp(lambda primals, tangents: pb.jvp(f, primals, tangents))
    return ruled


def in_a_kernel(f, text, x):
    return pb.jit(lambda tree: f(tree[text]), shapes=[{text: (text,)}])({text: x})


def in_a_loop(f, text, x):
    return pb.scan(lambda carry, row: (carry, f(row)), {text: 0.0}, x)[1]


def in_a_solve(f, text, x):
    # In scalars, so that it is compiled at once.
    slope = lambda t, y, p: {text: pb.stack([f(p[i] + 0 * y[text][i]) for i in range(len(x))])}
    solution = pb.ode.solve(slope, {text: 0 * x}, [0.0, 1.0], x)
    return solution.y_end[text]


def in_a_root(f, text, x):
    return pb.root(lambda y, _: {text: y[text] - f(x + 0 * y[text])}, {text: x})[text]


USES = [in_a_kernel, in_a_loop, in_a_solve, in_a_root]


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("kind", TEXTS)
def test_names_paths_keys_and_sizes_stay_out_of_modules(kind, use, modules):
    text = TEXTS[kind]
    # A program that the kernel cache has not seen.
    depth = 2 + list(TEXTS).index(kind) * len(USES) + USES.index(use)
    x = np.array([0.25, 0.5, 1.0])
    result = use(with_rule(function_named(text, depth)), text, x)
    np.testing.assert_allclose(result, reference(x, depth), rtol=1e-12)
    assert modules
    for module in modules:
        assert MARK not in module
        assert re.fullmatch(r"[ -~\n]+", module)
        assert set(re.findall(r'"[^"]*"?', module)) <= {'"branch_weights"', '"singlethread"'}
