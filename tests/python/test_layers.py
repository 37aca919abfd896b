"""The C++ sources include only what their layer may."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "src" / "pullback"

# A folder may include itself and the rows above its own, but not its neighbours in the row.
LAYERS = [
    ["core"],
    ["ir"],
    ["codegen"],
    ["graph"],
    ["ops"],
    ["analysis"],
    ["transforms"],
    ["compiler"],
    ["runtime"],
    ["control"],
    ["linalg"],
    ["root"],
    ["ode"],
    ["optim", "random"],
    ["nn"],
    ["pullback.h"],
    ["python", "system"],
]
DEPTH = {folder: depth for depth, row in enumerate(LAYERS) for folder in row}

# Each host keeps its libraries to itself, or the other could not be built without them.
HOST_HEADERS = {"system": r"llvm|cblas|lapack|openblas", "python": r"nanobind|Python\.h|numpy"}


def may_include(folder, header):
    if header.startswith("pullback/"):
        target = header.split("/")[1]
        return target == folder or DEPTH[target] < DEPTH[folder]
    return all(folder == host for host, names in HOST_HEADERS.items() if re.match(names, header))


def includes():
    for path in sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cpp")]):
        for quote, header in re.findall(
            r'^\s*#\s*include\s*(["<])(.+?)[">]', path.read_text(), re.M
        ):
            yield path.relative_to(SOURCE), quote, header


def test_every_folder_has_a_layer():
    assert {path.name for path in SOURCE.glob("[!.]*")} <= DEPTH.keys()


def test_includes_follow_the_layers():
    found = [(path, header) for path, _, header in includes()]
    assert found
    assert [
        (path, header) for path, header in found if not may_include(path.parts[0], header)
    ] == []


def test_no_relative_include_escapes_the_check():
    quoted = [(path, header) for path, quote, header in includes() if quote == '"']
    full_path = re.compile(r"pullback(/\w+)+\.\w+")
    assert [(path, header) for path, header in quoted if not full_path.fullmatch(header)] == []


@pytest.mark.parametrize(
    ("folder", "header"),
    [
        ("core", "pullback/graph/array.h"),
        ("system", "pullback/python/bindings.h"),
        ("codegen", "llvm-c/Core.h"),
        ("ode", "nanobind/nanobind.h"),
    ],
)
def test_the_rule_refuses(folder, header):
    assert not may_include(folder, header)


# Only the author of a new operation needs these, and includes them by name.
FOR_NEW_OPERATIONS = {
    "ir/scalar.h",
    "graph/scalar_array.h",
    "ir/scalar_program.h",
    "ops/elementwise/elementwise_op.h",
    "ops/elementwise_rule.h",
    "ops/elementwise/numbers.h",
}
NOT_INSTALLED = {
    "ops/elementwise/derivative_family.h",
    "ops/elementwise/math_rule.h",
    "optim/optimizer_state.h",
    "transforms/reads.h",
}


def test_the_umbrella_header_reaches_every_public_header():
    edges = [(str(path), header.removeprefix("pullback/")) for path, _, header in includes()]
    reached = {"pullback.h"}
    while more := {header for path, header in edges if path in reached} - reached:
        reached |= more
    public_namespace = re.compile(r"^namespace pullback(::(?!detail|python)\w+)? \{", re.M)
    public = {
        str(path.relative_to(SOURCE))
        for path in SOURCE.rglob("*.h")
        if path.parent.name not in HOST_HEADERS and public_namespace.search(path.read_text())
    }
    assert public & reached
    assert public - reached - FOR_NEW_OPERATIONS - NOT_INSTALLED == set()
