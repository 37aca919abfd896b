# `make test-sanitizers`, included by the Makefile, and its halves `make test-address` and
# `make test-thread`. Each has a build of its own under build/.

# Clang compiles these builds in half the time that GCC 12 takes.
export CLANG ?= clang++-19

# A sanitizer needs its own ranges of addresses, which some kernels' randomisation lands in.
# A container may forbid turning that off.
FIXED_ADDRESSES = $(shell setarch -R true 2> /dev/null && echo setarch -R)

# Tests may ask for more memory than there is, and start threads after a fork.
SANITIZER_OPTIONS := \
  ASAN_OPTIONS=detect_leaks=1:allocator_may_return_null=1:check_initialization_order=1 \
  UBSAN_OPTIONS=print_stacktrace=1 \
  TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1:die_after_fork=0

.PHONY: test-sanitizers test-address test-thread
test-sanitizers: test-address test-thread

test-address test-thread: test-%: compiler $(VENV)/has-build
	@tools/install_system_packages.sh googletest openblas llvm sanitizers
	$(BIN)/cmake -S . -B build/$* -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER=$(CLANG) \
	  -DPULLBACK_SANITIZER=$* -DPULLBACK_TESTS=ON
	$(BIN)/cmake --build build/$* --parallel $(JOBS)
	$(SANITIZER_OPTIONS) $(FIXED_ADDRESSES) \
	  $(BIN)/ctest --test-dir build/$* --parallel $(JOBS) --output-on-failure --no-tests=error \
	    --timeout 1200
