"""Writes `_core.pyi` beside the built module: `write_stubs.py MODULE_DIR PACKAGE_DIR`."""

import importlib
import sys
import types
from pathlib import Path

from nanobind.stubgen import StubGen


def main(module_dir: str, package_dir: str) -> None:
    """Imports the module under an empty package, whose dependencies a build need not have."""
    package = types.ModuleType("pullback")
    package.__path__ = [module_dir, package_dir]
    sys.modules["pullback"] = package
    module = importlib.import_module("pullback._core")

    stubs = StubGen(module, include_private=True)
    stubs.put(module)
    Path(module_dir, "_core.pyi").write_text(stubs.get(), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
