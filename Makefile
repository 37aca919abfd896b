# Each target installs what it lacks: Python packages into .venv, and a compiler and libraries
# through the system's package manager, saying so first.
#
#   make demo             run five examples, and write their plots to plots/
#   make test             run the C++ tests, a project that uses the CMake package, and pytest
#   make test-sanitizers  run the C++ tests under AddressSanitizer with UBSan, and ThreadSanitizer
#   make test-install     check the wheel, built from the sdist, in a clean environment
#   make test-bridges     test the bridges against TensorFlow, PyTorch and JAX
#   make bench            time pullback beside JAX, PyTorch, TensorFlow, NumPyro and native solvers
#   make lint             check formatting, clang-tidy, ruff and mypy
#   make format           format all code
#   make clean            remove what was built, but keep .venv

PYTHON ?= python3
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
# A folder that may hold the examples' CSV files. Each example has a stand-in for a missing one.
DATA ?= ../shared/data

VENV := .venv
BIN := $(VENV)/bin
BUILD := build/dev
CPP_FILES = $(shell find src tests examples -name '*.cpp' -o -name '*.h')

export PATH := $(CURDIR)/$(BIN):$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
# make's own -j would run two configurations in one build tree. Ninja and xargs use the cores.
.NOTPARALLEL:
.PHONY: demo test test-install bench lint format clean module everything compiler

demo: module $(VENV)/has-examples
	$(BIN)/python examples/heart_fit.py $(wildcard $(DATA)/abp_mimic3_s00001.csv)
	$(BIN)/python examples/co2_forecast.py $(wildcard $(DATA)/co2_mauna_loa_monthly.csv)
	$(BIN)/python examples/film_ratings.py $(wildcard $(DATA)/movietweetings_100k.csv)
	$(BIN)/python examples/theophylline.py $(wildcard $(DATA)/mixed/theophylline.csv)
	$(BIN)/python examples/lynx_hare_posterior.py $(wildcard $(DATA)/lynx_hare.csv)

test: everything $(VENV)/has-examples $(VENV)/has-test
	$(BIN)/ctest --test-dir $(BUILD) --output-on-failure --no-tests=error
	$(BIN)/python -m pytest

test-install: compiler $(VENV)/has-build $(VENV)/has-package
	tests/install/check_wheel.sh $(BIN)/python

# The peers get an environment of their own. PyPI's PyTorch is a download of several GB, which
# PYTHON_TORCH avoids by naming an interpreter that has it and torchdiffeq.
PEERS := $(CURDIR)/build/peers
export PYTHON_JAX ?= $(PEERS)/bin/python
export PYTHON_TENSORFLOW ?= $(PEERS)/bin/python
export PYTHON_CASADI ?= $(PEERS)/bin/python
export PYTHON_TORCH ?= $(PEERS)/bin/python
# SUNDIALS is not on PyPI. It is timed if SUNDIALS_PREFIX names it: see bench/native_compare.py.
export PYTHON_NATIVE ?= $(PEERS)/bin/python

bench: module $(VENV)/has-examples \
  $(if $(findstring $(PEERS),$(PYTHON_JAX) $(PYTHON_TENSORFLOW) $(PYTHON_CASADI)),$(PEERS)/has-peers) \
  $(if $(findstring $(PEERS),$(PYTHON_TORCH)),$(PEERS)/has-torch-peer) \
  $(if $(findstring $(PEERS),$(PYTHON_NATIVE)),$(PEERS)/has-native-peers)
	$(BIN)/python bench/overheads.py
	$(BIN)/python bench/loops.py
	$(BIN)/python bench/heart_accuracy.py plots/heart_accuracy.png
	status=0; for script in table_growth plain_heart compare everyday_compare native_compare \
	  sparse_scaling signals; do \
	  $(BIN)/python bench/$$script.py || status=1; done; \
	$(BIN)/python bench/inference.py --data $(DATA) || status=1; exit $$status

$(PEERS)/has-%: pyproject.toml | $(VENV)/has-pip
	$(PYTHON) -m venv $(PEERS)
	$(BIN)/python tools/requirements.py $* > $@.txt
	$(PEERS)/bin/python -m pip install --quiet --disable-pip-version-check -r $@.txt
	@mv $@.txt $@

include tools/bridges.mk
include tools/sanitizers.mk

lint: everything $(VENV)/has-examples $(VENV)/has-lint
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@echo clang-tidy
	@echo $(filter %.cpp,$(CPP_FILES)) | xargs -n 1 -P $(JOBS) $(BIN)/clang-tidy --quiet -p $(BUILD)

format: $(VENV)/has-lint
	$(BIN)/clang-format -i $(CPP_FILES)
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format

clean:
	rm -rf build plots python/pullback/_core.*

# The two builds share one tree, and so the engine's objects. $(1) says whether to build the C++
# library and its tests, which need more from the system than a compiler.
define build
	$(BIN)/cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING \
	  -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" -DPULLBACK_PYTHON=ON -DPULLBACK_IN_PLACE=ON \
	  -DPULLBACK_LIBRARY=$(1) -DPULLBACK_TESTS=$(1)
	$(BIN)/cmake --build $(BUILD) --parallel $(JOBS)
endef

module: compiler $(VENV)/has-build
	$(call build,OFF)

everything: compiler $(VENV)/has-build
	@tools/install_system_packages.sh googletest openblas llvm
	$(call build,ON)

compiler:
	@PYTHON="$(PYTHON)" tools/install_system_packages.sh compiler python

# The .pth file lets the environment import the package from the source tree.
$(VENV)/has-pip: | compiler
	$(PYTHON) -m venv $(VENV)
	echo "$(CURDIR)/python" > \
	  "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/pullback.pth"
	@touch $@

$(VENV)/has-%: pyproject.toml $(VENV)/has-pip
	@echo "Installing the Python packages of the group '$*' into $(VENV)."
	@$(BIN)/python tools/requirements.py $* > $@.txt
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check -r $@.txt
	@mv $@.txt $@
