"""The C++ sources include only what their layer may, and know no operation by its name."""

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
    ["sparse"],
    ["root"],
    ["ode"],
    ["optim", "random", "signal", "numerics", "stats"],
    ["nn", "infer"],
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


def sources():
    return sorted([*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cpp")])


def includes():
    for path in sources():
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


# The parts of a folder, in the same kind of rows. "." is the files that are in no sub-folder.
PARTS = {
    "control": [["."], ["branch"], ["custom", "loop"]],
    "ode": [
        ["options.h", "lanes"],
        ["switches"],
        ["model"],
        ["system"],
        ["stepping"],
        ["adjoint"],
        ["driver"],
        ["."],
    ],
}


@pytest.mark.parametrize("folder", PARTS)
def test_the_parts_of_a_folder_depend_in_one_direction(folder):
    depth = {part: depth for depth, row in enumerate(PARTS[folder]) for part in row}

    def part_of(path):
        return path.parts[1] if len(path.parts) > 2 or path.name in depth else "."

    edges = [
        (path, Path(header).relative_to("pullback"))
        for path, _, header in includes()
        if path.parts[0] == folder and header.startswith(f"pullback/{folder}/")
    ]
    crossing = [(path, header) for path, header in edges if part_of(path) != part_of(header)]
    assert crossing
    assert [(a, b) for a, b in crossing if depth[part_of(b)] >= depth[part_of(a)]] == []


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
    "graph/algebra.h",
    "graph/formula.h",
    "graph/scalar_array.h",
    "ir/fold.h",
    "ir/scalar_program.h",
    "ops/elementwise/elementwise_op.h",
    "ops/elementwise_rule.h",
    "ops/elementwise/numbers.h",
}
NOT_INSTALLED = {
    "ops/complex/elementary.h",
    "ops/elementwise/hyperbolic.h",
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


# An operation's name and attributes may be shown, or be a key. A pass asks for its `algebra()`.
TEXT = r"(?:\.|->|(?<![\w:]))(?:name|attributes)\(\)"
READS_TEXT = re.compile(
    rf"""{TEXT}\s*[!=]=                             # compared,
      | [!=]=\s*[\w.>()*\[\]-]*{TEXT}
      | {TEXT}\.\w+\(                               # searched,
      | \b(?:find|count|contains)\([^;{{}}]*{TEXT}  # looked up in a list,
      | \bname\s*=\s*[\w.>()*\[\]-]*{TEXT};         # or kept for one of those.
    """,
    re.VERBOSE,
)


def test_no_pass_knows_an_operation_by_its_name():
    readers = {str(p.relative_to(SOURCE)) for p in sources() if READS_TEXT.search(p.read_text())}
    assert readers == {"graph/op_key.h"}


@pytest.mark.parametrize(
    "code",
    [
        'op.name() == "add"',
        'if (name() != "chain")',
        "rule.name != op->name()",
        'site.op->attributes() == "left"',
        'op->name().find("log")',
        "std::ranges::find(names, step.op->name())",
        "const std::string_view name = entry.node->op->name();",
    ],
)
def test_the_search_for_names_finds(code):
    assert READS_TEXT.search(code)
