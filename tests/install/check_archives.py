"""Checks that the sdist and the wheel in a folder hold what they should, and no more."""

import sys
import tarfile
import zipfile
from fnmatch import fnmatch
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PRODUCTS = ["*.so", "*.o", "*.a", "*.pyc", "*/_core.pyi", "build/*", "plots/*", ".venv/*", ".git/*"]


def files(folder, *patterns):
    return {str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern)}


def check_sdist(path):
    with tarfile.open(path) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    needed = files(CHECKOUT, "LICENSE", "cmake/*.*", "src/**/*.*", "python/**/*.py", "docs/*.md")
    assert needed <= names, f"the sdist lacks {needed - names}"
    products = [name for name in names if any(fnmatch(name, pattern) for pattern in PRODUCTS)]
    assert not products, f"the sdist holds {products}"


def check_wheel(path):
    with zipfile.ZipFile(path) as archive:
        names = {name for name in archive.namelist() if not name.endswith("/")}
    metadata = {name for name in names if ".dist-info/" in name}
    assert any(name.endswith("/LICENSE") for name in metadata)
    assert any(name.endswith("/NOTICE") for name in metadata)
    (module,) = (name for name in names if fnmatch(name, "pullback/_core.*.so"))
    expected = files(CHECKOUT / "python", "**/*.py")
    expected |= {module, "pullback/_core.pyi", "pullback/py.typed", *metadata}
    assert names == expected, f"the wheel lacks {expected - names} and adds {names - expected}"


if __name__ == "__main__":
    (sdist,) = Path(sys.argv[1]).glob("*.tar.gz")
    (wheel,) = Path(sys.argv[1]).glob("*.whl")
    check_sdist(sdist)
    check_wheel(wheel)
    print("The sdist and the wheel hold what they should.")
