# GCC 12 packs neighbouring fields into vectors, and this loop then waits a tenth of its time for
# stores that cannot be forwarded to its loads.
set_source_files_properties(src/formats/uftrace/usual_calls.c
                            PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
