# `make test-bridges`, included by the Makefile. The frameworks get environments of their own under
# build/, unless PYTHON_JAX, PYTHON_TENSORFLOW or PYTHON_TORCH names an interpreter that has one,
# with pytest and pullback's requirements. It must be the same Python version as $(PYTHON).

BRIDGES := $(CURDIR)/build/bridges
TORCH_BRIDGE := $(CURDIR)/build/torch-bridge

# The interpreter that the user has named in the variable $(1), or else that of the environment $(2).
interpreter = $(if $(filter environment command,$(origin $(1))),$($(1)),$(2)/bin/python)
JAX_PYTHON := $(call interpreter,PYTHON_JAX,$(BRIDGES))
TENSORFLOW_PYTHON := $(call interpreter,PYTHON_TENSORFLOW,$(BRIDGES))
TORCH_PYTHON := $(call interpreter,PYTHON_TORCH,$(TORCH_BRIDGE))

.PHONY: test-bridges
test-bridges: module \
  $(if $(findstring $(BRIDGES)/,$(JAX_PYTHON) $(TENSORFLOW_PYTHON)),$(BRIDGES)/ready) \
  $(if $(findstring $(TORCH_BRIDGE)/,$(TORCH_PYTHON)),$(TORCH_BRIDGE)/ready)
	$(TORCH_PYTHON) -m pytest tests/bridges/test_torch.py
	$(JAX_PYTHON) -m pytest tests/bridges/test_jax.py
	KERAS_BACKEND=tensorflow $(TENSORFLOW_PYTHON) -m pytest tests/bridges/test_tensorflow.py

# Installs pullback's requirements and the group $(1) into the target's environment. Compiling all
# of a framework's Python would take a minute, and the tests import little of it.
define install_for_bridge
	$(BIN)/python tools/requirements.py $(1) > $@.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --disable-pip-version-check -r $@.txt
	@mv $@.txt $@
endef

$(BRIDGES)/ready: pyproject.toml | $(VENV)/has-pip
	@echo "Installing JAX and TensorFlow into $(@D)."
	$(PYTHON) -m venv $(@D)
	$(call install_for_bridge,bridges)

# conda-forge has a small build for the CPU. Without it, pip fetches one of several GB.
$(TORCH_BRIDGE)/ready: pyproject.toml | $(VENV)/has-pip
	@echo "Installing PyTorch into $(@D)."
	[ -x $(@D)/bin/python ] || { command -v micromamba > /dev/null && \
	  micromamba create --quiet --yes --prefix $(@D) --channel conda-forge pytorch-cpu pip numpy \
	    python=$$($(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())'); } || \
	  $(PYTHON) -m venv --clear $(@D)
	$(call install_for_bridge,torch-bridge)
