/* Exact branch counts, from a copy of the binary that counts them. */
#pragma once

#include "optimize/testbed.h"

/* ERROR_UNSUPPORTED and ERROR_LIMIT mean that this binary cannot be counted so. */
CodeProfile *train_by_instrumenting(const Testbed *testbed, size_t place, Rewriter *rewriter,
                                    GError **error);
