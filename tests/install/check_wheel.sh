#!/usr/bin/env bash
# Builds the sdist and, from it, the wheel. Checks both, and the wheel as installed in a clean
# environment outside the checkout. Usage: check_wheel.sh PYTHON, one that has `build` and mypy.
set -euo pipefail

python=$(realpath --no-symlinks "$1")
checks=$(realpath "$(dirname "$0")")
checkout=$(realpath "$checks/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

# With build/dev's CMake, compiler name and folder depth, ccache serves the engine's objects.
export CXX=${CXX:-c++}
settings=(-Cbuild-dir=build/wheel -Ccmake.args=--no-warn-unused-cli)
# CMake is forbidden the system's libraries, and check_installation.py sees that none is loaded.
for package in BLAS LAPACK LLVMC; do
  settings+=("-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_$package=ON")
done
TMPDIR=$work CCACHE_BASEDIR=$work \
  "$python" -m build "$checkout" --outdir dist "${settings[@]}"
"$python" "$checks/check_archives.py" dist

"$python" -m venv environment
environment/bin/python -m pip install --quiet --disable-pip-version-check dist/*.whl
environment/bin/python -I "$checks/check_installation.py"

cp "$checks/typed_use.py" .
environment/bin/python -I "$checks/public_names.py" > every_name.py
"$python" -m mypy --strict --python-executable environment/bin/python typed_use.py every_name.py
