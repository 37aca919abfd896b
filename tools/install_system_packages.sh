#!/usr/bin/env bash
# Installs those of the named needs that this machine lacks, and says so first.
# Usage: install_system_packages.sh NEED...
# The needs are compiler, python, googletest, openblas, llvm, ccache and sanitizers.
set -euo pipefail

compiler=${CXX:-c++}
python=${PYTHON:-python3}

links() { echo 'int main() {}' | "$compiler" -x c++ - -o /dev/null "$@"; }

has_compiler() { links -std=c++20; }
has_googletest() { links -include gmock/gmock.h -std=c++20 -fsyntax-only; }
has_openblas() { links -lopenblas; }
has_ccache() { command -v ccache; }

has_sanitizers() {
  local compiler=${CLANG:-clang++-19}
  links -fsanitize=address,undefined && links -fsanitize=thread
}

has_python() {
  "$python" -c 'import ensurepip, os, sysconfig
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))'
}

has_llvm() {
  local config
  for config in ${LLVM_CONFIG:+"$LLVM_CONFIG"} llvm-config llvm-config-{19..40}; do
    if command -v "$config" && (($("$config" --version | cut -d. -f1) >= 19)) &&
      [[ -e $("$config" --includedir)/llvm-c/Core.h ]]; then
      return 0
    fi
  done
  return 1
}

debian_packages() {
  case $1 in
    compiler) echo g++ ;;
    python) echo python3-dev python3-venv ;;
    googletest) echo libgtest-dev libgmock-dev ;;
    openblas) echo libopenblas-dev ;;
    llvm) echo llvm-19-dev ;;
    ccache) echo ccache ;;
    sanitizers) echo clang-19 libclang-rt-19-dev ;;
  esac
}

fail() {
  echo "$*" >&2
  exit 1
}

missing() {
  local need
  for need in "$@"; do
    "has_$need" >/dev/null 2>&1 || echo "$need"
  done
}

install() {
  local need packages=() as_root=()
  for need in "$@"; do
    read -ra names < <(debian_packages "$need")
    packages+=("${names[@]}")
  done
  command -v apt-get >/dev/null ||
    fail "This machine lacks: $*. Install your system's equivalents of ${packages[*]}."
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "As root, run: apt-get install ${packages[*]}"
    as_root=(sudo)
  fi
  echo "Installing with the system's package manager: apt-get install ${packages[*]}"
  "${as_root[@]}" apt-get update -qq || echo "apt-get update failed. Trying the lists at hand."
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${packages[@]}"
}

needs=$(missing "$@")
if [[ -n $needs ]]; then
  # shellcheck disable=SC2086 # One word a need.
  install $needs
  needs=$(missing "$@")
  [[ -z $needs ]] || fail "Still missing after installing: $needs. Check CXX, CLANG and PYTHON."
fi

if [[ " $* " == *" python "* ]] && ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'
then
  fail "pullback needs Python 3.11 or later. Name one, as in: make test PYTHON=python3.12"
fi
