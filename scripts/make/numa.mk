# Records NUMA behaviour on a real kernel with several nodes, in a QEMU guest.
.PHONY: test-numa

test-numa:
	@scripts/setup build test numa
	@$(MAKE) --no-print-directory all
	PERFSMITH=$(abspath $(BUILD))/perfsmith $(PYTHON) -B -m pytest -q -s tests/numa
