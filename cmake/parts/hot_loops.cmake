# GCC 12 packs neighbouring fields into vectors. The loops over every record then spend a tenth of
# their time waiting for stores that the processor cannot forward to such loads.
set_source_files_properties(
    src/events/collector.c src/events/locator.c src/events/records.c src/events/sample_batch.c
    src/formats/perf_data/stream.c src/formats/uftrace/usual_calls.c
    PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
