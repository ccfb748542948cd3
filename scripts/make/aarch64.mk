# Cross-builds for AArch64, and runs under qemu-user what needs no perf_event or seccomp.
CROSS_BUILD ?= build-aarch64
SYSROOT ?= $(CROSS_BUILD)/sysroot
# qemu-user has no subreaper and no seccomp, and does not show code as executable.
NOT_EMULATED = base/test_child|base/test_proc_maps|sandbox/|daemon/test_unwind_rules

.PHONY: aarch64 test-aarch64

aarch64:
	@scripts/setup build aarch64
	@scripts/sysroot arm64 $(SYSROOT)
	@$(MAKE) --no-print-directory all BUILD=$(CROSS_BUILD) CMAKE_FLAGS="$(CMAKE_FLAGS) \
		--toolchain $(abspath cmake/aarch64.toolchain.cmake) -DCMAKE_SYSROOT=$(abspath $(SYSROOT))"

test-aarch64: aarch64
	@scripts/setup test
	@cmake --build $(CROSS_BUILD) -j $(JOBS) --target unit-tests -- --no-print-directory
	ctest --test-dir $(CROSS_BUILD) -j $(JOBS) --output-on-failure -R '^unit/' -E '$(NOT_EMULATED)'
	PERFSMITH=$(abspath $(CROSS_BUILD))/perfsmith-emulated PYTHONPATH=tests/cli \
		$(PYTHON) -B -m pytest -q tests/aarch64
